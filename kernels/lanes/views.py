"""Numba types for tables of records, and for views whose fields read and write as lanes."""

import operator
from collections.abc import Callable
from typing import Any

from numba.core import cgutils, imputils, types
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    infer_getattr,
    lower_builtin,
    lower_getattr_generic,
    lower_setattr_generic,
    models,
    register_model,
    type_callable,
)

from . import llvm
from .values import BOOLS, FLOATS, INTS, emit_range_check

# The members of a view's and of a table's LLVM struct. Both start with the address.
ADDRESS_MEMBER = 0
MASK_MEMBER = 1
LENGTH_MEMBER = 1

_FIELD_TYPES = {types.float32: FLOATS, types.int32: INTS, types.uint32: BOOLS}


class ViewType(types.Type):
    """A record, with a mask of the lanes that writes affect.

    With a nonzero `stride`, each lane indexes its own row of a table of rows `stride` bytes apart.
    """

    def __init__(self, record: Any, stride: int = 0) -> None:
        label = _format_record(record)
        super().__init__(f"IndexedView{label}{stride}" if stride else f"View{label}")
        self.record = record
        self.stride = stride

    @property
    def key(self) -> Any:
        return self.record, self.stride


class TableType(types.IterableType):
    def __init__(self, record: Any) -> None:
        super().__init__(f"Table{_format_record(record)}")
        self.record = record

    @property
    def key(self) -> Any:
        return self.record

    @property
    def iterator_type(self) -> Any:
        return _TableIteratorType(self)


class _TableIteratorType(types.SimpleIteratorType):
    def __init__(self, table_type: TableType) -> None:
        super().__init__(f"iter({table_type})", ViewType(table_type.record))
        self.table_type = table_type


def _format_record(record: Any) -> str:
    return f"[{','.join(list(record.fields)[:3])};{record.size}]"


def _register_struct(numba_class: Any, get_members: Callable[[Any], dict[str, Any]]) -> None:
    @register_model(numba_class)
    def create_model(manager: Any, numba_type: Any) -> Any:
        return models.StructModel(manager, numba_type, list(get_members(numba_type).items()))


_register_struct(
    ViewType,
    lambda _: {"address": types.voidptr, "mask": BOOLS, "indices": INTS, "row_count": types.intp},
)
_register_struct(TableType, lambda _: {"address": types.voidptr, "length": types.intp})
_register_struct(
    _TableIteratorType,
    lambda iterator: {"table": iterator.table_type, "index": types.EphemeralPointer(types.intp)},
)


def make_view(builder: Any, address: Any) -> Any:
    members = [address, BOOLS.vector_type(1), INTS.vector_type(None), llvm.LONG(1)]
    return cgutils.make_anonymous_struct(builder, members)


def make_table(builder: Any, address: Any, length: Any) -> Any:
    return cgutils.make_anonymous_struct(builder, [address, length])


def get_row_address(builder: Any, record: Any, table: Any, row_index: Any) -> Any:
    offset = builder.mul(row_index, llvm.LONG(record.size))
    return llvm.offset_address(builder, builder.extract_value(table, ADDRESS_MEMBER), offset)


def has_lanes(record: Any) -> bool:
    """Return whether `record` comes from `make_lane_dtype`, and not from `make_scalar_dtype`."""
    field_type = record.typeof(next(iter(record.fields)))
    if isinstance(field_type, types.Record):
        return has_lanes(field_type)
    if isinstance(field_type, types.NestedArray) and isinstance(field_type.dtype, types.Record):
        return has_lanes(field_type.dtype)
    return isinstance(field_type, types.NestedArray)


def get_field_size(record: Any) -> int:
    return llvm.FIELD_SIZE if has_lanes(record) else llvm.WORD_SIZE


def _get_field_type(view_type: ViewType, name: str) -> Any:
    field_type = view_type.record.typeof(name)
    if isinstance(field_type, types.Record):
        return ViewType(field_type, view_type.stride)
    element_type = getattr(field_type, "dtype", field_type)
    if isinstance(element_type, types.Record):
        return None if view_type.stride else TableType(element_type)
    return _FIELD_TYPES[element_type]


@infer_getattr
class _FieldTemplate(AttributeTemplate):
    key = ViewType

    def generic_resolve(self, view_type: ViewType, name: str) -> Any:
        return _get_field_type(view_type, name) if name in view_type.record.fields else None


def _visit_rows(
    builder: Any, view_type: ViewType, view: Any, name: str, visit_row: Callable[[Any, Any], None]
) -> None:
    """Call `visit_row` with the address of field `name` in each row, and the lanes that index it.

    For tables this short, a masked operation per row is faster than a gather or scatter.
    """
    address, mask, indices, row_count = cgutils.unpack_tuple(builder, view, 4)
    address = llvm.offset_address(builder, address, view_type.record.offset(name))
    if not view_type.stride:
        visit_row(address, mask)
        return
    if llvm.IS_SCALAR:
        row_index = builder.sext(llvm.extract_scalar(builder, indices), llvm.LONG)
        offset = builder.mul(row_index, llvm.LONG(view_type.stride))
        visit_row(llvm.offset_address(builder, address, offset), mask)
        return
    with llvm.emit_rolled_loop(builder, row_count) as row_index:
        row_indices = llvm.broadcast_scalar(builder, builder.trunc(row_index, llvm.INT))
        is_selected = builder.icmp_signed("==", indices, row_indices)
        offset = builder.mul(row_index, llvm.LONG(view_type.stride))
        visit_row(llvm.offset_address(builder, address, offset), builder.and_(mask, is_selected))


