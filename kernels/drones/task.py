"""The rules that do not depend on the flight simulator: spawning, actions, goals and rewards."""

from ..backend import Block, BlockKernel
from ..blocks import load_action
from ..episodes import NO_WINNER, Transition, assign_reward, load_choice
from ..jit import jit_function, jit_inline
from ..lanes import any_lane, clear_record, mask_writes, sqrt, to_floats, to_ints, view_table, where
from ..records import Array, Bools, Floats, Ints, Table
from ..rng import derive_key, sample_signed, sample_uniform
from .geometry import compute_squared_distance_3d, split_entities
from .state import (
    CEILING,
    CRASH_REWARD,
    GOAL_RADIUS,
    HALF_LENGTH,
    HALF_WIDTH,
    MAX_PILLAR_X,
    MAX_SPEED,
    SPEED_FRACTIONS,
    UNCOVERED_REWARD,
    Entity,
    Rules,
)

# Random counters of the reset. They are negative, so that no step uses them.
DRONE_COUNTER = -1
GOAL_COUNTER = -2
PILLAR_COUNTER = -3

# Drones and goals spawn in distinct cells of a 4 x 8 x 2 grid, at opposite ends of the arena.
# The jitter within a cell leaves at least 2 m between any two.
WEST_END = -1
EAST_END = 1
SHUFFLE_ROUND_COUNT = 3
GRID_START_X = 11.5
GRID_START_Z = 2.5
GRID_CENTER_ROW = 3.5
CELL_LENGTH = 2.8  # along x
CELL_SIZE = 3  # along y and z
JITTER_X = 0.35
JITTER_YZ = 0.45

MIN_PILLAR_HEIGHT = 3
PILLAR_HEIGHT_RANGE = 15  # heights are then limited to just above the ceiling
MIN_PILLAR_RADIUS = 0.5
PILLAR_RADIUS_RANGE = 0.7

MAX_SQUARED_DISTANCE = 1e9  # the initial value of a minimum


@jit_inline
def _spawn_in_grid(entity: Entity, key: Ints, entity_index: int, x_sign: int) -> None:
    """Put `entity` at rest in cell `entity_index` of a random permutation of the 64 grid cells."""
    cell_index = to_ints(entity_index)
    for round_index in range(SHUFFLE_ROUND_COUNT):  # each round is a bijection on 6 bits
        random_bits = derive_key(key, -1 - round_index)
        cell_index = (cell_index * (random_bits | 1) + (random_bits >> 8)) & 0b111111
        cell_index ^= cell_index >> 3
    column = to_floats(cell_index & 0b11)
    row = to_floats((cell_index >> 2) & 0b111)
    level = to_floats(cell_index >> 5)
    counter = 3 * entity_index
    entity.x = x_sign * (GRID_START_X + CELL_LENGTH * column) + JITTER_X * sample_signed(
        key, counter
    )
    entity.y = CELL_SIZE * (row - GRID_CENTER_ROW) + JITTER_YZ * sample_signed(key, counter + 1)
    entity.z = GRID_START_Z + CELL_SIZE * level + JITTER_YZ * sample_signed(key, counter + 2)
    entity.vx, entity.vy, entity.vz = 0, 0, 0


@jit_inline
def _spawn_pillar(pillar: Entity, key: Ints) -> None:
    pillar.x = MAX_PILLAR_X * sample_signed(key, 0)
    pillar.y = HALF_WIDTH * sample_signed(key, 1)
    pillar.z = min(MIN_PILLAR_HEIGHT + PILLAR_HEIGHT_RANGE * sample_uniform(key, 2), CEILING + 1)
    pillar.radius = MIN_PILLAR_RADIUS + PILLAR_RADIUS_RANGE * sample_uniform(key, 3)


@jit_inline
def is_goal_free(goal: Entity, drone_index: int) -> Bools:
    """Return whether no drone other than `drone_index` covers `goal`."""
    return (goal.covering_drone_index < 0) | (goal.covering_drone_index == drone_index)


@jit_function
def _update_coverage(drones: Table[Entity], goals: Table[Entity]) -> None:
    """Assign each goal to its nearest drone within GOAL_RADIUS, and update every `distance`."""
    for goal in goals:
        min_squared_distance = to_floats(MAX_SQUARED_DISTANCE)
        nearest_index = to_ints(-1)
        for drone_index, drone in enumerate(drones):
            squared_distance = compute_squared_distance_3d(goal, drone)
            is_nearer = squared_distance < min_squared_distance
            nearest_index = where(is_nearer, drone_index, nearest_index)
            min_squared_distance = min(min_squared_distance, squared_distance)
        goal.distance = sqrt(min_squared_distance)
        goal.covering_drone_index = where(min_squared_distance < GOAL_RADIUS**2, nearest_index, -1)
    for drone_index, drone in enumerate(drones):
        min_squared_distance = to_floats(MAX_SQUARED_DISTANCE)
        for goal in goals:
            is_free = is_goal_free(goal, drone_index)
            new_minimum = min(min_squared_distance, compute_squared_distance_3d(goal, drone))
            min_squared_distance = where(is_free, new_minimum, min_squared_distance)
        drone.distance = sqrt(min_squared_distance)
        drone.is_covering = min_squared_distance < GOAL_RADIUS**2


