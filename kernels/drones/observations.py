"""A drone's observation, whose size does not depend on the number of drones, and the state."""

from typing import Annotated

from ..backend import Block, BlockKernel
from ..blocks import get_env_slice
from ..episodes import ObservationRows, create_writer
from ..feature_rows import FeatureWriter, flush_features, write_feature, write_feature_pair
from ..jit import jit_function, jit_inline
from ..lanes import create_scratch_allocator, get_float_bits, sqrt, to_ints, view_table, where
from ..records import Array, Bools, Cell, Floats, Ints, Table
from .flight import cast_rays
from .geometry import compute_squared_distance_3d, is_simulator_embedded, split_entities
from .state import (
    CEILING,
    HALF_LENGTH,
    HALF_WIDTH,
    MAX_SPEED,
    NEIGHBOR_RANGE,
    OBSERVED_GOAL_COUNT,
    OBSERVED_NEIGHBOR_COUNT,
    RAY_COUNT,
    SENSOR_RANGE,
    Entity,
    Rules,
)
from .task import is_goal_free

# A sort key is the bits of a squared distance, with the entity's index in the lowest five.
INDEX_MASK = 0b11111
DISTANCE_MASK = ~INDEX_MASK
EMPTY_KEY = 0x7FFF_FFFF

SortKeys = tuple[Ints, Ints, Ints, Ints]  # the four smallest, in ascending order

STATE_FEATURE_COUNT = 8
STATE_DISTANCE_SCALE = 20


class _Sensors:
    ranges: Annotated[Table[Cell], RAY_COUNT]


_allocate_sensors = create_scratch_allocator(_Sensors, is_zeroed=False)


@jit_inline
def _write_vector(
    writer: FeatureWriter, offset: int, scale: Floats, x: Floats, y: Floats, z: Floats
) -> int:
    """Write `scale * (x, y, z)` at `offset`, and return the next offset."""
    offset = write_feature_pair(writer, offset, scale * x, scale * y)
    return write_feature(writer, offset, scale * z)


@jit_inline
def _create_sort_keys() -> SortKeys:
    empty_key = to_ints(EMPTY_KEY)
    return empty_key, empty_key, empty_key, empty_key


@jit_inline
def _insert_sort_key(
    keys: SortKeys, squared_distance: Floats, entity_index: int, is_eligible: Bools
) -> SortKeys:
    key = get_float_bits(squared_distance) & DISTANCE_MASK | entity_index
    key = where(is_eligible, key, EMPTY_KEY)
    first, second, third, fourth = keys
    return (
        min(first, key),
        min(second, max(first, key)),
        min(third, max(second, key)),
        min(fourth, max(third, key)),
    )


@jit_inline
def _write_own_features(writer: FeatureWriter, drone: Entity, ranges: Table[Cell]) -> int:
    """Write the position, velocity, coverage and ranges, and return the next offset."""
    x = drone.x / HALF_LENGTH
    y = drone.y / HALF_WIDTH
    z = drone.z * (2 / CEILING) - 1
    offset = _write_vector(writer, 0, 1.0, x, y, z)
    offset = _write_vector(writer, offset, 1 / MAX_SPEED, drone.vx, drone.vy, drone.vz)
    offset = write_feature(writer, offset, where(drone.is_covering, 1.0, 0.0))
    for cell in ranges:
        offset = write_feature(writer, offset, 1 - cell.value * (1 / SENSOR_RANGE))
    return offset


