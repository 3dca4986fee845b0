"""The flight model, spawning and termination of the drones game."""

import numpy as np
import pytest
from support.traces import set_entity_fields

from furball.core import make
from furball.kernels.drones.state import MAX_SPEED, UNCOVERED_REWARD

POSITION_SLICE = slice(0, 3)  # of an observation
VELOCITY_SLICE = slice(3, 6)
CRASH_THRESHOLD = -1  # only a crash gives a reward below this
HOVER = np.zeros((1, 2, 3), np.float32)
GOAL_POSITIONS = [(15, -5, 4), (15, 5, 4)]
EAST, UP, DOWN = (4, 0, 0), (0, 0, 4), (0, 0, -4)
DISTANT_DRONE = (0, 9, 4)
DISTANT_PILLAR = (9, 9, 9, 0.5)


def create_env(pillar_count=0):
    env = make("drones", drones=2, pillars=pillar_count, continuous=True)
    env.reset()
    return env


def set_scene(env, drone_positions, pillars=()):
    """Position two drones, GOAL_POSITIONS, and `pillars` given as (x, y, height, radius)."""
    rows = [(*position, 0) for position in (*drone_positions, *GOAL_POSITIONS)]
    x, y, z, radius = np.transpose([*rows, *pillars])
    set_entity_fields(env, x=x, y=y, z=z, radius=radius)


def get_velocities(step):
    return MAX_SPEED * step.obs[0, :, VELOCITY_SLICE]


def get_positions(env):
    state = env.read_state()
    return np.stack([state[axis] for axis in "xyz"], axis=-1)


@pytest.fixture
def open_field_env():
    env = create_env()
    set_scene(env, [(-10, 0, 4), (-10, 5, 4)])
    return env


def test_velocity_follows_a_first_order_lag(open_field_env):
    step = open_field_env.step([[(1, 0, 0), (0, 0, 0)]])

    # Each of the 4 ticks closes 0.05 s / 0.4 s of the gap.
    assert get_velocities(step)[0, 0] == pytest.approx(1 - 0.875**4, rel=1e-5)


def test_acceleration_is_limited(open_field_env):
    step = open_field_env.step([[(0, 0, 0), (0, -4, 0)]])

    # Three ticks at the limit of 0.4 m/s each, then 1/8 of the remaining 2.8 m/s.
    assert get_velocities(step)[1, 1] == pytest.approx(-3 * 0.4 - 0.35, rel=1e-5)


def test_velocity_converges_to_its_target(open_field_env):
    target_velocities = [(1, 0, 0), (0, -4, 0)]

    for _ in range(13):
        step = open_field_env.step([target_velocities])

    np.testing.assert_allclose(get_velocities(step), target_velocities, atol=0.02)


@pytest.mark.parametrize(
    ("second_position", "pillar", "velocity", "expected_crashes"),
    [
        pytest.param(DISTANT_DRONE, (2, 0, 9, 0.5), EAST, [True, False], id="hits_pillar"),
        pytest.param(DISTANT_DRONE, (2, 0, 3.9, 0.5), EAST, [False, False], id="clears_pillar"),
        pytest.param((2, 0.6, 4), DISTANT_PILLAR, EAST, [True, True], id="hits_drone"),
        pytest.param((2, 0.8, 4), DISTANT_PILLAR, EAST, [False, False], id="passes_drone"),
        pytest.param(DISTANT_DRONE, DISTANT_PILLAR, DOWN, [True, False], id="hits_ground"),
        pytest.param(DISTANT_DRONE, DISTANT_PILLAR, UP, [True, False], id="exceeds_ceiling"),
    ],
)
def test_only_crashed_drones_respawn(second_position, pillar, velocity, expected_crashes):
    env = create_env(pillar_count=1)
    spawn_positions = env.reset().obs[0, :, POSITION_SLICE].copy()
    set_scene(env, [(0, 0, 4), second_position], [pillar])
    env.step(HOVER)  # updates the goal distances, so that the move earns no progress reward

    for _ in range(9):
        step = env.step([[velocity, (0, 0, 0)]])
        has_crashed = step.reward[0] < CRASH_THRESHOLD
        if has_crashed.any():
            break

    is_at_spawn = (step.obs[0, :, POSITION_SLICE] == spawn_positions).all(axis=1)
    assert has_crashed.tolist() == expected_crashes
    assert is_at_spawn.tolist() == expected_crashes
    assert step.alive.all()
    assert not step.first[0]


def test_only_the_nearest_drone_covers_a_goal():
    env = create_env()
    set_scene(env, [(15, -5, 4), (15, -4.2, 4)])  # both within 1 m of the first goal
    env.step(HOVER)

    step = env.step(HOVER)

    assert step.reward[0].tolist() == pytest.approx([0, UNCOVERED_REWARD])
    assert not step.first[0]


def test_swarm_wins_when_every_goal_is_covered():
    env = create_env()
    set_scene(env, [(15, -5, 4), (15, 4.5, 4)])

    step = env.step(HOVER)

    assert step.terminated[0]
    assert step.winner[0] == 0
    assert env.totals([0])["goals_reached"][0, 0] == 1


def test_swarm_loses_at_the_time_limit():
    env = make("drones", drones=2, continuous=True, time_limit=1)
    env.reset()

    step = env.step(HOVER)

    assert step.truncated[0]
    assert step.winner[0] == 1


SPAWN_COUNT = 2 * 32  # the drones and the goals of `crowded_env`


@pytest.fixture(scope="module")
def crowded_env():
    env = make("drones", 200, drones=32, pillars=64)
    env.reset()
    return env


def test_spawn_positions_are_2_m_apart(crowded_env):
    positions = get_positions(crowded_env)[:, :SPAWN_COUNT]
    first_indices, second_indices = np.triu_indices(SPAWN_COUNT, 1)

    distances = np.linalg.norm(positions[:, first_indices] - positions[:, second_indices], axis=-1)

    assert distances.min() > 2


def test_spawn_positions_are_1_m_clear_of_the_pillars(crowded_env):
    state = crowded_env.read_state()

    max_pillar_x = (abs(state["x"]) + state["radius"])[:, SPAWN_COUNT:].max()

    assert max_pillar_x < abs(state["x"][:, :SPAWN_COUNT]).min() - 1


def test_spawn_cell_varies_between_envs(crowded_env):
    first_drone_positions = get_positions(crowded_env)[:, 0]

    assert len(np.unique(first_drone_positions.round(), axis=0)) > 50  # the grid has 64 cells
