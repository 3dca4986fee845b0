"""The state of a table, and the rules for dealing, playing a move and listing legal moves."""

from typing import Any

import numpy as np

from ..jit import jit_function, jit_inline
from ..records import Array
from .cards import contains_cards, find_lowest_rank, find_start_ranks, get_min_rank, get_ranks_from
from .features import SEAT_COUNT, SUIT_COUNT
from .moves import (
    BLACK_JOKER_RANK,
    BOMB,
    FIRST_MOVES,
    MOVE_CARDS,
    PASS,
    RANK_BITS,
    ROCKET,
)

MAX_LEGAL_MOVES = 519  # the hand 3456789TJJJQQQKKKAAA has this many when it leads
RECENT_MOVE_COUNT = 16
DECK_SIZE = 54
DEALT_CARD_COUNT = 17  # for each seat, before the landlord takes the bottom cards

TABLE_DTYPE = np.dtype(
    [
        ("hands", "i8", SEAT_COUNT),
        ("played", "i8", SEAT_COUNT),
        ("bottom", "i8"),
        ("recent_moves", "i8", RECENT_MOVE_COUNT),  # a ring buffer of packed cards, indexed by step
        ("step", "i4"),  # the number of moves so far; it is the turn of seat `step % SEAT_COUNT`
        ("episode", "i4"),
        ("shape", "i1"),  # of the move to beat; PASS for the seat that leads
        ("rank", "i1"),  # of the move to beat
        ("holder_seat", "i1"),  # the seat that played the move to beat
        ("bomb_count", "i1"),
        ("is_bottom_shown", "?"),
    ],
    align=True,
)
Table = Any  # one record of TABLE_DTYPE

# Cards 0 to 51 have rank `card // SUIT_COUNT`, and the two jokers rank `card - _JOKER_OFFSET`.
_JOKER_OFFSET = SUIT_COUNT * BLACK_JOKER_RANK - BLACK_JOKER_RANK


@jit_inline
def _hash_splitmix64(value: Any) -> Any:
    bits = np.uint64(value) + np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ bits >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return bits ^ bits >> np.uint64(31)


@jit_function
def deal_cards(table: Table, env_key: Any, show_bottom_probability: float) -> None:
    """Start the table's next episode.

    Each card goes to a uniformly random free slot. The slots are DEALT_CARD_COUNT for each seat, in
    order, and then the bottom cards. The loop has no branches.
    """
    table.episode += 1
    episode_key = _hash_splitmix64(env_key + np.uint64(table.episode))
    landlord_hand = 0
    down_hand = 0
    up_hand = 0
    bottom = 0
    landlord_end = DEALT_CARD_COUNT
    down_end = 2 * DEALT_CARD_COUNT
    up_end = 3 * DEALT_CARD_COUNT
    for card_index in range(DECK_SIZE):
        random_bits = _hash_splitmix64(episode_key + np.uint64(card_index)) >> np.uint64(32)
        slot_index = np.int64(random_bits) * (DECK_SIZE - card_index) >> 32
        card = 1 << RANK_BITS * max(card_index // SUIT_COUNT, card_index - _JOKER_OFFSET)
        is_before_landlord_end = int(slot_index < landlord_end)
        is_before_down_end = int(slot_index < down_end)
        is_before_up_end = int(slot_index < up_end)
        landlord_hand += is_before_landlord_end * card
        down_hand += (is_before_down_end - is_before_landlord_end) * card
        up_hand += (is_before_up_end - is_before_down_end) * card
        bottom += (1 - is_before_up_end) * card
        landlord_end -= is_before_landlord_end
        down_end -= is_before_down_end
        up_end -= is_before_up_end
    table.hands[0] = landlord_hand + bottom
    table.hands[1] = down_hand
    table.hands[2] = up_hand
    for seat in range(SEAT_COUNT):
        table.played[seat] = 0
    table.bottom = bottom
    table.step = 0
    table.shape = PASS
    table.rank = 0
    table.holder_seat = 0
    table.bomb_count = 0
    uniform_sample = (episode_key >> np.uint64(11)) * 2.0**-53  # the top 53 bits, in [0, 1)
    table.is_bottom_shown = uniform_sample < show_bottom_probability


@jit_inline
def play_move(table: Table, cards: int, shape: int, rank: int) -> None:
    """Play `cards` for the seat to move, without checking that the move is legal."""
    seat = table.step % SEAT_COUNT
    table.hands[seat] -= cards
    table.played[seat] += cards
    table.recent_moves[table.step % RECENT_MOVE_COUNT] = cards
    table.step += 1
    table.bomb_count += shape >= BOMB
    if shape != PASS:
        table.shape = shape
        table.rank = rank
        table.holder_seat = seat
    elif table.holder_seat == table.step % SEAT_COUNT:  # after two passes, the holder leads
        table.shape = PASS
        table.rank = 0


@jit_inline
def _append_legal_moves(
    table: Table, hand: int, shape: int, legal_moves: Array, move_count: int
) -> int:
    """Write the legal moves of `shape` from index `move_count`, and return the new count."""
    min_rank = get_min_rank(shape, table.shape, table.rank)
    ranks = find_start_ranks(shape, hand) & get_ranks_from(min_rank)
    while ranks:
        rank = find_lowest_rank(ranks)
        ranks &= ranks - 1
        for move in range(FIRST_MOVES[shape, rank], FIRST_MOVES[shape, rank + 1]):
            if contains_cards(hand, MOVE_CARDS[move]) and move_count < MAX_LEGAL_MOVES:
                legal_moves[move_count] = move
                move_count += 1
    return move_count


@jit_function
def write_legal_moves(table: Table, legal_moves: Array, previous_count: int) -> int:
    """Write the legal moves of the seat to move, and return their count.

    The rest of the `previous_count` old entries become -1: they would reveal another seat's hand.
    """
    hand = table.hands[table.step % SEAT_COUNT]
    move_count = 0
    shape = int(PASS)
    while shape <= ROCKET:
        move_count = _append_legal_moves(table, hand, shape, legal_moves, move_count)
        # A seat that follows can only pass, match the shape, or play a bomb or the rocket.
        next_following_shape = table.shape if shape < table.shape else BOMB
        shape = shape + 1 if table.shape == PASS else max(shape + 1, next_following_shape)
    for stale_index in range(move_count, previous_count):
        legal_moves[stale_index] = -1
    return move_count