@jit_function
def spawn_entities(entities: Table[Entity], rules: Rules, key: Ints, is_selected: Bools) -> None:
    drones, goals, pillars = split_entities(entities, rules.drone_count)
    for drone_index in range(rules.drone_count):
        drone = mask_writes(drones[drone_index], is_selected)
        goal = mask_writes(goals[drone_index], is_selected)
        clear_record(drone)
        _spawn_in_grid(drone, derive_key(key, DRONE_COUNTER), drone_index, WEST_END)
        _spawn_in_grid(goal, derive_key(key, GOAL_COUNTER), drone_index, EAST_END)
    for pillar_index, pillar in enumerate(pillars):
        pillar_key = derive_key(derive_key(key, PILLAR_COUNTER), pillar_index)
        _spawn_pillar(mask_writes(pillar, is_selected), pillar_key)
    _update_coverage(drones, goals)


@jit_inline
def _load_target_velocity(
    actions: Array, block_index: int, drone_index: int, axis_index: int, is_continuous: bool
) -> Floats:
    if is_continuous:
        return load_action(actions, block_index, drone_index, axis_index)
    action = load_choice(actions, block_index, drone_index, axis_index)
    velocity = to_floats(0)
    for choice in range(1, len(SPEED_FRACTIONS)):
        velocity = where(action == choice, MAX_SPEED * SPEED_FRACTIONS[choice], velocity)
    return velocity


@jit_inline
def set_target_velocities(
    entities: Table[Entity], rules: Rules, actions: Array, block_index: int
) -> None:
    """Set each drone's target velocity, and clear `has_crashed`."""
    drones, _, _ = split_entities(entities, rules.drone_count)
    is_continuous = rules.is_continuous
    for drone_index, drone in enumerate(drones):
        drone.target_vx = _load_target_velocity(actions, block_index, drone_index, 0, is_continuous)
        drone.target_vy = _load_target_velocity(actions, block_index, drone_index, 1, is_continuous)
        drone.target_vz = _load_target_velocity(actions, block_index, drone_index, 2, is_continuous)
        drone.has_crashed = False


@BlockKernel
def decode_actions(block: Block, entities: Array, rules: Rules, actions: Array) -> None:
    """Begin a step whose flight an external simulator computes."""
    set_target_velocities(view_table(entities[block.index]), rules, actions, block.index)


@jit_inline
def finish_step(
    entities: Table[Entity], rules: Rules, transition: Transition
) -> tuple[Bools, Ints]:
    """Respawn the drones that crashed or left the arena, and assign the rewards.

    The swarm wins when all goals are covered simultaneously, and loses at the time limit.
    """
    drones, goals, _ = split_entities(entities, rules.drone_count)
    for drone_index, drone in enumerate(drones):
        is_inside = (abs(drone.x) < HALF_LENGTH) & (abs(drone.y) < HALF_WIDTH) & (drone.z < CEILING)
        drone.has_crashed |= ~is_inside
        drone.crash_count += drone.has_crashed
        if any_lane(drone.has_crashed):
            spawn_key = derive_key(transition.rng_key, DRONE_COUNTER)
            _spawn_in_grid(mask_writes(drone, drone.has_crashed), spawn_key, drone_index, WEST_END)
        drone.previous_distance = drone.distance
    _update_coverage(drones, goals)

    uncovered_count = to_ints(0)
    for drone_index, drone in enumerate(drones):
        progress = max(drone.previous_distance, GOAL_RADIUS) - max(drone.distance, GOAL_RADIUS)
        progress_reward = rules.progress_coef[0] * progress
        drone.shaping_return += progress_reward
        uncovered_count += ~drone.is_covering
        drone_reward = (
            progress_reward
            + where(drone.is_covering, 0.0, UNCOVERED_REWARD)
            + where(drone.has_crashed, CRASH_REWARD, 0.0)
        )
        assign_reward(transition, drone_index, drone_reward)
    has_won = uncovered_count == 0
    is_last_step = transition.step_count + 1 == rules.time_limit
    return has_won, where(has_won, 0, where(is_last_step, 1, NO_WINNER))