@jit_inline
def _write_neighbor_features(
    writer: FeatureWriter, offset: int, drone_index: int, drones: Table[Entity]
) -> int:
    """Write the nearest drones within NEIGHBOR_RANGE, and return the next offset.

    Each has a relative position, a relative velocity and a proximity of 2 / (1 + distance). The
    vectors are scaled by the proximity, so they decay with distance.
    """
    drone = drones[drone_index]
    keys = _create_sort_keys()
    for other_index, other in enumerate(drones):
        if other_index != drone_index:
            squared_distance = compute_squared_distance_3d(drone, other)
            is_in_range = squared_distance < NEIGHBOR_RANGE**2
            keys = _insert_sort_key(keys, squared_distance, other_index, is_in_range)
    for rank in range(OBSERVED_NEIGHBOR_COUNT):
        other = drones[keys[rank] & INDEX_MASK]
        presence = where(keys[rank] != EMPTY_KEY, 1.0, 0.0)
        dx, dy, dz = other.x - drone.x, other.y - drone.y, other.z - drone.z
        proximity = presence / (0.5 + 0.5 * sqrt(dx * dx + dy * dy + dz * dz))
        offset = _write_vector(writer, offset, proximity * proximity, dx, dy, dz)
        vx, vy, vz = other.vx - drone.vx, other.vy - drone.vy, other.vz - drone.vz
        offset = _write_vector(writer, offset, proximity * (2 / MAX_SPEED), vx, vy, vz)
        offset = write_feature(writer, offset, proximity)
    return offset


@jit_inline
def _write_goal_features(
    writer: FeatureWriter, offset: int, drone_index: int, drone: Entity, goals: Table[Entity]
) -> None:
    """Write the nearest free goals.

    Each has a relative position that saturates with distance, a proximity of 4 / (2 + distance),
    and how much nearer its nearest drone is than `drone`, squashed into [0, 1).
    """
    keys = _create_sort_keys()
    for goal_index, goal in enumerate(goals):
        squared_distance = compute_squared_distance_3d(drone, goal)
        keys = _insert_sort_key(keys, squared_distance, goal_index, is_goal_free(goal, drone_index))
    for rank in range(OBSERVED_GOAL_COUNT):
        goal = goals[keys[rank] & INDEX_MASK]
        presence = where(keys[rank] != EMPTY_KEY, 1.0, 0.0)
        dx, dy, dz = goal.x - drone.x, goal.y - drone.y, goal.z - drone.z
        distance = sqrt(dx * dx + dy * dy + dz * dz)
        offset = _write_vector(writer, offset, 2 * presence / (distance + 2), dx, dy, dz)
        offset = write_feature(writer, offset, 4 * presence / (distance + 2))
        excess_distance = max(distance - goal.distance, 0)
        offset = write_feature(writer, offset, presence * excess_distance / (excess_distance + 0.5))


@jit_function
def write_observations(
    entities: Table[Entity], rules: Rules, step_count: Ints, rows: ObservationRows
) -> None:
    """Write a row for each drone."""
    ranges = _allocate_sensors().ranges
    drones, goals, pillars = split_entities(entities, rules.drone_count)
    for drone_index, drone in enumerate(drones):
        if is_simulator_embedded(rules):
            cast_rays(drone, pillars, ranges)
        else:
            for ray_index, cell in enumerate(ranges):
                cell.value = rules.external_ranges[drone_index, ray_index]
        writer = create_writer(rows, drone_index)
        offset = _write_own_features(writer, drone, ranges)
        offset = _write_neighbor_features(writer, offset, drone_index, drones)
        _write_goal_features(writer, offset, drone_index, drone, goals)
        flush_features(writer)


@BlockKernel
def write_entity_features(block: Block, entities: Array, scratch: Array, output: Array) -> None:
    """Fill `output[env, entity * feature]` with the normalized true state."""
    cells = view_table(scratch[block.scratch_index])
    writer = FeatureWriter(output[get_env_slice(block.index)], cells)
    offset = 0
    for entity in view_table(entities[block.index]):
        x = entity.x / STATE_DISTANCE_SCALE
        offset = _write_vector(writer, offset, 1.0, x, entity.y / HALF_WIDTH, entity.z / CEILING)
        offset = _write_vector(writer, offset, 1 / MAX_SPEED, entity.vx, entity.vy, entity.vz)
        distance = entity.distance / STATE_DISTANCE_SCALE
        offset = write_feature_pair(writer, offset, distance, entity.radius)
    flush_features(writer)
