"""The interface of `AirEnv`."""

import tracemalloc

import numpy as np
import pytest
from support.air_test_env import FEATURE_INDEX, sample_random_actions

from furball.core import UserError, make
from furball.core.air.env import SUMMARY_FIELDS
from furball.kernels.air.features import DISTANCE_SCALE

TIME_LEFT = FEATURE_INDEX["own.time_left"]


def step_noop(env, step_count):
    actions = np.zeros((env.num_envs, len(env.team), len(env.heads)), int)
    for _ in range(step_count):
        step = env.step(actions)
    return step


def assert_arrays_equal(actual, expected):
    assert actual.keys() == expected.keys()
    for name in expected:
        np.testing.assert_array_equal(actual[name], expected[name], err_msg=name)


@pytest.fixture
def five_agent_env():
    return make("air", 4, red="2x standard", blue="heavy,jet,jet", map="urban")


def test_heads_have_documented_sizes(five_agent_env):
    assert five_agent_env.heads == (8, 4, 3, 3, 5, 6)


def test_red_agents_precede_blue_agents(five_agent_env):
    assert five_agent_env.team.tolist() == [0, 0, 1, 1, 1]


def test_step_arrays_have_documented_types(five_agent_env):
    step = five_agent_env.reset()

    assert {name: (array.shape, array.dtype.name) for name, array in step._asdict().items()} == {
        "obs": ((4, 5, 115), "float32"),
        "final_obs": ((4, 5, 115), "float32"),
        "mask": ((4, 5, 29), "bool"),
        "reward": ((4, 5), "float32"),
        "alive": ((4, 5), "bool"),
        "terminated": ((4,), "bool"),
        "truncated": ((4,), "bool"),
        "first": ((4,), "bool"),
        "winner": ((4,), "int32"),
    }
    assert all(array.flags.c_contiguous for array in step)


def test_reset_starts_episode_in_every_env(five_agent_env):
    step = five_agent_env.reset()

    assert step.first.all()
    assert step.alive.all()
    assert (step.winner == -1).all()


def test_step_before_reset_is_rejected():
    with pytest.raises(UserError, match="reset"):
        step_noop(make("air"), 1)


@pytest.fixture
def short_env():
    """A reset duel whose episodes last 3 steps."""
    env = make("air", 2, time_limit=3)
    env.reset()
    return env


def test_final_snapshot_requires_finished_episode(short_env):
    with pytest.raises(UserError, match="not finished"):
        short_env.snapshot(1, final=True)


def test_auto_reset_keeps_last_observation_in_final_obs(short_env):
    step = step_noop(short_env, 3)

    assert (step.final_obs[..., TIME_LEFT] == 0).all()
    assert (step.obs[..., TIME_LEFT] == 1).all()


def test_auto_reset_keeps_final_snapshot(short_env):
    step_noop(short_env, 3)

    final_snapshot = short_env.snapshot(1, final=True)
    current_snapshot = short_env.snapshot(1)
    assert (final_snapshot["episode"], final_snapshot["step"]) == (0, 3)
    assert (current_snapshot["episode"], current_snapshot["step"]) == (1, 0)


def test_auto_reset_samples_different_episode(short_env):
    first_obs = short_env.reset().obs.copy()

    assert not np.array_equal(step_noop(short_env, 3).obs, first_obs)


def test_reset_with_seed_repeats_first_episode(short_env):
    step_noop(short_env, 3)

    np.testing.assert_array_equal(short_env.reset(seed=0).obs, make("air", 2).reset().obs)


def test_episode_totals_are_written_only_for_ended_envs():
    env = make("air", 20, red="3x standard", time_limit=10)
    env.reset()
    state = env.state_dict()
    state["episodes.step_count"][17] = 9
    env.load_state_dict(state)

    step_noop(env, 1)

    agent_counts = env.episode_totals[..., SUMMARY_FIELDS.index("totals.agent_count")]
    assert agent_counts[17].tolist() == [3, 1]
    assert not np.delete(env.episode_totals, 17, axis=0).any()