def _load_indexed_lanes(
    builder: Any, view_type: ViewType, view: Any, name: str, vector_type: Any
) -> Any:
    result = cgutils.alloca_once_value(builder, vector_type(None))

    def merge_row(address: Any, mask: Any) -> None:
        llvm.store_masked(builder, result, mask, llvm.load_value(builder, address, vector_type))

    _visit_rows(builder, view_type, view, name, merge_row)
    return builder.load(result)


@lower_getattr_generic(ViewType)
def read_field(context: Any, builder: Any, view_type: ViewType, view: Any, name: str) -> Any:
    record = view_type.record
    record_address, mask, indices, _ = cgutils.unpack_tuple(builder, view, 4)
    address = llvm.offset_address(builder, record_address, record.offset(name))
    field_type = _get_field_type(view_type, name)
    if isinstance(field_type, ViewType):
        return builder.insert_value(view, address, ADDRESS_MEMBER)
    if isinstance(field_type, TableType):
        return make_table(builder, address, llvm.LONG(record.typeof(name).shape[0]))
    vector_type = (INTS if field_type == BOOLS else field_type).vector_type
    if view_type.stride and has_lanes(record) and not llvm.IS_SCALAR:
        vector = _load_indexed_lanes(builder, view_type, view, name, vector_type)
    elif view_type.stride:
        word_indices = builder.mul(indices, INTS.vector_type(view_type.stride // llvm.WORD_SIZE))
        vector = llvm.gather_words(builder, address, word_indices, mask, vector_type)
    elif has_lanes(record):
        vector = llvm.load_value(builder, address, vector_type)
    else:
        scalar = llvm.load_value(builder, address, vector_type.element)
        vector = llvm.broadcast_scalar(builder, scalar)
    return builder.icmp_signed("!=", vector, vector_type(None)) if field_type == BOOLS else vector


def write_field(builder: Any, view_type: ViewType, view: Any, name: str, vector: Any) -> None:
    if not has_lanes(view_type.record) and not llvm.IS_SCALAR:  # whose scratch has no lanes
        raise TypeError(f"the field {name} is shared by all lanes, so a kernel cannot write it")
    if vector.type == BOOLS.vector_type:
        vector = builder.zext(vector, INTS.vector_type)

    def store_row(address: Any, mask: Any) -> None:
        llvm.store_masked(builder, address, mask, vector)

    _visit_rows(builder, view_type, view, name, store_row)


@lower_setattr_generic(ViewType)
def _lower_setattr(context: Any, builder: Any, signature: Any, args: Any, name: str) -> None:
    write_field(builder, signature.args[0], args[0], name, args[1])


@type_callable(operator.getitem)
def _create_getitem_typer(context: Any) -> Any:
    def infer_type(table: Any, index: Any) -> Any:
        if isinstance(table, TableType) and index == INTS:
            return ViewType(table.record, table.record.size)
        if isinstance(table, TableType) and isinstance(index, types.Integer):
            return ViewType(table.record)(table, types.intp)

    return infer_type


@lower_builtin(operator.getitem, TableType, types.Integer)
def _lower_scalar_getitem(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    table, row_index = args
    if context.enable_boundscheck:
        length = builder.extract_value(table, LENGTH_MEMBER)
        cgutils.do_boundscheck(context, builder, row_index, length)
    return make_view(builder, get_row_address(builder, signature.args[0].record, table, row_index))


@lower_builtin(operator.getitem, TableType, INTS)
def _lower_lanes_getitem(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    table, indices = args
    address, length = cgutils.unpack_tuple(builder, table, 2)
    members = [address, emit_range_check(builder, indices, length), indices, length]
    return cgutils.make_anonymous_struct(builder, members)


@type_callable(len)
def _create_len_typer(context: Any) -> Any:
    return lambda table: types.intp if isinstance(table, TableType) else None


@lower_builtin(len, TableType)
def _lower_len(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return builder.extract_value(args[0], LENGTH_MEMBER)


@lower_builtin("getiter", TableType)
def _lower_getiter(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    index_pointer = cgutils.alloca_once_value(builder, llvm.LONG(0))
    return cgutils.make_anonymous_struct(builder, [args[0], index_pointer])


@lower_builtin("iternext", _TableIteratorType)
@imputils.iternext_impl(imputils.RefType.UNTRACKED)
def _lower_iternext(context: Any, builder: Any, signature: Any, args: Any, result: Any) -> None:
    table, index_pointer = cgutils.unpack_tuple(builder, args[0], 2)
    record = signature.args[0].table_type.record
    index = builder.load(index_pointer)
    result.set_valid(builder.icmp_signed("<", index, builder.extract_value(table, LENGTH_MEMBER)))
    result.yield_(make_view(builder, get_row_address(builder, record, table, index)))
    builder.store(builder.add(index, llvm.LONG(1)), index_pointer)
