import io
import re

import pytest
from support.commands import run_command

from furball.cli.main import main

EPISODE_COUNT = 2
RESULT_PATTERN = r"You (win|lose) \d+; your total is [+-]\d+"


def play_with_hints(monkeypatch, capsys, seat):
    """Play EPISODE_COUNT episodes, always entering the first hint, and return the output."""
    outputs = []

    def answer_prompt(prompt):
        outputs.append(capsys.readouterr().out)
        if prompt.startswith("Another game"):
            finished_count = len(re.findall(RESULT_PATTERN, "".join(outputs)))
            return "n" if finished_count == EPISODE_COUNT else ""
        hints = re.findall(r"^  (\w+).*: wins \d+%$", outputs[-1], re.MULTILINE)
        if not hints:
            return "hint"
        return hints[0].lower().replace("t", "10")  # an alternative spelling of the same cards

    monkeypatch.setattr("builtins.input", answer_prompt)
    main(["play", "doudizhu", "--seat", seat, "--seed", "1", "--opponent", "random"])
    return "".join(outputs)


@pytest.mark.parametrize("seat", ["landlord", "Landlord Up"])
def test_following_the_hints_beats_random_opponents(monkeypatch, capsys, seat):
    output = play_with_hints(monkeypatch, capsys, seat)

    assert re.findall(RESULT_PATTERN, output) == ["win"] * EPISODE_COUNT


@pytest.mark.parametrize(("seat", "has_partner"), [("landlord", False), ("landlord_up", True)])
def test_only_a_peasant_has_a_partner(monkeypatch, capsys, seat, has_partner):
    output = play_with_hints(monkeypatch, capsys, seat)

    assert ("your partner" in output) == has_partner


@pytest.mark.parametrize(
    ("line", "expected_message"),
    [("", "cannot pass"), ("xyz", "'X' is not a card"), ("3456789TJQKA2BR", "you do not hold")],
)
def test_invalid_move_is_explained_without_being_played(monkeypatch, line, expected_message):
    monkeypatch.setattr("sys.stdin", io.StringIO(f"{line}\n"))

    output = run_command("play doudizhu --seed 0")

    assert expected_message in output
    assert "left]" not in output  # printed after every move


def test_moves_command_lists_every_single_card_for_the_leader(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO("moves\n"))

    output = run_command("play doudizhu --seed 0")

    hand = re.search(r"Your hand: (.*)", output)[1].replace(" ", "")
    listed_moves = re.search(r"Your lead> (.*)", output)[1].split(", ")
    assert set(hand) <= set(listed_moves)
