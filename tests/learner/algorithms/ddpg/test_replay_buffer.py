import numpy as np
import pytest
from support.off_policy import create_ddpg_config

from furball.core import Layout, UserError
from furball.learner import train
from furball.learner.algorithms.ddpg.replay_buffer import ReplayBuffer, Transitions

LAYOUT = Layout(game="", version=1, features=("feature",), heads=(2,))


def add_rewards(buffer, rewards):
    """Add transitions that their rewards identify."""
    zeros = Transitions._make(np.zeros((len(rewards), *array.shape[1:])) for array in buffer.arrays)
    buffer.add_transitions(zeros._replace(reward=np.array(rewards)[:, None]))


def create_filled_buffer(capacity, transition_count, priority_exponent):
    """Return a buffer to which the rewards 0, 1, 2... have been added, three at a time."""
    buffer = ReplayBuffer(capacity, LAYOUT, agent_count=2, priority_exponent=priority_exponent)
    for start in range(0, transition_count, 3):
        add_rewards(buffer, range(start, start + 3))
    return buffer


@pytest.mark.parametrize("priority_exponent", [0, 1])
@pytest.mark.parametrize(
    ("transition_count", "expected_rewards"), [(3, range(3)), (12, range(5, 12))]
)
def test_samples_are_the_newest_transitions(transition_count, expected_rewards, priority_exponent):
    buffer = create_filled_buffer(7, transition_count, priority_exponent)

    indices, _ = buffer.sample_indices(500, 1, np.random.default_rng(0))

    assert set(buffer[indices].reward[:, 1]) == set(expected_rewards)


@pytest.fixture
def prioritized_buffer():
    """Holds the rewards [5, 50, 2, 3, 4], with the priorities [1, 10, 3, 4, 10]."""
    buffer = create_filled_buffer(capacity=5, transition_count=6, priority_exponent=0.5)
    buffer.update_priorities(np.arange(5), np.array([1.0, 4, 9, 16, 100]))
    add_rewards(buffer, [50])  # overwrites index 1, with the highest priority so far
    return buffer


def test_sampling_is_proportional_to_priority(prioritized_buffer):
    indices, _ = prioritized_buffer.sample_indices(28_000, 1, np.random.default_rng(0))

    np.testing.assert_allclose(np.bincount(indices) / 1000, [1, 10, 3, 4, 10], atol=0.01)


def test_importance_weights_correct_the_sampling_bias(prioritized_buffer):
    indices, weights = prioritized_buffer.sample_indices(28_000, 1, np.random.default_rng(0))

    weighted_mean = np.average(prioritized_buffer[indices].reward[:, 0], weights=weights)

    assert weighted_mean == pytest.approx(np.mean([5, 50, 2, 3, 4]), abs=0.02)


def test_buffer_too_large_for_memory_is_rejected():
    with pytest.raises(UserError, match="use --buffer-size"):
        train(create_ddpg_config(buffer_size=10**12))
