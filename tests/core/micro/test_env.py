"""The rules of micro, against the SMAX transitions that support/record_smax.py recorded."""

import numpy as np
import pytest
from support.traces import load_traces, read_state_before_reset, set_entity_fields, set_step_counts

from furball.core import evaluate, make
from furball.core.micro import GAME
from furball.kernels.micro.state import ATTACK, STOP, TICK_DURATION, TICKS_PER_STEP

TRACES = load_traces("smax.npz")
MARINE_RELOAD_TIME = 0.61


def create_env_from_trace(map_name):
    """Return one env for each recorded transition, in the state from which SMAX took it."""
    trace = TRACES[map_name]
    env = make("micro", len(trace["step"]), map=map_name)
    env.reset()
    set_entity_fields(
        env,
        x=trace["unit_positions"][..., 0],
        y=trace["unit_positions"][..., 1],
        health=trace["unit_health"],
        cooldown=trace["unit_weapon_cooldowns"],
    )
    return env


@pytest.mark.parametrize("map_name", TRACES)
def test_transitions_match_smax(map_name):
    trace = TRACES[map_name]
    env = create_env_from_trace(map_name)
    set_step_counts(env, trace["step"])

    step = env.step(trace["actions"][..., None])

    state = read_state_before_reset(env, step)
    positions = np.dstack([state["x"], state["y"]])
    np.testing.assert_array_equal(step.terminated, trace["done"])
    np.testing.assert_array_equal(state["health"], trace["next_unit_health"])
    np.testing.assert_allclose(positions, trace["next_unit_positions"], atol=1e-4)
    np.testing.assert_allclose(step.reward, trace["reward"], atol=1e-6)
    # The cooldown after a shot has a jitter of 3 ticks, which each implementation samples itself.
    cooldown_error = np.abs(state["cooldown"] - trace["next_unit_weapon_cooldowns"])
    assert (cooldown_error <= np.where(state["has_fired"], 3 * TICK_DURATION, 1e-5)).all()
    assert state["has_fired"].any()


@pytest.fixture(scope="module", params=TRACES)
def trace_with_step(request):
    """A trace, and our observations after its transitions, given SMAX's random cooldowns."""
    trace = TRACES[request.param]
    env = create_env_from_trace(request.param)
    step = env.step(trace["actions"][..., None])
    set_entity_fields(env, cooldown=trace["next_unit_weapon_cooldowns"])
    env.write_observations()
    return trace, step


def test_observations_match_smax(trace_with_step):
    trace, step = trace_with_step
    is_running = ~trace["done"]

    np.testing.assert_allclose(step.obs[is_running], trace["next_obs"][is_running], atol=2e-5)


def test_action_masks_match_smax(trace_with_step):
    trace, step = trace_with_step
    running_indices = np.flatnonzero(~trace["done"])

    # A trace holds the mask before each transition, so the next row has the one after it.
    np.testing.assert_array_equal(step.mask[running_indices], trace["mask"][running_indices + 1])


@pytest.mark.parametrize(("axis", "spawn_points"), [("x", (8, 24)), ("y", (16, 16))])
def test_spawn_offsets_are_uniform_within_2(axis, spawn_points):
    env = make("micro", 4000, map="1m")
    env.reset()

    offsets = env.read_state()[axis] - spawn_points

    np.testing.assert_allclose(np.quantile(offsets, [0, 0.25, 0.5, 1]), [-2, -1, 0, 2], atol=0.08)


@pytest.fixture(scope="module")
def reload_jitter():
    """The jitter `[env, unit]`, in ticks, after two marines shoot each other."""
    env = make("micro", 4000, map="1m")
    env.reset()
    set_entity_fields(env, x=(15, 17), y=16)
    env.step(np.full((env.num_envs, 2, 1), ATTACK))
    elapsed_ticks = TICKS_PER_STEP - 1  # they fire in the first tick
    return (env.read_state()["cooldown"] - MARINE_RELOAD_TIME) / TICK_DURATION + elapsed_ticks


def test_reload_jitter_is_uniform_from_minus_1_to_2_ticks(reload_jitter):
    np.testing.assert_allclose(np.quantile(reload_jitter, [0, 0.5, 1]), [-1, 0.5, 2], atol=0.06)


def test_reload_jitter_is_independent_between_units(reload_jitter):
    assert abs(np.corrcoef(reload_jitter.T)[0, 1]) < 0.06


def test_masked_action_acts_as_stop():
    unmasked_env = make("micro", 40, map="2m_vs_4zergling")
    masked_env = make("micro", 40, map="2m_vs_4zergling")
    rng = np.random.default_rng(0)
    unmasked_env.reset()
    expected = masked_env.reset()

    for _ in range(150):
        actions = masked_env.layout.sample_actions(expected.alive.shape, rng)
        legal_actions = np.where(np.take_along_axis(expected.mask, actions, 2), actions, STOP)
        actual = unmasked_env.step(actions)
        expected = masked_env.step(legal_actions)

        np.testing.assert_array_equal(actual.obs, expected.obs)


def test_dead_units_observe_zeros():
    env = make("micro", 40, map="2m_vs_4zergling")
    rng = np.random.default_rng(0)
    step = env.reset()
    dead_count = 0

    for _ in range(150):
        step = env.step(env.layout.sample_actions(step.alive.shape, rng))

        assert not step.obs[~step.alive].any()
        dead_count += (~step.alive).sum()
    assert dead_count > 0


def test_zero_sum_rewards_only_the_outcome():
    episode_count = 50

    result = evaluate("micro", "script", games=episode_count, map="3m", zero_sum=True)

    expected_return = (result["wins"] - result["losses"]) / episode_count
    assert result["mean_return"] == pytest.approx(expected_return)
    assert result["reward_terms"]["damage"] == 0


def test_entity_group_covers_every_other_unit():
    layout = make("micro", map="2m_vs_3m").layout

    (group,) = GAME.get_entity_groups(layout)

    presence_names = group.get_view(np.array(layout.features))[:, group.presence_index]
    unit_names = ["friend.0", "enemy.0", "enemy.1", "enemy.2"]
    assert presence_names.tolist() == [f"{name}.health" for name in unit_names]
