"""The table of all 27,472 moves, sorted by shape and then by rank. It imports only numpy.

Packed cards are an integer with `RANK_BITS` bits for each rank's count, the 3s lowest. A rank set
is packed in the same way, as one card of each rank in the set.
"""

from collections.abc import Iterator, Sequence
from itertools import combinations, combinations_with_replacement
from typing import Any, NamedTuple

import numpy as np

from ..records import Array

RANK_COUNT = 15
RANK_BITS = 4
RANK_MASK = (1 << RANK_BITS) - 1
TWO_RANK = 12
BLACK_JOKER_RANK = 13
BOTTOM_SIZE = 3
INITIAL_HAND_SIZES: tuple[int, ...] = (20, 17, 17)

ALL_RANKS = int("1" * RANK_COUNT, 16)
DECK = 0x114_4444_4444_4444
JOKERS = 0x11 << RANK_BITS * BLACK_JOKER_RANK
# No count exceeds 4, so the top bit of each rank is free to catch a borrow or a carry.
GUARD_SHIFT = RANK_BITS - 1
GUARD_BITS = ALL_RANKS << GUARD_SHIFT


class Shape(NamedTuple):
    """A kind of move at one length.

    Its body is `length` consecutive ranks with `width` cards of each. It also carries
    `kicker_count` kickers, which are solos or pairs as `kicker_width` is 1 or 2.
    """

    kind_index: int
    width: int
    length: int
    kicker_count: int
    kicker_width: int

    @property
    def card_count(self) -> int:
        return self.width * self.length + self.kicker_count * self.kicker_width

    @property
    def start_ranks(self) -> range:
        """The ranks at which the body can start. A chain ends below the 2s."""
        if KINDS[self.kind_index] == "rocket":
            return range(BLACK_JOKER_RANK, BLACK_JOKER_RANK + 1)
        if self.length > 1:
            return range(TWO_RANK + 1 - self.length)
        if self.width == 0:  # the pass
            return range(1)
        if self.width == 1:
            return range(RANK_COUNT)
        return range(BLACK_JOKER_RANK)

    def pack_body(self, start_rank: int) -> int:
        return self.width * int("1" * self.length, 16) << RANK_BITS * start_rank


class _KindSpec(NamedTuple):
    width: int
    lengths: Sequence[int] = (1,)
    kickers_per_rank: int = 0
    kicker_width: int = 0


_KIND_SPECS = {
    "pass": _KindSpec(width=0),
    "solo": _KindSpec(width=1),
    "pair": _KindSpec(width=2),
    "trio": _KindSpec(width=3),
    "trio with a solo": _KindSpec(width=3, kickers_per_rank=1, kicker_width=1),
    "trio with a pair": _KindSpec(width=3, kickers_per_rank=1, kicker_width=2),
    "straight": _KindSpec(width=1, lengths=range(5, 13)),
    "chain of pairs": _KindSpec(width=2, lengths=range(3, 11)),
    "plane": _KindSpec(width=3, lengths=range(2, 7)),
    "plane with solos": _KindSpec(width=3, lengths=range(2, 6), kickers_per_rank=1, kicker_width=1),
    "plane with pairs": _KindSpec(width=3, lengths=range(2, 5), kickers_per_rank=1, kicker_width=2),
    "four with two solos": _KindSpec(width=4, kickers_per_rank=2, kicker_width=1),
    "four with two pairs": _KindSpec(width=4, kickers_per_rank=2, kicker_width=2),
    "bomb": _KindSpec(width=4),
    "rocket": _KindSpec(width=1, lengths=(2,)),
}
KINDS = tuple(_KIND_SPECS)
SHAPES = tuple(
    Shape(
        kind_index=kind_index,
        width=spec.width,
        length=length,
        kicker_count=spec.kickers_per_rank * length,
        kicker_width=spec.kicker_width,
    )
    for kind_index, spec in enumerate(_KIND_SPECS.values())
    for length in spec.lengths
)

