"""The code generators of `rows.py` for 16 lanes: transposes in vector registers."""

from typing import Any

from numba.core import cgutils

from ..records import LANES
from . import llvm
from .values import INTS

_NARROW_TILE_SIZE = 4  # without AVX-512, shuffles are cheap only within four floats


def _get_row_addresses(builder: Any, array: Any) -> list[Any]:
    """Return each lane's row. Surplus lanes alias the last row, so store in reverse lane order."""
    last_index = builder.sub(builder.extract_value(array.shape, 0), llvm.LONG(1))
    stride = builder.extract_value(array.strides, 0)
    addresses = []
    for lane_index in map(llvm.LONG, range(LANES)):
        row_index = llvm.call_function(builder, "llvm.smin.i64", llvm.LONG, lane_index, last_index)
        addresses.append(llvm.offset_address(builder, array.data, builder.mul(row_index, stride)))
    return addresses


def _transpose_squares(builder: Any, vectors: list[Any]) -> list[Any]:
    """Transpose each square submatrix of `vectors`, by interleaving its halves log2(size) times."""
    size = len(vectors)
    half_size = size // 2
    permutations = [
        llvm.make_int_vector(
            square_start + half_start + index // 2 + index % 2 * LANES
            for square_start in range(0, LANES, size)
            for index in range(size)
        )
        for half_start in (0, half_size)
    ]
    for _ in range(half_size.bit_length()):
        vectors = [
            builder.shuffle_vector(vectors[index], vectors[index + half_size], permutation)
            for index in range(half_size)
            for permutation in permutations
        ]
    return vectors


def _concatenate_vectors(builder: Any, vectors: list[Any]) -> Any:
    while len(vectors) > 1:
        identity = llvm.make_int_vector(range(2 * vectors[0].type.count))
        pairs = zip(vectors[::2], vectors[1::2], strict=True)
        vectors = [builder.shuffle_vector(low, high, identity) for low, high in pairs]
    return vectors[0]


def _transpose_tile(builder: Any, sources: list[Any], targets: list[Any]) -> None:
    """Transpose 16 by 16 words. With narrow registers, the loads do a part of the permutation."""
    size = LANES if llvm.has_avx512() else _NARROW_TILE_SIZE
    piece_type = llvm.make_vector_type(llvm.FLOAT, size)
    for start in reversed(range(0, LANES, size)):
        offset = llvm.WORD_SIZE * start
        pieces = [
            llvm.load_value(builder, llvm.offset_address(builder, source, offset), piece_type)
            for source in sources
        ]
        vectors = [_concatenate_vectors(builder, pieces[index::size]) for index in range(size)]
        vectors = _transpose_squares(builder, vectors)
        for index in reversed(range(size)):
            llvm.store_value(builder, targets[start + index], vectors[index])


def copy_fields(
    builder: Any, record_address: Any, field_size: int, field_count: Any, rows: Any, is_store: bool
) -> None:
    row_addresses = _get_row_addresses(builder, rows)
    tile_count = builder.udiv(builder.add(field_count, llvm.LONG(LANES - 1)), llvm.LONG(LANES))
    last_start = builder.sub(field_count, llvm.LONG(LANES))
    with cgutils.for_range(builder, tile_count) as loop:
        # The last tile overlaps the previous one, so that it stays within the row.
        start = builder.mul(loop.index, llvm.LONG(LANES))
        start = llvm.call_function(builder, "llvm.smin.i64", llvm.LONG, start, last_start)
        tile_offset = builder.mul(start, llvm.LONG(field_size))
        tile_address = llvm.offset_address(builder, record_address, tile_offset)
        by_field = [
            llvm.offset_address(builder, tile_address, field_size * index) for index in range(LANES)
        ]
        row_offset = builder.mul(start, llvm.LONG(llvm.WORD_SIZE))
        by_env = [llvm.offset_address(builder, row, row_offset) for row in row_addresses]
        if is_store:
            _transpose_tile(builder, sources=by_field, targets=by_env)
        else:
            _transpose_tile(builder, sources=by_env, targets=by_field)


def store_column(builder: Any, vector: Any, column: Any, is_contiguous: bool) -> None:
    is_full = builder.icmp_signed(">=", column.nitems, llvm.LONG(LANES))
    with builder.if_else(builder.and_(is_full, llvm.BIT(is_contiguous))) as (at_once, by_lane):
        with at_once:
            llvm.store_value(builder, column.data, vector)
        with by_lane:
            addresses = _get_row_addresses(builder, column)
            for lane_index in reversed(range(LANES)):
                element = builder.extract_element(vector, llvm.INT(lane_index))
                llvm.store_value(builder, addresses[lane_index], element)


def store_flags(builder: Any, bits: Any, rows: Any, count: int) -> None:
    addresses = _get_row_addresses(builder, rows)
    row_type = llvm.make_vector_type(llvm.BYTE, count)
    all_bytes = builder.bitcast(bits, llvm.make_vector_type(llvm.BYTE, llvm.FIELD_SIZE))
    for lane_index in reversed(range(LANES)):
        first_byte = llvm.WORD_SIZE * lane_index
        byte_indices = llvm.make_int_vector(first_byte + bit // 8 for bit in range(count))
        flags = builder.shuffle_vector(all_bytes, all_bytes, byte_indices)
        flags = builder.and_(flags, row_type([1 << bit % 8 for bit in range(count)]))
        flags = builder.icmp_unsigned("!=", flags, row_type(None))
        llvm.store_value(builder, addresses[lane_index], builder.zext(flags, row_type))


def gather_flags(builder: Any, rows: Any, column_indices: Any) -> Any:
    flags = INTS.vector_type(None)
    for lane_index, row in enumerate(_get_row_addresses(builder, rows)):
        position = llvm.INT(lane_index)
        offset = builder.zext(builder.extract_element(column_indices, position), llvm.LONG)
        flag = llvm.load_value(builder, llvm.offset_address(builder, row, offset), llvm.BYTE)
        flags = builder.insert_element(flags, builder.zext(flag, llvm.INT), position)
    return builder.icmp_unsigned("!=", flags, flags.type(None))


def copy_rows(builder: Any, target: Any, source: Any, condition: Any) -> None:
    row_size = builder.extract_value(target.strides, 0)
    flags = builder.zext(condition, INTS.vector_type)
    with llvm.emit_rolled_loop(builder, builder.extract_value(target.shape, 0)) as row_index:
        is_selected = builder.trunc(builder.extract_element(flags, row_index), llvm.BIT)
        with builder.if_then(is_selected):
            offset = builder.mul(row_index, row_size)
            target_row = llvm.offset_address(builder, target.data, offset)
            source_row = llvm.offset_address(builder, source.data, offset)
            cgutils.raw_memcpy(builder, target_row, source_row, row_size, 1)
