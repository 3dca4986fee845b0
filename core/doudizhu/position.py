"""Builds a `Turn` from what one player knows, after checking it against the rules."""

from collections.abc import Iterator, Sequence

from ...kernels.doudizhu.features import LANDLORD_SEAT, SEAT_COUNT, SEATS
from ...kernels.doudizhu.moves import (
    ALL_RANKS,
    BOTTOM_SIZE,
    DECK,
    INITIAL_HAND_SIZES,
    MOVE_RANKS,
    MOVE_SHAPES,
    PASS,
    RANK_COUNT,
    SHAPES,
    contains_cards,
    count_cards,
    get_min_rank,
)
from ..common.errors import UserError, match_choice
from .cards import RANK_LETTERS, find_move, format_cards, get_rank_count, parse_cards
from .env import DoudizhuEnv, PlayedMove
from .turn import Turn

MAX_HISTORY_LENGTH = 162  # each of the 54 cards played alone, and followed by two passes
_NO_MOVE_TO_BEAT = PlayedMove(cards=0, shape=PASS, rank=0)


def position(seat: str, hand: str, history: Sequence[str], bottom: str | None = None) -> Turn:
    """Return the turn of `seat`, who holds `hand` after `history`.

    `history` is every move since the landlord's first, and `bottom` the landlord's three extra
    cards, if they are known. An impossible position raises a UserError that names the cause.
    """
    seat_index = SEATS.index(match_choice(seat, SEATS, "seat"))
    if isinstance(history, str) or len(history) > MAX_HISTORY_LENGTH:
        raise UserError(f"history must be a list of at most {MAX_HISTORY_LENGTH} moves")
    hand_cards = _parse_argument(hand, "hand")
    moves = _parse_history(history)
    seat_to_move = len(moves) % SEAT_COUNT
    if seat_to_move != seat_index:
        raise UserError(
            f"after {len(moves)} moves it is {SEATS[seat_to_move]}'s turn, "
            f"not {SEATS[seat_index]}'s"
        )
    played_by_seat = [0] * SEAT_COUNT
    for step, move in enumerate(moves):
        played_by_seat[step % SEAT_COUNT] += move.cards
    _check_within_deck(hand_cards + sum(played_by_seat), "the hand and the history")
    _check_hand_size(seat_index, hand_cards, played_by_seat[seat_index])
    bottom_cards = _parse_argument(bottom or "", "bottom")
    if bottom_cards:
        _check_bottom(bottom_cards, seat_index, hand_cards, played_by_seat)

    env = DoudizhuEnv(num_envs=1, seed=0, threads=1)
    initial_hand = hand_cards + played_by_seat[seat_index]
    return env.replay_history(seat_index, initial_hand, bottom_cards, moves)


def _parse_argument(text: str, argument_name: str) -> int:
    try:
        return parse_cards(text)
    except UserError as error:
        raise UserError(f"{argument_name}: {error}") from None


def _parse_history(history: Sequence[str]) -> list[PlayedMove]:
    moves = []
    played_cards = 0
    played_counts = [0] * SEAT_COUNT
    move_to_beat = _NO_MOVE_TO_BEAT
    pass_count = 0
    for step, text in enumerate(history):
        argument_name = f"history[{step}]"
        seat = step % SEAT_COUNT
        cards = _parse_argument(text, argument_name)
        move = _classify_move(cards, move_to_beat, seat, argument_name)
        played_cards += cards
        _check_within_deck(played_cards, f"the moves up to {argument_name}")
        played_counts[seat] += count_cards(cards)
        _check_has_cards_left(seat, played_counts[seat], argument_name)
        moves.append(move)

        pass_count = 0 if cards else pass_count + 1
        if cards:
            move_to_beat = move
        elif pass_count == SEAT_COUNT - 1:
            move_to_beat = _NO_MOVE_TO_BEAT
    return moves


def _classify_move(
    cards: int, move_to_beat: PlayedMove, seat: int, argument_name: str
) -> PlayedMove:
    """Return the first interpretation of `cards` that is legal after `move_to_beat`."""
    is_move = False
    for move in _iterate_interpretations(cards):
        is_move = True
        if move.rank >= get_min_rank(move.shape, move_to_beat.shape, move_to_beat.rank):
            return move
    if not is_move:
        cause = f"{format_cards(cards)} is not a move"
    elif cards:
        cause = f"{format_cards(cards)} does not beat {format_cards(move_to_beat.cards)}"
    else:
        cause = f"{SEATS[seat]} leads, so cannot pass"
    raise UserError(f"{argument_name}: {cause}")


def _iterate_interpretations(cards: int) -> Iterator[PlayedMove]:
    """Yield each shape and rank that `cards` can have, starting with that of the move table.

    Other programs allow any kickers, so their moves are accepted too.
    """
    move = find_move(cards)
    if move is not None:
        yield PlayedMove(cards=cards, shape=int(MOVE_SHAPES[move]), rank=int(MOVE_RANKS[move]))
    for shape_index in reversed(range(len(SHAPES))):
        shape = SHAPES[shape_index]
        if not shape.kicker_count or shape.card_count != count_cards(cards):
            continue
        for rank in reversed(shape.start_ranks):
            body = shape.pack_body(rank)
            if not contains_cards(cards, body):
                continue
            has_unpaired_kicker = (cards - body) & ALL_RANKS
            if shape.kicker_width == 1 or not has_unpaired_kicker:
                yield PlayedMove(cards=cards, shape=shape_index, rank=rank)


def _check_within_deck(cards: int, description: str) -> None:
    for rank, letter in enumerate(RANK_LETTERS):
        card_count = get_rank_count(cards, rank)
        max_count = get_rank_count(DECK, rank)
        if card_count > max_count:
            raise UserError(
                f"{description} have {card_count} of {letter}, and a deck has {max_count}"
            )


def _check_has_cards_left(seat: int, played_count: int, argument_name: str) -> None:
    if played_count < INITIAL_HAND_SIZES[seat]:
        return
    is_hand_empty = played_count == INITIAL_HAND_SIZES[seat]
    cause = "the game is over" if is_hand_empty else "that is more than were dealt"
    raise UserError(f"{argument_name}: {SEATS[seat]} has played {played_count} cards; {cause}")


def _check_hand_size(seat: int, hand: int, played_cards: int) -> None:
    played_count = count_cards(played_cards)
    expected_size = INITIAL_HAND_SIZES[seat] - played_count
    if count_cards(hand) != expected_size:
        raise UserError(
            f"{SEATS[seat]} was dealt {INITIAL_HAND_SIZES[seat]} cards and has played "
            f"{played_count}, so holds {expected_size}; the hand has {count_cards(hand)}"
        )


def _check_bottom(bottom: int, seat: int, hand: int, played_by_seat: Sequence[int]) -> None:
    if count_cards(bottom) != BOTTOM_SIZE:
        raise UserError(f"bottom is the landlord's three extra cards, not {count_cards(bottom)}")
    landlord_played, down_played, up_played = played_by_seat
    if seat == LANDLORD_SEAT:
        possible_landlord_cards = hand + landlord_played
    else:
        possible_landlord_cards = DECK - hand - down_played - up_played
    unplayed_count = sum(
        max(get_rank_count(bottom, rank) - get_rank_count(landlord_played, rank), 0)
        for rank in range(RANK_COUNT)
    )
    landlord_hand_size = INITIAL_HAND_SIZES[LANDLORD_SEAT] - count_cards(landlord_played)
    if not contains_cards(possible_landlord_cards, bottom) or unplayed_count > landlord_hand_size:
        raise UserError(f"bottom: the landlord cannot have been given {format_cards(bottom)}")
