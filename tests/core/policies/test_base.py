import numpy as np
import pytest

from furball.core import UserError, load_policy, make
from furball.kernels.air.heads import HEAD_OFFSETS

SAMPLE_COUNT = 20_000


@pytest.fixture(scope="module")
def repeated_inputs():
    """One air observation and its mask, repeated in SAMPLE_COUNT envs."""
    step = make("air").reset()
    obs = np.repeat(step.obs[:, :1], SAMPLE_COUNT, axis=0)
    mask = np.repeat(step.mask[:, :1], SAMPLE_COUNT, axis=0)
    return obs, mask


def compute_choice_frequencies(policy, obs, mask):
    choice_indices = policy.act(obs, mask) + HEAD_OFFSETS
    return np.bincount(choice_indices.ravel(), minlength=mask.shape[-1]) / len(obs)


def test_sampling_follows_the_probabilities(short_run, repeated_inputs):
    obs, mask = repeated_inputs
    policy = load_policy(short_run)
    frequencies = compute_choice_frequencies(policy, obs, mask)
    # The standard error of a frequency is at most 0.5 / sqrt(20,000) = 0.0035.
    expected = policy.probabilities(obs[:1], mask[:1])[0, 0]
    np.testing.assert_allclose(frequencies, expected, atol=0.012)


def test_a_masked_choice_is_never_sampled(short_run, repeated_inputs):
    obs, mask = repeated_inputs
    frequencies = compute_choice_frequencies(load_policy(short_run), obs, mask)
    assert frequencies[~mask[0, 0]].max() == 0


@pytest.mark.parametrize(("seed", "is_equal"), [(0, True), (1, False)])
def test_the_seed_determines_the_samples(short_run, repeated_inputs, seed, is_equal):
    default_actions = load_policy(short_run).act(*repeated_inputs)
    seeded_actions = load_policy(short_run, seed=seed).act(*repeated_inputs)
    assert np.array_equal(default_actions, seeded_actions) == is_equal


# Air has 115 features and 29 choices.
@pytest.mark.parametrize("name", ["random", "ace"])
@pytest.mark.parametrize(
    ("obs_shape", "mask_shape"), [((2, 115), None), ((2, 1, 114), None), ((2, 1, 115), (2, 1, 28))]
)
def test_input_of_the_wrong_shape_is_refused(name, obs_shape, mask_shape):
    mask = None if mask_shape is None else np.ones(mask_shape, bool)
    with pytest.raises(UserError, match="shape"):
        load_policy(name).act(np.zeros(obs_shape), mask)
