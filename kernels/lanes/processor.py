"""Processor intrinsics other than arithmetic: the cycle counter and cache control."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from numba.core import cgutils, types

from ..records import ALIGNMENT
from . import llvm
from .llvm import define_intrinsic
from .values import FLOATS

_PREFETCH_FLAGS = (0, 2, 1)  # of llvm.prefetch: for reading, into the L2 cache, as data


@define_intrinsic
def read_cycle_counter(typingctx: Any) -> Any:
    def emit_code(context: Any, builder: Any, *_: Any) -> Any:
        return llvm.call_function(builder, "llvm.readcyclecounter", llvm.LONG)

    return types.int64(), emit_code


@contextmanager
def _emit_cache_line_loop(
    builder: Any, size: Any, part_index: Any, part_count: Any
) -> Iterator[Any]:
    """Yield the offset of each cache line in part `part_index` of `part_count` of `size` bytes."""
    line_size = llvm.LONG(ALIGNMENT)
    line_count = builder.udiv(size, line_size)
    start, stop = (
        builder.mul(builder.udiv(builder.mul(line_count, boundary), part_count), line_size)
        for boundary in (part_index, builder.add(part_index, llvm.LONG(1)))
    )
    with cgutils.for_range_slice(builder, start, stop, line_size) as (offset, _):
        yield offset


@define_intrinsic
def get_byte_range(typingctx: Any, array: Any) -> Any:
    """Return the address of a contiguous array, and its size in bytes."""

    def emit_code(context: Any, builder: Any, _: Any, args: Any) -> Any:
        struct = context.make_array(array)(context, builder, args[0])
        address = builder.ptrtoint(struct.data, llvm.LONG)
        return cgutils.pack_array(builder, [address, builder.mul(struct.nitems, struct.itemsize)])

    return types.UniTuple(types.intp, 2)(array), emit_code


@define_intrinsic
def prefetch_range(
    typingctx: Any, address: Any, size: Any, part_index: Any, part_count: Any
) -> Any:
    """Prefetch part `part_index` of `part_count` of a byte range."""

    def emit_code(context: Any, builder: Any, _: Any, args: Any) -> None:
        if llvm.IS_SCALAR:
            return
        with _emit_cache_line_loop(builder, *args[1:]) as offset:
            line_address = builder.inttoptr(builder.add(args[0], offset), llvm.ADDRESS)
            flags = map(llvm.INT, _PREFETCH_FLAGS)
            llvm.call_function(builder, "llvm.prefetch.p0", llvm.VOID, line_address, *flags)

    return types.void(types.intp, types.intp, types.intp, types.intp), emit_code


@define_intrinsic
def stream_copy(typingctx: Any, target: Any, source: Any, part_index: Any, part_count: Any) -> Any:
    """Copy a part of `source` with non-temporal stores. `target` must be whole cache lines."""
    if target != source or target.layout != "C":
        return None

    def emit_code(context: Any, builder: Any, _: Any, args: Any) -> None:
        target_struct = context.make_array(target)(context, builder, args[0])
        source_struct = context.make_array(source)(context, builder, args[1])
        size = builder.mul(target_struct.nitems, target_struct.itemsize)
        with _emit_cache_line_loop(builder, size, *args[2:]) as offset:
            source_address = llvm.offset_address(builder, source_struct.data, offset)
            target_address = llvm.offset_address(builder, target_struct.data, offset)
            line = llvm.load_value(builder, source_address, FLOATS.vector_type)
            pointer = builder.bitcast(target_address, line.type.as_pointer())
            store = builder.store(line, pointer, ALIGNMENT)
            store.set_metadata("nontemporal", builder.module.add_metadata([llvm.INT(1)]))

    return types.void(target, source, types.intp, types.intp), emit_code
