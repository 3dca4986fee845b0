"""The layout of an observation and of a move's features.

Both are sequences of words. A word is WORD_SIZE small counts, which a kernel builds as one packed
integer. A thermometer code of n is n ones followed by zeros.
"""

SEATS = ("landlord", "landlord_down", "landlord_up")
SEAT_COUNT = len(SEATS)
LANDLORD_SEAT, DOWN_SEAT, UP_SEAT = range(SEAT_COUNT)
SUIT_COUNT = 4
MOVE_COUNT = 27_472  # the length of the table in moves.py, which is slow to import
WORD_SIZE = 16

# The observation starts with one word for each recent move, oldest first, so that each round is the
# moves of the observing seat, the next seat and the previous seat. A word has the count of every
# rank, and then 1 for a pass.
HISTORY_ROUND_COUNT = 5
HISTORY_LENGTH = SEAT_COUNT * HISTORY_ROUND_COUNT

# The indices of its other words.
HAND_WORD = HISTORY_LENGTH  # 4 words: the ranks held at least 1, 2, 3 and 4 times
UNSEEN_WORD = HAND_WORD + SUIT_COUNT  # 4 words: the same for the two other hands together
PLAYED_WORD = UNSEEN_WORD + SUIT_COUNT  # 2 words: the counts played by the next and previous seat
BOTTOM_WORD = PLAYED_WORD + 2  # the bottom cards that the landlord must still hold, if shown
KIND_TO_BEAT_WORD = BOTTOM_WORD + 1  # one-hot
RANK_TO_BEAT_WORD = KIND_TO_BEAT_WORD + 1  # a thermometer code
HAND_SIZE_WORD = RANK_TO_BEAT_WORD + 1  # 3 thermometer codes, starting with the observing seat
STATUS_WORD = HAND_SIZE_WORD + SEAT_COUNT
OBS_WORD_COUNT = STATUS_WORD + 1

# Offsets in the status word.
SEAT_OFFSET = 0  # one-hot
HOLDER_OFFSET = 3  # one-hot: who played the move to beat, counted from the observing seat
BOTTOM_SHOWN_OFFSET = 6
BOMB_COUNT_OFFSET = 7  # a thermometer code

# The indices of the words of a move's features. The plan is the best one for the remaining hand.
MOVE_KIND_WORD = 0  # one-hot
MOVE_RANK_WORD = 1  # a thermometer code
MOVE_CARDS_WORD = 2
REMAINING_HAND_WORD = 3  # 4 words, encoded like HAND_WORD
PLAN_SOLOS_WORD = REMAINING_HAND_WORD + SUIT_COUNT  # the ranks that the plan leaves as solos
PLAN_PAIRS_WORD = PLAN_SOLOS_WORD + 1
PLAN_TURNS_WORD = PLAN_PAIRS_WORD + 1  # a thermometer code
PLAN_STRENGTH_WORD = PLAN_TURNS_WORD + 1  # thermometer codes of the weak and the strong turns
THREATS_WORD = PLAN_STRENGTH_WORD + 1  # thermometer codes of the unseen higher ranks and bombs
MOVE_WORD_COUNT = THREATS_WORD + 1

STRONG_TURNS_OFFSET = 8  # in PLAN_STRENGTH_WORD
UNSEEN_BOMBS_OFFSET = 12  # in THREATS_WORD

# Policy files store these names.
_WORD_NAMES = (
    *(f"history.{move_offset}" for move_offset in range(-HISTORY_LENGTH, 0)),
    *(f"hand.{count}" for count in range(1, SUIT_COUNT + 1)),
    *(f"unseen.{count}" for count in range(1, SUIT_COUNT + 1)),
    "played.next",
    "played.previous",
    "bottom",
    "over.kind",
    "over.rank",
    "left.own",
    "left.next",
    "left.previous",
    "facts",
)
FEATURES = tuple(f"{name}.{offset}" for name in _WORD_NAMES for offset in range(WORD_SIZE))


def get_word_slice(first_word: int, word_count: int = 1) -> slice:
    """Return the slice of the features of `word_count` words, from index `first_word`."""
    return slice(first_word * WORD_SIZE, (first_word + word_count) * WORD_SIZE)


_STATUS_START = STATUS_WORD * WORD_SIZE
SEAT_FEATURES = slice(_STATUS_START + SEAT_OFFSET, _STATUS_START + SEAT_OFFSET + SEAT_COUNT)
HOLDER_FEATURES = slice(_STATUS_START + HOLDER_OFFSET, _STATUS_START + HOLDER_OFFSET + SEAT_COUNT)
