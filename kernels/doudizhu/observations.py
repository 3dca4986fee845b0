"""Encodes what one seat knows, in the layout of `features.py`."""

import numpy as np

from ..jit import jit_function
from ..records import Array
from . import features
from .cards import (
    count_cards,
    encode_one_hot,
    encode_thermometer,
    find_ranks_with_count,
    subtract_saturating,
    unpack_words,
)
from .features import SEAT_COUNT, SUIT_COUNT
from .moves import (
    DECK,
    INITIAL_HAND_SIZES,
    PASS,
    RANK_BITS,
    RANK_COUNT,
    SHAPE_KINDS,
)
from .rules import RECENT_MOVE_COUNT, Table

_PASS_MARKER = 1 << RANK_BITS * RANK_COUNT  # the last feature of a history word
_MAX_ENCODED_BOMBS = features.WORD_SIZE - features.BOMB_COUNT_OFFSET


@jit_function
def write_observation(table: Table, seat: int, words: Array, obs_pairs: Array) -> None:
    """Write the observation of `seat`. It reads no other seat's hand.

    `words` is int64 scratch space, and `obs_pairs` is the uint8 observation viewed as uint16.
    """
    for history_index in range(features.HISTORY_LENGTH):
        step = table.step - features.HISTORY_LENGTH + history_index
        cards = table.recent_moves[step % RECENT_MOVE_COUNT]
        move_word = cards if cards else _PASS_MARKER
        words[history_index] = 0 if step < 0 else move_word

    played = table.played
    hand = table.hands[seat]
    unseen = DECK - hand - played[0] - played[1] - played[2]
    for word_offset in range(SUIT_COUNT):
        words[features.HAND_WORD + word_offset] = find_ranks_with_count(hand, word_offset + 1)
        words[features.UNSEEN_WORD + word_offset] = find_ranks_with_count(unseen, word_offset + 1)

    for seat_offset in range(SEAT_COUNT):
        other_seat = (seat + seat_offset) % SEAT_COUNT
        hand_size = INITIAL_HAND_SIZES[other_seat] - count_cards(played[other_seat])
        words[features.HAND_SIZE_WORD + seat_offset] = encode_thermometer(hand_size)
        if seat_offset:
            words[features.PLAYED_WORD + seat_offset - 1] = played[other_seat]

    unplayed_bottom = subtract_saturating(table.bottom, played[0])
    words[features.BOTTOM_WORD] = unplayed_bottom if table.is_bottom_shown else 0
    words[features.KIND_TO_BEAT_WORD] = encode_one_hot(SHAPE_KINDS[table.shape])
    words[features.RANK_TO_BEAT_WORD] = encode_thermometer(table.rank + (table.shape != PASS))

    bomb_code = encode_thermometer(min(table.bomb_count, _MAX_ENCODED_BOMBS))
    words[features.STATUS_WORD] = (
        encode_one_hot(features.SEAT_OFFSET + seat)
        | encode_one_hot(features.HOLDER_OFFSET + (table.holder_seat - seat) % SEAT_COUNT)
        | table.is_bottom_shown << RANK_BITS * features.BOTTOM_SHOWN_OFFSET
        | bomb_code << RANK_BITS * features.BOMB_COUNT_OFFSET
    )
    unpack_words(words.view(np.uint8), obs_pairs)
