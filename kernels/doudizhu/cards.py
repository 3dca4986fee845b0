"""Arithmetic on packed cards and rank sets, for kernels. `moves.py` defines the packing."""

from typing import Any

from numba.cpython.unsafe import numbers

from ..jit import jit_inline
from ..records import Array
from . import moves
from .features import WORD_SIZE
from .moves import (
    ALL_RANKS,
    GUARD_BITS,
    GUARD_SHIFT,
    RANK_BITS,
    RANK_COUNT,
    RANK_MASK,
    SHAPE_LENGTHS,
    SHAPE_START_RANKS,
    SHAPE_WIDTHS,
)

contains_cards = jit_inline(moves.contains_cards)
count_cards = jit_inline(moves.count_cards)
get_min_rank = jit_inline(moves.get_min_rank)
_count_trailing_zeros: Any = numbers.trailing_zeros

_FULL_THERMOMETER = 0x1111_1111_1111_1111


@jit_inline
def find_ranks_with_count(cards: int, min_count: int) -> int:
    """Return the set of ranks of which `cards` has at least `min_count`."""
    carry_to_guard = ((1 << GUARD_SHIFT) - min_count) * ALL_RANKS
    return (cards + carry_to_guard) >> GUARD_SHIFT & ALL_RANKS


@jit_inline
def count_ranks(ranks: int) -> int:
    """Return the size of a rank set. The product accumulates it in the top rank's bits."""
    return ranks * ALL_RANKS >> RANK_BITS * (RANK_COUNT - 1) & RANK_MASK


@jit_inline
def find_lowest_rank(ranks: int) -> int:
    return _count_trailing_zeros(ranks) >> 2  # divides by RANK_BITS


@jit_inline
def get_ranks_from(min_rank: int) -> int:
    """Return the set of `min_rank` and all higher ranks."""
    return ALL_RANKS >> RANK_BITS * min_rank << RANK_BITS * min_rank


@jit_inline
def find_start_ranks(shape: int, cards: int) -> int:
    """Return the set of start ranks at which `cards` contains the body of `shape`."""
    wide_ranks = find_ranks_with_count(cards, SHAPE_WIDTHS[shape])
    start_ranks = SHAPE_START_RANKS[shape]
    for offset in range(SHAPE_LENGTHS[shape]):
        start_ranks &= wide_ranks >> RANK_BITS * offset
        if not start_ranks:
            break
    return start_ranks


@jit_inline
def subtract_saturating(cards: int, removed_cards: int) -> int:
    """Return each rank's count in `cards` minus that in `removed_cards`, or 0 if negative."""
    difference = (cards | GUARD_BITS) - removed_cards
    nonnegative_ranks = difference >> GUARD_SHIFT & ALL_RANKS
    return difference & (RANK_MASK >> 1) * nonnegative_ranks


@jit_inline
def encode_one_hot(index: int) -> int:
    return 1 << RANK_BITS * index


@jit_inline
def encode_thermometer(count: int) -> int:
    """Return a packed word whose first `count` features are 1, up to WORD_SIZE."""
    if count > 0:
        return _FULL_THERMOMETER >> RANK_BITS * (WORD_SIZE - min(count, WORD_SIZE))
    return 0


@jit_inline
def unpack_words(word_bytes: Array, feature_pairs: Array) -> None:
    """Expand each 4-bit count to a byte.

    `word_bytes` is the packed words viewed as uint8, and `feature_pairs` is the uint8 output viewed
    as uint16.
    """
    for byte_index in range(len(feature_pairs)):
        packed_pair = word_bytes[byte_index]
        feature_pairs[byte_index] = packed_pair & RANK_MASK | packed_pair >> RANK_BITS << 8
