"""The functions that kernels call on tables and on whole records."""

from collections.abc import Callable
from typing import Any

from numba.core import cgutils, types
from numba.np.numpy_support import from_dtype

from ..records import ALIGNMENT, make_lane_dtype, make_scalar_dtype
from . import llvm
from .llvm import define_intrinsic
from .values import BOOLS, INTS
from .views import (
    ADDRESS_MEMBER,
    LENGTH_MEMBER,
    MASK_MEMBER,
    TableType,
    ViewType,
    get_field_size,
    get_row_address,
    has_lanes,
    make_table,
    make_view,
    read_field,
    write_field,
)


@define_intrinsic
def view_table(typingctx: Any, records: Any) -> Any:
    """Return all the records of a contiguous array as one table."""
    if records.layout != "C":
        return None

    def emit_code(context: Any, builder: Any, _: Any, args: Any) -> Any:
        struct = context.make_array(records)(context, builder, args[0])
        address = builder.bitcast(struct.data, llvm.ADDRESS)
        if llvm.IS_SCALAR and has_lanes(records.dtype):
            lane_index = builder.zext(llvm.get_lane_index(builder), llvm.LONG)
            lane_offset = builder.mul(lane_index, llvm.LONG(llvm.WORD_SIZE))
            address = llvm.offset_address(builder, address, lane_offset)
        return make_table(builder, address, struct.nitems)

    return TableType(records.dtype)(records), emit_code


@define_intrinsic
def slice_table(typingctx: Any, table: Any, start: Any, length: Any) -> Any:
    """Return `length` rows of `table`, from row `start`."""

    def emit_code(context: Any, builder: Any, _: Any, args: Any) -> Any:
        if context.enable_boundscheck:
            limit = builder.add(builder.extract_value(args[0], LENGTH_MEMBER), llvm.LONG(1))
            cgutils.do_boundscheck(context, builder, builder.add(args[1], args[2]), limit)
        address = get_row_address(builder, table.record, args[0], args[1])
        return make_table(builder, address, args[2])

    return table(table, types.intp, types.intp), emit_code


@define_intrinsic
def mask_writes(typingctx: Any, view: Any, condition: Any) -> Any:
    """Return the same record, with writes affecting only the lanes where `condition` holds.

    A table inside the record is not masked: apply `mask_writes` to its rows.
    """

    def emit_code(context: Any, builder: Any, _: Any, args: Any) -> Any:
        mask = builder.and_(builder.extract_value(args[0], MASK_MEMBER), args[1])
        return builder.insert_value(args[0], mask, MASK_MEMBER)

    return view(view, BOOLS), emit_code


def _fill_record(builder: Any, record: Any, view: Any, get_vector: Callable[[Any], Any]) -> None:
    """Set each field of a view without per-lane indices to `get_vector(byte_offset)`."""
    address = builder.extract_value(view, ADDRESS_MEMBER)
    mask = builder.extract_value(view, MASK_MEMBER)
    field_size = get_field_size(record)
    with cgutils.for_range(builder, llvm.LONG(record.size // field_size)) as loop:
        offset = builder.mul(loop.index, llvm.LONG(field_size))
        field_address = llvm.offset_address(builder, address, offset)
        llvm.store_masked(builder, field_address, mask, get_vector(offset))


@define_intrinsic
def clear_record(typingctx: Any, view: Any) -> Any:
    """Set every field to zero."""
    if view.stride:
        return None

    def emit_code(context: Any, builder: Any, _: Any, args: Any) -> None:
        _fill_record(builder, view.record, args[0], lambda offset: INTS.vector_type(None))

    return types.void(view), emit_code


@define_intrinsic
def copy_record(typingctx: Any, target: Any, source: Any) -> Any:
    """Copy every field between two records of one class."""
    if target.stride:
        return None

    def emit_code(context: Any, builder: Any, _: Any, args: Any) -> None:
        target_view, source_view = args

        def load_source_field(offset: Any) -> Any:
            address = builder.extract_value(source_view, ADDRESS_MEMBER)
            field_address = llvm.offset_address(builder, address, offset)
            return llvm.load_value(builder, field_address, INTS.vector_type)

        if source == target:
            _fill_record(builder, target.record, target_view, load_source_field)
            return
        for name in target.record.fields:
            vector = read_field(context, builder, source, source_view, name)
            write_field(builder, target, target_view, name, vector)

    return types.void(target, source), emit_code


def create_scratch_allocator(record: type, is_zeroed: bool = True) -> Callable[[], Any]:
    """Return a function for kernels that allocates a `record` in its caller's stack frame."""
    make_dtype = make_scalar_dtype if llvm.IS_SCALAR else make_lane_dtype
    view_type = ViewType(from_dtype(make_dtype(record)))

    def emit_code(context: Any, builder: Any, *_: Any) -> Any:
        with builder.goto_entry_block():
            address = builder.alloca(llvm.BYTE, view_type.record.size)
            address.align = ALIGNMENT
        if is_zeroed:
            cgutils.memset(builder, address, llvm.LONG(view_type.record.size), 0)
        return make_view(builder, address)

    def allocate_scratch(typingctx: Any) -> Any:
        return view_type(), emit_code

    return define_intrinsic(allocate_scratch)
