"""Rollouts of the air game that tests also run in subprocesses, which must import them."""

import zlib

import numpy as np

from furball.core import load_policy, make
from furball.kernels.air import rules
from furball.kernels.air.heads import HEAD_OFFSETS, HEAD_SIZES
from support.air_test_env import sample_random_actions

SCENARIO_OPTIONS = [
    *({"stage": stage} for stage in range(8)),
    {"red": "32x any", "blue": "32x any", "map": "any", "red_formation": "any"},
    {"red": "bomber", "blue": "7x jet", "map": "desert_ridge"},
]
STORES = ("round", "missile", "bomb", "decoy")
MAX_FEATURE_MAGNITUDE = 3.2  # the map's diagonal is 2.83 in observation units


def compute_rollout_checksum(env_count, thread_count=None, seed=0, checked_env_count=3):
    """Return a checksum of the first envs' steps, and of env 1's snapshots, over 250 steps."""
    env = make("air", env_count, seed, thread_count, stage=7, time_limit=90)
    policy = load_policy("ace")
    checksum = 0
    step = env.reset()
    for _ in range(250):
        for array in step:
            checksum = zlib.crc32(array[:checked_env_count].tobytes(), checksum)
        for array in env.snapshot(1).values():
            checksum = zlib.crc32(array.tobytes()[:4096], checksum)
        step = env.step(policy.act(step.obs, step.mask))
    return checksum


def check_rollout_invariants(options, thread_count=None):
    """Play a mix of `ace`'s and random actions past the time limit, in a partial second block."""
    env = make("air", 19, 0, thread_count, time_limit=120, **options)
    rng = np.random.default_rng(0)
    policy = load_policy("ace")
    step = env.reset()
    state = env.state_dict()
    for _ in range(150):
        uses_policy = rng.random((env.num_envs, len(env.team), 1)) < 0.6
        policy_actions = policy.act(step.obs, step.mask)
        step = env.step(np.where(uses_policy, policy_actions, sample_random_actions(env, rng)))
        previous_state = state
        state = env.state_dict()
        _check_step(step)
        _check_state(state)
        _check_transition(previous_state, state)


def _check_step(step):
    assert np.abs(step.obs).max() < MAX_FEATURE_MAGNITUDE
    assert np.isfinite(step.reward).all()
    assert step.mask[..., HEAD_OFFSETS].all()
    assert not step.obs[~step.alive].any()
    assert (step.mask[~step.alive].sum(1) == len(HEAD_SIZES)).all()
    assert (step.first == step.terminated).all()
    assert (step.winner[~step.terminated] == -1).all()


def _check_state(state):
    assert np.abs(state["units.x"]).max() <= rules.MAP_HALF_SIZE
    assert np.abs(state["units.y"]).max() <= rules.MAP_HALF_SIZE
    for store in STORES:
        counts = state[f"units.{store}_count"]
        assert (counts >= 0).all()
        assert (counts <= state[f"units.spec.{store}_capacity"]).all()


def _check_transition(previous_state, state):
    has_released = (state["units.events.has_launched"] | state["units.events.has_bombed"]) != 0
    assert not (has_released & (previous_state["units.reload_timer"] > 0)).any()
    is_same_episode = state["episodes.step_count"] > 0
    assert (state["units.health"] <= previous_state["units.health"])[is_same_episode].all()
    was_dead = is_same_episode[:, None, None] & (previous_state["units.is_alive"] == 0)
    for name in ("is_alive", "x", "y", "dx", "health", *(f"{store}_count" for store in STORES)):
        assert (state[f"units.{name}"] == previous_state[f"units.{name}"])[was_dead].all()
