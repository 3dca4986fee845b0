"""The rules of prey, against the ma-gym transitions that support/record_prey.py recorded."""

from typing import NamedTuple

import numpy as np
import pytest
from support.traces import (
    get_obs_before_reset,
    load_traces,
    read_state_before_reset,
    set_entity_fields,
    set_step_counts,
)

from furball.core import Step, UserError, evaluate, make

TRACES = load_traces("prey.npz")
OPTIONS_BY_VARIANT = {
    "5x5-v0": {"size": 5},
    "5x5-v1": {"size": 5, "joined": True},
    "5x5-v2": {"size": 5, "still": True},
    "7x7-v0": {"size": 7},
    "7x7-v3": {"size": 7, "joined": True, "still": True},
}
COPY_COUNT = 96  # the prey move at random, so each transition is replayed in this many envs
ROW, COLUMN, IS_ALIVE = range(3)  # the last axis of the entity arrays
TRUE_WORD = 2**32 - 1  # the value of true in a laned boolean field


class ReplayedTrace(NamedTuple):
    trace: dict[str, np.ndarray]  # with each transition repeated COPY_COUNT times
    step: Step
    entities: np.ndarray  # [env, entity, 3], after our step
    predator_count: int

    @property
    def is_entity_equal(self):
        return (self.entities == self.trace["next"]).all(axis=2)


@pytest.fixture(scope="module", params=TRACES)
def replayed(request):
    trace = {key: rows.repeat(COPY_COUNT, axis=0) for key, rows in TRACES[request.param].items()}
    env = make("prey", len(trace["step"]), **OPTIONS_BY_VARIANT[request.param])
    env.reset()
    initial_entities = trace["pieces"]
    set_entity_fields(
        env,
        row=initial_entities[..., ROW],
        column=initial_entities[..., COLUMN],
        is_alive=initial_entities[..., IS_ALIVE] * TRUE_WORD,
    )
    set_step_counts(env, trace["step"])
    step = env.step(trace["actions"][..., None])
    state = read_state_before_reset(env, step)
    entities = np.dstack([state["row"], state["column"], state["is_alive"] != 0])
    return ReplayedTrace(trace, step, entities, predator_count=len(env.team))


def test_predator_moves_match_ma_gym(replayed):
    assert replayed.is_entity_equal[:, : replayed.predator_count].all()


def test_captures_match_ma_gym(replayed):
    expected = replayed.trace["next"][..., IS_ALIVE]

    np.testing.assert_array_equal(replayed.entities[..., IS_ALIVE], expected)


def test_termination_matches_ma_gym(replayed):
    np.testing.assert_array_equal(replayed.step.terminated, replayed.trace["done"])


def test_rewards_match_ma_gym(replayed):
    np.testing.assert_allclose(replayed.step.reward, replayed.trace["reward"], atol=1e-6)


def test_every_recorded_prey_move_occurs_in_some_copy(replayed):
    is_equal = replayed.is_entity_equal

    assert is_equal.reshape(-1, COPY_COUNT, is_equal.shape[1]).any(axis=1).all()


def test_observations_match_ma_gym_where_the_states_match(replayed):
    is_state_equal = replayed.is_entity_equal.all(axis=1)

    actual = get_obs_before_reset(replayed.step)[is_state_equal]

    np.testing.assert_allclose(actual, replayed.trace["obs"][is_state_equal], atol=1e-6)


@pytest.mark.parametrize("move", [(-1, 0), (0, -1), (0, 0), (0, 1), (1, 0)], ids=str)
def test_prey_move_frequency_matches_ma_gym(replayed, move):
    prey_positions = np.s_[:, replayed.predator_count :, :IS_ALIVE]
    destinations = replayed.trace["pieces"][prey_positions] + move

    actual = (replayed.entities[prey_positions] == destinations).all(axis=2)
    expected = (replayed.trace["next"][prey_positions] == destinations).all(axis=2)

    max_standard_error = 0.5 / (expected.size / COPY_COUNT) ** 0.5
    assert actual.mean() == pytest.approx(expected.mean(), abs=3.5 * max_standard_error)


@pytest.fixture(scope="module")
def spawn_positions():
    """`row + 1j * column` for 4 predators and 2 prey on a 7 x 7 grid, as `[env, entity]`."""
    env = make("prey", 3000, size=7)
    env.reset()
    state = env.read_state()
    return state["row"] + 1j * state["column"]


def test_entities_spawn_in_distinct_cells(spawn_positions):
    first_indices, second_indices = np.triu_indices(spawn_positions.shape[1], 1)

    distances = np.abs(spawn_positions[:, first_indices] - spawn_positions[:, second_indices])

    assert distances.min() == 1


def test_no_prey_spawns_adjacent_to_a_predator(spawn_positions):
    predator_positions, prey_positions = np.split(spawn_positions, [4], axis=1)

    assert np.abs(predator_positions[:, :, None] - prey_positions[:, None]).min() > 1


def test_spawn_cells_are_the_top_left_6_by_6(spawn_positions):
    expected = {row + 1j * column for row in range(6) for column in range(6)}

    assert set(spawn_positions.ravel().tolist()) == expected


def test_random_policy_return_matches_ma_gym():
    assert evaluate("prey", "random", games=8000)["mean_return"] == pytest.approx(-5.2, abs=0.25)


def test_discounted_shaping_return_is_minus_the_initial_potential():
    env_count = 50
    grid_size = 5
    shaping_coef = 2
    gamma = 0.9
    unshaped_env = make("prey", env_count)
    shaped_env = make("prey", env_count, shaping=shaping_coef, shaping_gamma=gamma)
    unshaped_env.reset()
    shaped_env.reset()
    state = shaped_env.read_state()
    # Entities 0 and 1 are the predators, and entity 2 is the prey.
    distances = sum(np.abs(state[axis][:, :2] - state[axis][:, 2:]) for axis in ("row", "column"))
    rng = np.random.default_rng(0)

    shaping_returns = np.zeros(env_count)
    is_first_episode = np.ones(env_count, bool)
    for step_index in range(100):
        actions = shaped_env.layout.sample_actions((env_count, 2), rng)
        step = shaped_env.step(actions)
        shaping_rewards = (step.reward - unshaped_env.step(actions).reward)[:, 0]
        shaping_returns += is_first_episode * gamma**step_index * shaping_rewards
        is_first_episode &= ~step.first

    expected = shaping_coef * distances.mean(axis=1) / grid_size
    np.testing.assert_allclose(shaping_returns, expected, atol=1e-4)


def test_grid_with_too_few_spawn_cells_is_refused():
    with pytest.raises(UserError, match="increase size"):
        make("prey", predators=4)
