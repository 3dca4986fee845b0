"""Converts packed cards and move numbers to and from text."""

import re
from functools import cache
from numbers import Integral

from ...kernels.doudizhu.features import MOVE_COUNT
from ...kernels.doudizhu.moves import (
    DECK,
    KINDS,
    MOVE_CARDS,
    MOVE_SHAPES,
    RANK_BITS,
    RANK_MASK,
    SHAPE_KINDS,
)
from ..common.errors import UserError, normalize_name

RANK_LETTERS = "3456789TJQKA2BR"
# normalize_name turns spaces into underscores. U+FEFF is the byte order mark of piped text.
_IGNORED_CHARACTERS = re.compile("[_,\ufeff]")


def get_rank_count(cards: int, rank: int) -> int:
    return int(cards) >> RANK_BITS * rank & RANK_MASK


def format_cards(cards: int) -> str:
    return "".join(letter * get_rank_count(cards, rank) for rank, letter in enumerate(RANK_LETTERS))


def parse_cards(text: str) -> int:
    """Return the packed cards of `text`, where "pass" is no cards.

    Order, letter case, spaces and commas are ignored, and `10` is read as `T`.
    """
    if not isinstance(text, str):
        raise UserError(f'cards must be text, such as "33", not {text!r}')
    letters = _IGNORED_CHARACTERS.sub("", normalize_name(text)).upper().replace("10", "T")
    if letters == "PASS":
        return 0
    for letter in letters:
        if letter not in RANK_LETTERS:
            raise UserError(
                f"{letter!r} is not a card; use {RANK_LETTERS}, where B and R are the jokers"
            )
    cards = 0
    for rank, letter in enumerate(RANK_LETTERS):
        card_count = letters.count(letter)
        max_count = get_rank_count(DECK, rank)
        if card_count > max_count:
            raise UserError(f"a deck has {max_count} of {letter}, not {card_count}")
        cards += card_count << RANK_BITS * rank
    return cards


def move_text(move: int) -> str:
    """Return the cards of a move number as text; a pass is ""."""
    _check_move_number(move)
    return format_cards(MOVE_CARDS[move])


def move_number(text: str) -> int:
    """Return the number of the move that plays the cards in `text`; a pass is 0."""
    cards = parse_cards(text)
    move = find_move(cards)
    if move is None:
        raise UserError(f"{format_cards(cards)} is not a move")
    return move


def get_move_kind(move: int) -> str:
    """Return the name of the kind of a move number, such as "pair" or "straight"."""
    _check_move_number(move)
    return KINDS[SHAPE_KINDS[MOVE_SHAPES[move]]]


def find_move(cards: int) -> int | None:
    """Return the number of the move that plays these packed cards, if there is one."""
    return _index_moves_by_cards().get(cards)


@cache
def _index_moves_by_cards() -> dict[int, int]:
    return {cards: move for move, cards in enumerate(MOVE_CARDS.tolist())}


def _check_move_number(move: int) -> None:
    if not (isinstance(move, Integral) and 0 <= move < MOVE_COUNT):
        raise UserError(f"move must be an integer from 0 to {MOVE_COUNT - 1}, not {move}")
