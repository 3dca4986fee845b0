import numpy as np
import pytest
from support.ppo import create_small_learner, run_iterations
from support.training import DEVICES, create_small_config

from furball.core import load_policy, make
from furball.core.air.mirror import MIRROR_SYMMETRY
from furball.kernels.air.heads import HEAD_OFFSETS
from furball.learner import train

CHOICE_INDICES = np.array(MIRROR_SYMMETRY.choice_indices)
FEATURE_COUNT = len(MIRROR_SYMMETRY.feature_indices)
# The state fields that change sign under a reflection in the x axis.
MIRRORED_FIELD_SUFFIXES = (".y", ".dy", ".vy", "_y", "look_left")


def mirror_obs(obs):
    return obs[..., MIRROR_SYMMETRY.feature_indices] * np.float32(MIRROR_SYMMETRY.feature_signs)


def mirror_actions(actions):
    return CHOICE_INDICES[actions + HEAD_OFFSETS] - HEAD_OFFSETS


def mirror_env(env):
    state = env.state_dict()
    for name, array in state.items():
        if name.endswith(MIRRORED_FIELD_SUFFIXES):
            array *= -1
    env.load_state_dict(state)


def test_mirrored_episode_gives_mirrored_observations():
    env = make("air", 32, stage=6, map="range")
    mirrored_env = make("air", 32, stage=6, map="range")
    env.reset()
    mirrored_env.reset()
    mirror_env(mirrored_env)
    policy = load_policy("veteran")
    actions = np.zeros((env.num_envs, len(env.team), len(env.heads)), np.int32)
    is_feature_tested = np.zeros(FEATURE_COUNT, bool)

    for _ in range(90):
        step = env.step(actions)
        mirrored_step = mirrored_env.step(mirror_actions(actions))
        np.testing.assert_allclose(mirrored_step.obs, mirror_obs(step.obs), atol=2e-3)
        is_feature_tested |= step.obs.any(axis=(0, 1))
        actions = policy.act(step.obs, step.mask)

    assert is_feature_tested.sum() > 70


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    "overrides", [{}, {"width": 29, "rnn_hidden_size": 7, "algo": "mappo"}], ids=str
)
def test_trained_policy_gives_mirrored_logits_for_mirrored_observations(overrides, device):
    learner = create_small_learner(device=device, **overrides)
    run_iterations(learner, 5)
    policy = learner.export_policy()
    row_count = 9
    rng = np.random.default_rng(0)
    hidden_state = np.zeros((row_count, policy.hidden_size), np.float32)
    mirrored_hidden_state = hidden_state.copy()

    for _ in range(3):
        obs = rng.standard_normal((row_count, FEATURE_COUNT), np.float32)
        logits = policy.compute_logits(obs, hidden_state)
        mirrored_logits = policy.compute_logits(mirror_obs(obs), mirrored_hidden_state)

        np.testing.assert_allclose(mirrored_logits, logits[:, CHOICE_INDICES], atol=1e-4)
        # A policy that ignored its observation would pass the first check trivially.
        assert np.abs(mirrored_logits - logits).max() > 0.002


@pytest.mark.parametrize(("symmetry", "is_equivariant"), [("mirror", True), ("none", False)])
def test_fine_tuning_keeps_the_constraint_only_for_a_symmetric_policy(symmetry, is_equivariant):
    run_directory = train(create_small_config(steps=4096, symmetry=symmetry))

    network = create_small_learner(init=str(run_directory)).ppo.network

    assert (network.equivariance is not None) == is_equivariant
    np.testing.assert_equal(network.export_weights(), load_policy(run_directory).arrays)
