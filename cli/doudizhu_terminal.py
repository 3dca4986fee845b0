"""The text interface of `furball play doudizhu`."""

from collections.abc import Sequence

import numpy as np

from ..core.common.errors import UserError, normalize_name
from ..core.doudizhu import SEATS
from ..core.doudizhu.cards import format_cards, get_move_kind, move_number, move_text, parse_cards
from ..core.doudizhu.env import DoudizhuEnv
from ..core.doudizhu.players import Player
from ..core.doudizhu.turn import Turn
from ..kernels.doudizhu.moves import (
    INITIAL_HAND_SIZES,
    MOVE_CARDS,
    PASS,
    contains_cards,
    count_cards,
)

HELP_TEXT = (
    "Type your cards, such as 33 or 10JQKA; B and R are the black and red jokers.\n"
    "An empty line passes. Commands: hint, moves (lists the legal moves), help and quit."
)
HINT_COUNT = 3
LANDLORD_SEAT = 0


class DoudizhuTerminal:
    """Plays an env of one table, with the moves of `human_seat` read from standard input.

    `policies` has one policy per seat. The policy of `human_seat` computes the hints.
    """

    def __init__(self, env: DoudizhuEnv, human_seat: int, policies: Sequence[Player]) -> None:
        self._env = env
        self._human_seat = human_seat
        self._policies = policies
        self._total_points = 0

    @property
    def _table(self) -> np.void:
        return self._env.tables[0]

    def play_episodes(self) -> None:
        """Play until the user quits or standard input ends."""
        print(HELP_TEXT)
        turn = self._env.reset()
        try:
            while True:
                turn = self._play_episode(turn)
                if normalize_name(input("Another game? [Y/n] ")) in ("n", "no", "q", "quit"):
                    return
        except EOFError:
            print()

    def _play_episode(self, turn: Turn) -> Turn:
        """Play from `turn` to the end of its episode, and return the next episode's first turn."""
        introduction = f"\nYou are {SEATS[self._human_seat]}."
        if self._table["is_bottom_shown"]:
            bottom_cards = _format_cards_by_rank(self._table["bottom"])
            introduction += f" The landlord's extra cards are {bottom_cards}."
        print(introduction)
        while True:
            seat = int(turn.seat[0])
            if seat == self._human_seat:
                move = self._read_move(turn)
            else:
                move = int(self._policies[seat].play(turn)[0])
            played_count = count_cards(int(self._table["played"][seat] + MOVE_CARDS[move]))
            remaining_count = INITIAL_HAND_SIZES[seat] - played_count
            print(f"  {self._get_seat_label(seat)}: {_format_move(move)}  [{remaining_count} left]")
            turn = self._env.step([move])
            if turn.first[0]:
                self._record_result(int(turn.points[0, self._human_seat]))
                return turn

    def _get_seat_label(self, seat: int) -> str:
        if seat == self._human_seat:
            return "You"
        if LANDLORD_SEAT not in (seat, self._human_seat):
            return f"{SEATS[seat]} (your partner)"
        return SEATS[seat]

    def _record_result(self, points: int) -> None:
        self._total_points += points
        for seat, hand in enumerate(self._env.final_tables[0]["hands"]):
            if hand:
                print(f"  {self._get_seat_label(seat)} still held {_format_cards_by_rank(hand)}")
        outcome = "win" if points > 0 else "lose"
        print(f"You {outcome} {abs(points)}; your total is {self._total_points:+}.")

    def _read_move(self, turn: Turn) -> int:
        """Prompt until the user enters a legal move. Raise EOFError if the user quits."""
        legal_moves = turn.legal[0, : turn.counts[0]].tolist()
        if legal_moves == [PASS]:
            prompt = "You can only pass"
        elif self._table["shape"] == PASS:
            prompt = "Your lead"
        else:
            prompt = f"Beat {self._format_move_to_beat()}, or pass"
        print(f"Your hand: {_format_cards_by_rank(self._table['hands'][self._human_seat])}")
        while True:
            line = input(f"{prompt}> ")
            match normalize_name(line):
                case "quit" | "exit":  # not "q", which is a queen
                    raise EOFError
                case "help":
                    print(HELP_TEXT)
                case "hint" | "h" | "?":
                    self._print_hints(turn)
                case "moves" | "m":
                    print(", ".join(move_text(move) or "pass" for move in legal_moves))
                case normalized_line:
                    try:
                        return self._parse_move("" if normalized_line == "p" else line, legal_moves)
                    except UserError as error:
                        print(error)

    def _format_move_to_beat(self) -> str:
        recent_moves = self._table["recent_moves"]  # a ring buffer of cards, indexed by step
        step = self._table["step"]
        previous_cards = recent_moves[(step - 1) % len(recent_moves)]
        cards_before_pass = recent_moves[(step - 2) % len(recent_moves)]
        return format_cards(previous_cards or cards_before_pass)

    def _parse_move(self, text: str, legal_moves: list[int]) -> int:
        cards = parse_cards(text)
        if not contains_cards(int(self._table["hands"][self._human_seat]), cards):
            raise UserError(f"you do not hold {format_cards(cards)}")
        move = move_number(text)
        if move in legal_moves:
            return move
        if not cards:
            raise UserError("you lead, so you cannot pass")
        raise UserError(f"{format_cards(cards)} does not beat {self._format_move_to_beat()}")

    def _print_hints(self, turn: Turn) -> None:
        policy = self._policies[self._human_seat]
        for move, value in policy.ranked(turn)[:HINT_COUNT]:
            print(f"  {_format_move(move)}{_format_move_value(value, policy.objective)}")


def _format_cards_by_rank(cards: int) -> str:
    """Return the cards with a space between ranks, as in "33 4 KKK"."""
    letters = format_cards(cards)
    return " ".join(letter * letters.count(letter) for letter in dict.fromkeys(letters))


def _format_move(move: int) -> str:
    return "pass" if move == PASS else f"{move_text(move)} ({get_move_kind(move)})"


def _format_move_value(value: float, objective: str) -> str:
    if objective == "wp":  # the value is the expected outcome, from -1 to 1
        return f": wins {(1 + value) / 2:.0%}"
    if objective == "adp":
        return f": {value:+.2f} stakes"
    return ""  # a scripted policy's values only rank the moves
