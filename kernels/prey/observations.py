"""A predator's observation: its position, the prey within its view, and the time."""

from ..backend import Block, BlockKernel
from ..blocks import get_env_slice
from ..episodes import ObservationRows, create_writer
from ..feature_rows import (
    FeatureWriter,
    flush_features,
    store_features,
    write_feature,
    write_feature_pair,
)
from ..jit import jit_function, jit_inline
from ..lanes import store_column, to_floats, to_ints, view_table, where
from ..records import Array, Ints, Table
from .rules import split_entities
from .state import TIME_LIMIT, VIEW_RADIUS, VIEW_SIZE, GridEntity, Rules

STATE_FEATURE_COUNT = 2


@jit_inline
def _write_view(
    writer: FeatureWriter, offset: int, predator: GridEntity, all_prey: Table[GridEntity]
) -> int:
    """Write whether each cell around `predator` holds a prey, and return the next offset."""
    occupied_bits = to_ints(0)
    for prey in all_prey:
        row_offset = prey.row - predator.row
        column_offset = prey.column - predator.column
        is_visible = prey.is_alive & (max(abs(row_offset), abs(column_offset)) <= VIEW_RADIUS)
        view_index = to_ints((row_offset + VIEW_RADIUS) * VIEW_SIZE + column_offset + VIEW_RADIUS)
        occupied_bits |= to_ints(is_visible) << where(is_visible, view_index, 0)
    for view_index in range(VIEW_SIZE * VIEW_SIZE):
        offset = write_feature(writer, offset, to_floats((occupied_bits >> view_index) & 1))
    return offset


@jit_function
def write_observations(
    entities: Table[GridEntity], rules: Rules, step_count: Ints, rows: ObservationRows
) -> None:
    """Write all predators into one row, or for joined observations into each predator's row."""
    predators, all_prey = split_entities(entities, rules)
    max_coordinate = rules.grid_size - 1
    for row_index in range(rows.obs.shape[1]):
        writer = create_writer(rows, row_index)
        offset = 0
        for predator in predators:
            offset = write_feature_pair(
                writer, offset, predator.row / max_coordinate, predator.column / max_coordinate
            )
            offset = _write_view(writer, offset, predator, all_prey)
            offset = write_feature(writer, offset, step_count / TIME_LIMIT)
        flush_features(writer)


@BlockKernel
def write_entity_features(
    block: Block,
    entities: Array,
    episodes: Array,
    grid_size: int,
    output: Array,
    is_present: Array,
    time_fraction: Array,
) -> None:
    """Fill `output[env, entity, feature]` with the row and the column, scaled to [-1, 1]."""
    env_slice = get_env_slice(block.index)
    half_size = grid_size / 2
    for entity_index, entity in enumerate(view_table(entities[block.index])):
        position = (entity.row / half_size - 1, entity.column / half_size - 1)
        store_features(position, output[env_slice, entity_index])
        store_column(entity.is_alive, is_present[env_slice, entity_index])
    step_count = view_table(episodes)[block.index].step_count
    store_column(step_count / TIME_LIMIT, time_fraction[env_slice, 0])