# Indices into SHAPES. The pass is also move number 0.
PASS = 0
SOLO = 1
BOMB = len(SHAPES) - 2
ROCKET = len(SHAPES) - 1


def get_min_rank(shape: int, shape_to_beat: int, rank_to_beat: int) -> int:
    """Return the lowest rank at which `shape` is legal, or RANK_COUNT if it is legal at none.

    `shape_to_beat` is PASS for the seat that leads.
    """
    if shape == PASS:
        return RANK_COUNT if shape_to_beat == PASS else 0
    if shape == shape_to_beat:
        return rank_to_beat + 1
    if shape_to_beat == PASS or shape >= max(BOMB, shape_to_beat):
        return 0
    return RANK_COUNT


def contains_cards(hand: int, cards: int) -> bool:
    """Return whether `hand` has all of `cards`. A rank with too few borrows its guard bit."""
    return ((hand | GUARD_BITS) - cards) & GUARD_BITS == GUARD_BITS


def count_cards(cards: Any) -> Any:
    """Return the number of cards in a packed integer, or in each element of an array.

    The counts are added as bytes, because their sum may not fit in RANK_BITS bits.
    """
    byte_counts = (cards + (cards >> RANK_BITS)) & 0x0F0F_0F0F_0F0F_0F0F
    return byte_counts % 255


def _pack_rank_set(ranks: Sequence[int]) -> int:
    return sum(1 << RANK_BITS * rank for rank in ranks)


def _iterate_kickers(shape: Shape, start_rank: int) -> Iterator[int]:
    """Yield each legal set of kickers, packed.

    Kickers never hold a bomb, the rocket, or a trio that would lengthen a plane.
    """
    body_ranks = range(start_rank, start_rank + shape.length)
    single_cards = [1 << RANK_BITS * rank for rank in range(RANK_COUNT) if rank not in body_ranks]
    adjacent_ranks = [rank for rank in (start_rank - 1, body_ranks.stop) if 0 <= rank < TWO_RANK]
    allowed_cards = 3 * (ALL_RANKS - JOKERS) + JOKERS - _pack_rank_set(adjacent_ranks)
    combine = combinations if shape.kicker_width == 2 else combinations_with_replacement
    for combination in combine(single_cards, shape.kicker_count):
        kickers = sum(combination) * shape.kicker_width
        if contains_cards(allowed_cards, kickers) and kickers & JOKERS != JOKERS:
            yield kickers


def _build_move_table() -> tuple[Array, Array, Array]:
    """Return the packed cards, the shape and the start rank of every move."""
    cards = []
    shapes = []
    ranks = []
    for shape_index, shape in enumerate(SHAPES):
        for start_rank in shape.start_ranks:
            body = shape.pack_body(start_rank)
            for kickers in _iterate_kickers(shape, start_rank):
                cards.append(body + kickers)
                shapes.append(shape_index)
                ranks.append(start_rank)
    return np.array(cards, np.int64), np.array(shapes, np.int8), np.array(ranks, np.int8)


# Indexed by move number.
MOVE_CARDS, MOVE_SHAPES, MOVE_RANKS = _build_move_table()

# Indexed by shape, for kernels, which cannot read SHAPES.
SHAPE_KINDS: Array = np.array([shape.kind_index for shape in SHAPES])
SHAPE_WIDTHS = np.array([shape.width for shape in SHAPES])
SHAPE_LENGTHS = np.array([shape.length for shape in SHAPES])
SHAPE_START_RANKS = np.array([_pack_rank_set(shape.start_ranks) for shape in SHAPES])


def _find_first_moves() -> np.ndarray:
    column_count = RANK_COUNT + 1
    sort_keys = column_count * MOVE_SHAPES.astype(int) + MOVE_RANKS
    first_moves = np.searchsorted(sort_keys, np.arange(len(SHAPES) * column_count))
    return first_moves.reshape(len(SHAPES), column_count)


# The moves of a shape and rank are range(FIRST_MOVES[shape, rank], FIRST_MOVES[shape, rank + 1]).
FIRST_MOVES = _find_first_moves()