@pytest.mark.parametrize(
    ("actions", "message"),
    [
        (np.zeros((4, 2), int), r"shape \(4, 2, 6\)"),
        (np.zeros((3, 2, 6), int), r"shape \(4, 2, 6\)"),
        (None, "shape"),
        ([[1], [1, 2]], "shape"),
        (np.zeros((4, 2, 6)), "integers, not float64"),
        (np.zeros((4, 2, 6), bool), "integers, not bool"),
        (np.full((4, 2, 6), -1), r"actions\[0, 0, 0\] is -1"),
        (np.full((4, 2, 6), 3, np.uint8), r"actions\[0, 0, 2\] is 3, but that head takes 0 to 2"),
        (np.full((4, 2, 6), 2**32), "is 4294967296"),
    ],
)
def test_invalid_actions_are_rejected_without_side_effects(actions, message):
    env = make("air", 4)
    step = env.reset()
    expected_state = env.state_dict()
    expected_step = {name: array.copy() for name, array in step._asdict().items()}

    with pytest.raises(UserError, match=message):
        env.step(actions)

    assert_arrays_equal(env.state_dict(), expected_state)
    assert_arrays_equal(step._asdict(), expected_step)
    step_noop(env, 1)  # the error does not persist


def make_read_only(actions):
    actions = actions.copy()
    actions.setflags(write=False)
    return actions


def create_duel_batch():
    env = make("air", 4)
    env.reset()
    return env


@pytest.mark.parametrize(
    "convert_actions",
    [
        pytest.param(lambda actions: actions.astype(np.int8), id="int8"),
        pytest.param(lambda actions: np.asfortranarray(actions, np.int32), id="fortran_order"),
        pytest.param(np.ndarray.tolist, id="list"),
        pytest.param(make_read_only, id="read_only"),
    ],
)
def test_action_representation_does_not_change_result(convert_actions):
    env = create_duel_batch()
    actions = sample_random_actions(env, np.random.default_rng(0))

    step = env.step(convert_actions(actions))

    np.testing.assert_array_equal(step.obs, create_duel_batch().step(actions).obs)


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_step_unchecked_matches_step(dtype):
    env = create_duel_batch()
    actions = sample_random_actions(env, np.random.default_rng(0)).astype(dtype)

    step = env.step_unchecked(actions)

    assert_arrays_equal(step._asdict(), create_duel_batch().step(actions)._asdict())


def test_step_allocation_does_not_grow_with_batch_size():
    env = make("air", 32768, time_limit=5)
    actions = np.zeros((32768, 2, 6), np.int32)
    env.reset()
    env.step(actions)

    tracemalloc.start()
    for _ in range(10):
        env.step(actions)
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()

    assert peak_bytes < env.num_envs / 2


def test_state_dict_is_env_major():
    env = make("air", 20, stage=7)
    env.reset()

    assert {len(array) for array in env.state_dict().values()} == {20}


def test_loaded_state_continues_identically():
    rng = np.random.default_rng(0)
    env = make("air", 20, stage=7, time_limit=30)
    restored_env = make("air", 20, seed=1, stage=7, time_limit=30)
    env.reset()
    restored_env.reset()
    for _ in range(20):
        env.step(sample_random_actions(env, rng))

    restored_env.load_state_dict(env.state_dict())

    for _ in range(20):  # across an auto-reset
        actions = sample_random_actions(env, rng)
        assert_arrays_equal(restored_env.step(actions)._asdict(), env.step(actions)._asdict())


def test_entity_state_is_zero_for_absent_units():
    env = make("air", 20, stage=7)
    step = env.reset()

    entities = env.state()

    np.testing.assert_array_equal(entities.present[:, : len(env.team)], step.alive)
    assert not entities.rows[~entities.present].any()


def test_entity_state_holds_true_positions():
    env = make("air", 20, stage=7)
    env.reset()
    x_column = 2  # after the team index and the aircraft flag

    actual_x = env.state().rows[18, :, x_column] * DISTANCE_SCALE

    snapshot = env.snapshot(18)
    np.testing.assert_allclose(actual_x, snapshot["x"] * snapshot["alive"], atol=0.01)


@pytest.mark.parametrize("final", [False, True])
def test_write_entity_state_overwrites_whole_output(short_env, final):
    step_noop(short_env, 4)
    expected = short_env.state(final).rows
    output = short_env.allocate_entity_state()
    output.rows[:] = np.nan

    short_env.write_entity_state(output, final)

    np.testing.assert_array_equal(output.rows, expected)
