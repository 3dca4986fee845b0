"""Reads and writes single features of `rows[env, feature]`, in the way that suits the backend.

Vector code collects the features that it writes in scratch cells, and transposes them together.
Scalar code stores each one directly, since neighboring threads write neighboring addresses.
"""

from typing import NamedTuple

from .jit import jit_inline
from .lanes import (
    create_scratch_allocator,
    gather_values,
    get_lane_indices,
    load_rows,
    store_column,
    store_rows,
    to_floats,
)
from .records import VECTOR_WIDTH, Array, Cell, Floats, Table

_allocate_cell = create_scratch_allocator(Cell)


class FeatureWriter(NamedTuple):
    """Takes every feature of `rows` through `write_feature`, followed by `flush_features`."""

    rows: Array  # float32 [env, feature] of one block, with 16 features or more
    cells: Table[Cell]  # one for each feature; scalar code needs none


@jit_inline
def write_feature(writer: FeatureWriter, offset: int, value: Floats) -> int:
    """Write `value` at `offset`, and return the next offset."""
    if VECTOR_WIDTH == 1:
        store_column(to_floats(value), writer.rows[:, offset])
    else:
        writer.cells[offset].value = value
    return offset + 1


@jit_inline
def write_feature_pair(writer: FeatureWriter, offset: int, x: Floats, y: Floats) -> int:
    return write_feature(writer, write_feature(writer, offset, x), y)


@jit_inline
def flush_features(writer: FeatureWriter) -> None:
    if VECTOR_WIDTH > 1:
        store_rows(writer.cells, writer.rows)


@jit_inline
def load_feature(rows: Array, offset: int) -> Floats:
    """Return `rows[env, offset]` of one block. In vector code, `rows` must be contiguous."""
    if VECTOR_WIDTH > 1:
        return gather_values(rows, get_lane_indices() * rows.shape[1] + offset)
    cell = _allocate_cell()
    load_rows(cell, rows[:, offset:])
    return cell.value


@jit_inline
def store_features(values: tuple[Floats, ...], rows: Array) -> None:
    """Fill `rows[env, feature]` of one block, which may be too short for a `FeatureWriter`."""
    for offset, value in enumerate(values):
        store_column(value, rows[:, offset])
