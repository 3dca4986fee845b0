"""Moves values between lanes and ordinary arrays, which have a row for each env of a block.

An array has from 1 to `LANES` rows. In vector code, its last axis must be contiguous.
"""

from collections.abc import Callable
from typing import Any

from numba.core import types

from . import llvm, scalar_rows, vector_rows
from .llvm import define_intrinsic
from .values import BOOLS, INTS, LanesType
from .views import ADDRESS_MEMBER, TableType, get_field_size

_generator = scalar_rows if llvm.IS_SCALAR else vector_rows


def _create_field_copy_emitter(view: Any, rows: Any, is_store: bool) -> Callable[..., None]:
    def emit_code(context: Any, builder: Any, _: Any, args: Any) -> None:
        record_address = builder.extract_value(args[0], ADDRESS_MEMBER)
        array = context.make_array(rows)(context, builder, args[1])
        field_size = get_field_size(view.record)
        if isinstance(view, TableType):
            field_count = builder.extract_value(array.shape, 1)
        else:
            field_count = llvm.LONG(view.record.size // field_size)
        _generator.copy_fields(builder, record_address, field_size, field_count, array, is_store)

    return emit_code


@define_intrinsic
def store_rows(typingctx: Any, view: Any, rows: Any) -> Any:
    """Write a record, or the start of a table, into `rows[env, field]` of 16 fields or more."""
    return types.void(view, rows), _create_field_copy_emitter(view, rows, is_store=True)


@define_intrinsic
def load_rows(typingctx: Any, view: Any, rows: Any) -> Any:
    """Fill a record of 16 fields or more from `rows[env, field]`."""
    return types.void(view, rows), _create_field_copy_emitter(view, rows, is_store=False)


@define_intrinsic
def store_column(typingctx: Any, value: LanesType, column: Any) -> Any:
    """Write each lane of `value` into `column[env]`."""
    if value.scalar_type != column.dtype:
        return None

    def emit_code(context: Any, builder: Any, _: Any, args: Any) -> None:
        array = context.make_array(column)(context, builder, args[1])
        vector = args[0]
        if value == BOOLS:
            vector = builder.zext(vector, llvm.make_vector_type(llvm.BYTE))
        _generator.store_column(builder, vector, array, is_contiguous=column.layout == "C")

    return types.void(value, column), emit_code


@define_intrinsic
def store_flags(typingctx: Any, bits: Any, rows: Any, count: Any) -> Any:
    """Unpack the low `count` bits of each lane into the booleans `rows[env, bit]`."""
    if not isinstance(count, types.IntegerLiteral):
        return None

    def emit_code(context: Any, builder: Any, _: Any, args: Any) -> None:
        array = context.make_array(rows)(context, builder, args[1])
        _generator.store_flags(builder, args[0], array, count.literal_value)

    return types.void(INTS, rows, count), emit_code


@define_intrinsic
def gather_flags(typingctx: Any, rows: Any, column_indices: Any) -> Any:
    """Return each lane's boolean `rows[env, column_index]`. The indices must be in range."""

    def emit_code(context: Any, builder: Any, _: Any, args: Any) -> Any:
        array = context.make_array(rows)(context, builder, args[0])
        return _generator.gather_flags(builder, array, args[1])

    return BOOLS(rows, INTS), emit_code


@define_intrinsic
def copy_rows(typingctx: Any, target: Any, source: Any, condition: Any) -> Any:
    """Copy between two float32 arrays `[env, ...]` the rows where `condition` holds."""
    has_supported_layout = target.layout == "C" or llvm.IS_SCALAR
    if target != source or target.dtype != types.float32 or not has_supported_layout:
        return None

    def emit_code(context: Any, builder: Any, _: Any, args: Any) -> None:
        target_array = context.make_array(target)(context, builder, args[0])
        source_array = context.make_array(source)(context, builder, args[1])
        _generator.copy_rows(builder, target_array, source_array, args[2])

    return types.void(target, source, BOOLS), emit_code
