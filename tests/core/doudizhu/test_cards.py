import pytest

from furball.core import UserError
from furball.core.doudizhu.cards import move_number, move_text
from furball.kernels.doudizhu.features import MOVE_COUNT


def test_move_number_inverts_move_text():
    moves = list(range(MOVE_COUNT))

    assert [move_number(move_text(move) or "pass") for move in moves] == moves


@pytest.mark.parametrize("move", [-1, MOVE_COUNT])
def test_move_text_rejects_numbers_outside_the_table(move):
    with pytest.raises(UserError, match="move must be an integer from 0"):
        move_text(move)


def test_move_number_rejects_cards_that_form_no_move():
    with pytest.raises(UserError, match="45 is not a move"):
        move_number("45")
