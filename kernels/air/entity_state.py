"""The true state of every unit, normalized, for a centralized critic."""

from ..backend import Block, BlockKernel
from ..blocks import get_env_slice
from ..jit import jit_inline
from ..lanes import create_scratch_allocator, store_column, store_rows, view_table
from ..records import Array, Floats
from . import features
from .state import Unit


class EntityFeatures:
    """One row of `env.state()`. It is all zeros for a dead or absent unit."""

    team_index: Floats
    is_aircraft: Floats
    x: Floats
    y: Floats
    dx: Floats
    dy: Floats
    speed: Floats
    health: Floats
    round_count: Floats
    missile_count: Floats
    bomb_count: Floats
    decoy_count: Floats
    reload_timer: Floats
    threat_time: Floats
    is_objective: Floats
    cruise_speed: Floats
    turn_rate: Floats


ENTITY_FEATURE_COUNT = len(EntityFeatures.__annotations__)

_allocate_features = create_scratch_allocator(EntityFeatures, is_zeroed=False)


@jit_inline
def _write_features(row: EntityFeatures, unit: Unit, team_index: int, is_aircraft: bool) -> None:
    is_alive = unit.is_alive
    row.team_index = team_index * is_alive
    row.is_aircraft = is_aircraft & is_alive
    row.x = unit.x / features.DISTANCE_SCALE * is_alive
    row.y = unit.y / features.DISTANCE_SCALE * is_alive
    row.dx = unit.dx * is_alive
    row.dy = unit.dy * is_alive
    row.speed = unit.speed / features.SPEED_SCALE * is_alive
    row.health = unit.health / features.HEALTH_SCALE * is_alive
    row.round_count = unit.round_count / features.ROUND_SCALE * is_alive
    row.missile_count = unit.missile_count / features.MUNITION_SCALE * is_alive
    row.bomb_count = unit.bomb_count / features.MUNITION_SCALE * is_alive
    row.decoy_count = unit.decoy_count / features.MUNITION_SCALE * is_alive
    row.reload_timer = unit.reload_timer / features.RELOAD_SCALE * is_alive
    row.threat_time = unit.threat_time / features.THREAT_TIME_SCALE * is_alive
    row.is_objective = unit.is_objective & is_alive
    row.cruise_speed = unit.spec.cruise_speed / features.SPEED_SCALE * is_alive
    row.turn_rate = unit.spec.turn_rate / features.TURN_RATE_SCALE * is_alive


@BlockKernel
def write_entity_features(
    block: Block,
    units: Array,
    team_indices: Array,
    slot_indices: Array,
    agent_count: int,
    output: Array,
    is_present: Array,
) -> None:
    """Fill `output[env, entity, feature]` and `is_present` from `units[block, team, slot]`.

    `team_indices` and `slot_indices` locate each entity. The first `agent_count` are aircraft.
    """
    row = _allocate_features()
    env_slice = get_env_slice(block.index)
    for entity_index, team_index in enumerate(team_indices):
        unit = view_table(units[block.index, team_index])[slot_indices[entity_index]]
        _write_features(row, unit, team_index, entity_index < agent_count)
        store_rows(row, output[env_slice, entity_index])
        store_column(unit.is_alive, is_present[env_slice, entity_index])
