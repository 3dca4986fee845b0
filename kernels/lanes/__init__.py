"""A numba DSL that computes on 16 envs at once, so that rules read as if written for one.

`aircraft.speed += aircraft.thrust * TICK` is one vector load, multiply-add and store. A rule that
applies in some envs uses `where`, or writes through `mask_writes`. See docs/architecture.md.
"""

from .llvm import has_avx512
from .processor import get_byte_range, prefetch_range, read_cycle_counter, stream_copy
from .rows import copy_rows, gather_flags, load_rows, store_column, store_flags, store_rows
from .tables import (
    clear_record,
    copy_record,
    create_scratch_allocator,
    mask_writes,
    slice_table,
    view_table,
)
from .values import (
    any_lane,
    gather_values,
    get_float_bits,
    get_lane_indices,
    sqrt,
    to_floats,
    to_ints,
    where,
)

__all__ = [
    "any_lane",
    "clear_record",
    "copy_record",
    "copy_rows",
    "create_scratch_allocator",
    "gather_flags",
    "gather_values",
    "get_byte_range",
    "get_float_bits",
    "get_lane_indices",
    "has_avx512",
    "load_rows",
    "mask_writes",
    "prefetch_range",
    "read_cycle_counter",
    "slice_table",
    "sqrt",
    "store_column",
    "store_flags",
    "store_rows",
    "stream_copy",
    "to_floats",
    "to_ints",
    "view_table",
    "where",
]
