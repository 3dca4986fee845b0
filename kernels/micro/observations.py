"""Each unit's observation and action mask, and the true state."""

from ..backend import Block, BlockKernel
from ..blocks import compute_squared_distance, get_env_slice
from ..episodes import ObservationRows, create_writer
from ..feature_rows import (
    FeatureWriter,
    flush_features,
    store_features,
    write_feature,
    write_feature_pair,
)
from ..jit import jit_function, jit_inline
from ..lanes import store_column, view_table, where
from ..records import Array, Floats, Ints, Table
from .battle import Rules, can_attack
from .state import ATTACK, FIELD_SIZE, LAST_STEP_INDEX, STOP, UNIT_TYPE_COUNT, Unit, UnitSpec

STATE_FEATURE_COUNT = 4


@jit_inline
def _write_type_one_hot(
    writer: FeatureWriter, offset: int, unit_type_index: Ints, presence: Floats
) -> int:
    for type_index in range(UNIT_TYPE_COUNT):
        offset = write_feature(writer, offset, presence * (unit_type_index == type_index))
    return offset


@jit_inline
def _clip_fraction(value: Floats) -> Floats:
    return min(max(value, 0), 1)


@jit_inline
def _get_cooldown_fraction(unit: Unit, spec: UnitSpec) -> Floats:
    return _clip_fraction(unit.cooldown * (1 / spec.reload_time))


@jit_inline
def _write_other_features(
    writer: FeatureWriter,
    offset: int,
    observer: Unit,
    sight_range: Floats,
    other: Unit,
    other_spec: UnitSpec,
    attack_scale: float,
) -> int:
    """Write the `OtherUnitFeatures` that `observer` sees of `other`, and return the next offset."""
    is_in_sight = compute_squared_distance(observer, other) < sight_range * sight_range
    presence = where(is_in_sight & (min(observer.health, other.health) > 0), 1.0, 0.0)
    health = presence * other.health * (1 / other_spec.hit_points)
    x = presence * (other.x - observer.x) * (1 / sight_range)
    y = presence * (other.y - observer.y) * (1 / sight_range)
    move_x = presence * other.move_x
    move_y = presence * other.move_y
    attack = presence * other.attack_action * attack_scale
    cooldown = presence * _get_cooldown_fraction(other, other_spec)
    type_index = other_spec.type_index
    offset = write_feature(writer, offset, health)
    offset = write_feature_pair(writer, offset, x, y)
    offset = write_feature_pair(writer, offset, move_x, move_y)
    offset = write_feature_pair(writer, offset, attack, cooldown)
    return _write_type_one_hot(writer, offset, type_index, presence)


@jit_inline
def _write_own_features(writer: FeatureWriter, offset: int, unit: Unit, spec: UnitSpec) -> None:
    """Write the `OwnFeatures` of `unit`."""
    presence = where(unit.health > 0, 1.0, 0.0)
    health = unit.health * (1 / spec.hit_points)
    x = presence * unit.x * (1 / FIELD_SIZE)
    y = presence * unit.y * (1 / FIELD_SIZE)
    cooldown = presence * _get_cooldown_fraction(unit, spec)
    offset = write_feature_pair(writer, offset, health, x)
    offset = write_feature_pair(writer, offset, y, cooldown)
    _write_type_one_hot(writer, offset, spec.type_index, presence)


@jit_function
def write_observations(
    units: Table[Unit], rules: Rules, step_count: Ints, rows: ObservationRows
) -> None:
    """Write a row for each unit, with its `mask` and `alive`.

    The caller sets the constant columns of `mask`: STOP, and the attacks that a team does not have.
    """
    specs = view_table(rules.unit_specs)
    unit_count = len(units)
    red_count = rules.red_count
    blue_count = unit_count - red_count
    red_attack_scale = 1 / (STOP + blue_count)  # maps a team's last attack action to 1
    blue_attack_scale = 1 / (STOP + red_count)

    for unit_index, unit in enumerate(units):
        writer = create_writer(rows, unit_index)
        mask = rows.mask[:, unit_index]
        spec = specs[unit_index]
        is_red = unit_index < red_count
        team_size = red_count if is_red else blue_count
        offset = 0
        for rank in range(unit_count):  # friends first
            other_index = rank if is_red else unit_count - 1 - rank
            other = units[other_index]
            if other_index != unit_index:
                attack_scale = red_attack_scale if other_index < red_count else blue_attack_scale
                offset = _write_other_features(
                    writer, offset, unit, spec.sight_range, other, specs[other_index], attack_scale
                )
            if rank >= team_size:
                store_column(can_attack(unit, spec, other), mask[:, ATTACK + rank - team_size])
        _write_own_features(writer, offset, unit, spec)
        flush_features(writer)
        is_alive = unit.health > 0
        store_column(is_alive, rows.alive[:, unit_index])
        for move_action in range(STOP):
            store_column(is_alive, mask[:, move_action])


@BlockKernel
def write_entity_features(
    block: Block,
    entities: Array,
    episodes: Array,
    unit_specs: Array,
    output: Array,
    is_present: Array,
    time_fraction: Array,
) -> None:
    """Fill `output[env, unit, feature]` with the health, the position and the cooldown.

    The unit type is omitted, because it is constant for each entity index.
    """
    env_slice = get_env_slice(block.index)
    specs = view_table(unit_specs)
    for unit_index, unit in enumerate(view_table(entities[block.index])):
        spec = specs[unit_index]
        is_alive = unit.health > 0
        features = (
            unit.health / spec.hit_points * is_alive,
            (unit.x / (FIELD_SIZE / 2) - 1) * is_alive,
            (unit.y / (FIELD_SIZE / 2) - 1) * is_alive,
            _clip_fraction(unit.cooldown / spec.reload_time) * is_alive,
        )
        store_features(features, output[env_slice, unit_index])
        store_column(is_alive, is_present[env_slice, unit_index])
    step_count = view_table(episodes)[block.index].step_count
    store_column(step_count / LAST_STEP_INDEX, time_fraction[env_slice, 0])
