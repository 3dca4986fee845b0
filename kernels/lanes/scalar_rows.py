"""The code generators of `rows.py` for one lane: each thread accesses its own strided row."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from numba.core import cgutils

from . import llvm
from .values import BOOLS


def _get_element_address(builder: Any, array: Any, address: Any, axis: int, index: Any) -> Any:
    """Return `address`, which is inside `array`, advanced by `index` elements along `axis`."""
    offset = builder.mul(index, builder.extract_value(array.strides, axis))
    return llvm.offset_address(builder, address, offset)


@contextmanager
def _emit_if_row_exists(builder: Any, array: Any) -> Iterator[Any]:
    """Yield the address of this thread's row. The surplus lanes of the last block have none."""
    lane_index = builder.zext(llvm.get_lane_index(builder), llvm.LONG)
    has_row = builder.icmp_signed("<", lane_index, builder.extract_value(array.shape, 0))
    with builder.if_then(has_row, likely=True):
        yield _get_element_address(builder, array, array.data, 0, lane_index)


def copy_fields(
    builder: Any, record_address: Any, field_size: int, field_count: Any, rows: Any, is_store: bool
) -> None:
    def copy_field(row: Any, field_index: Any) -> None:
        field_offset = builder.mul(field_index, llvm.LONG(field_size))
        field = llvm.offset_address(builder, record_address, field_offset)
        element = _get_element_address(builder, rows, row, 1, field_index)
        source, target = (field, element) if is_store else (element, field)
        llvm.store_value(builder, target, llvm.load_value(builder, source, llvm.FLOAT))

    with _emit_if_row_exists(builder, rows) as row:
        if hasattr(field_count, "constant"):  # unrolled, so that a record can stay in registers
            for field_index in range(field_count.constant):
                copy_field(row, llvm.LONG(field_index))
        else:
            with cgutils.for_range(builder, field_count) as loop:
                copy_field(row, loop.index)


def store_column(builder: Any, vector: Any, column: Any, is_contiguous: bool) -> None:
    with _emit_if_row_exists(builder, column) as address:
        llvm.store_value(builder, address, llvm.extract_scalar(builder, vector))


def store_flags(builder: Any, bits: Any, rows: Any, count: int) -> None:
    word = llvm.extract_scalar(builder, bits)
    with _emit_if_row_exists(builder, rows) as row:
        for bit_index in range(count):
            bit = builder.and_(builder.lshr(word, llvm.INT(bit_index)), llvm.INT(1))
            address = _get_element_address(builder, rows, row, 1, llvm.LONG(bit_index))
            llvm.store_value(builder, address, builder.trunc(bit, llvm.BYTE))


def gather_flags(builder: Any, rows: Any, column_indices: Any) -> Any:
    result = cgutils.alloca_once_value(builder, BOOLS.vector_type(None))
    column_index = builder.zext(llvm.extract_scalar(builder, column_indices), llvm.LONG)
    with _emit_if_row_exists(builder, rows) as row:
        address = _get_element_address(builder, rows, row, 1, column_index)
        flag = llvm.load_value(builder, address, llvm.make_vector_type(llvm.BYTE))
        builder.store(builder.icmp_unsigned("!=", flag, flag.type(None)), result)
    return builder.load(result)


def copy_rows(builder: Any, target: Any, source: Any, condition: Any) -> None:
    row_shape = cgutils.unpack_tuple(builder, target.shape)[1:]
    with (
        builder.if_then(llvm.extract_scalar(builder, condition)),
        _emit_if_row_exists(builder, target) as target_address,
        _emit_if_row_exists(builder, source) as source_address,
        cgutils.loop_nest(builder, row_shape, llvm.LONG) as indices,
    ):
        for axis, index in enumerate(indices, start=1):
            target_address = _get_element_address(builder, target, target_address, axis, index)
            source_address = _get_element_address(builder, source, source_address, axis, index)
        value = llvm.load_value(builder, source_address, llvm.FLOAT)
        llvm.store_value(builder, target_address, value)
