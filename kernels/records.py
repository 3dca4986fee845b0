"""Declares state as annotated classes, and converts those to numpy record dtypes.

A *lane* dtype holds each field for the `LANES` envs of a block, which fills one cache line.
A *scalar* dtype holds each field once. This module needs only numpy.
"""

import math
from collections.abc import Iterator
from functools import cache
from typing import Annotated, Any, Generic, TypeAlias, TypeVar, get_args, get_type_hints

import numpy as np

LANES = 16  # envs in a block
ALIGNMENT = 64  # bytes in a cache line
# Lanes in a value. The process that compiles for a GPU sets it to 1 before it imports `lanes`.
VECTOR_WIDTH = LANES

# One value for each lane. Numba checks their use when it compiles a kernel.
Floats: TypeAlias = Annotated[Any, "f4"]
Ints: TypeAlias = Annotated[Any, "i4"]
Bools: TypeAlias = Annotated[Any, "u4"]
Array: TypeAlias = Any

Row = TypeVar("Row")


class Table(Generic[Row]):
    """A sequence of records inside a kernel. As a field, it is `Annotated[Table[Row], length]`.

    `table[3]` is the same row in every lane. `table[indices]`, with `Ints`, selects a row per
    lane; a lane whose index is out of range reads zeros and ignores writes.
    """

    def __getitem__(self, index: Any) -> Row: ...
    def __iter__(self) -> Iterator[Row]: ...
    def __len__(self) -> int: ...


class Cell:
    """One feature, in a scratch table from which observations are stored."""

    value: Floats


def count_blocks(env_count: int) -> int:
    return -(-env_count // LANES)


@cache  # numba's dispatch compares equal dtypes field by field, unless they are one object
def make_lane_dtype(record: type) -> np.dtype:
    return _make_record_dtype(record, field_shape=(LANES,))


@cache
def make_scalar_dtype(record: type) -> np.dtype:
    return _make_record_dtype(record, field_shape=())


def _make_record_dtype(record: type, field_shape: tuple[int, ...]) -> np.dtype:
    def make_field_dtype(hint: Any) -> Any:
        match get_args(hint):
            case (_, str(scalar_type)):
                return (scalar_type, field_shape)
            case (table_type, int(length)):
                return (_make_record_dtype(get_args(table_type)[0], field_shape), (length,))
            case _:
                return _make_record_dtype(hint, field_shape)

    hints = get_type_hints(record, include_extras=True)
    return np.dtype([(name, make_field_dtype(hint)) for name, hint in hints.items()])


def allocate_aligned(shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    """Return zeros that start on a cache line, so that no field spans two."""
    byte_count = math.prod(shape) * np.dtype(dtype).itemsize
    buffer = np.zeros(byte_count + ALIGNMENT, np.uint8)
    return np.ndarray(shape, dtype, buffer, offset=-buffer.ctypes.data % ALIGNMENT)


def iterate_fields(records: np.ndarray, prefix: str) -> Iterator[tuple[str, np.ndarray]]:
    """Yield the dotted name and a view of every field of `records`, at any depth."""
    if records.dtype.names is None:
        yield prefix, records
    for name in records.dtype.names or ():
        yield from iterate_fields(records[name], f"{prefix}.{name}")
