import numpy as np
import pytest
from support.doudizhu import list_legal_moves

from furball.core import UserError, load_policy, make
from furball.core.doudizhu import SEATS
from furball.core.doudizhu.cards import format_cards, move_text
from furball.core.doudizhu.position import position


@pytest.mark.parametrize("bottom", ["shown", "hidden"])
def test_position_equals_the_turn_of_the_env(bottom):
    env = make("doudizhu", bottom=bottom)
    player = load_policy("doudizhu/random")
    turn = env.reset()
    history = []
    for _ in range(600):
        table = env.tables[0]
        seat = turn.seat[0]
        known_bottom = format_cards(table["bottom"]) if bottom == "shown" else None

        actual = position(SEATS[seat], format_cards(table["hands"][seat]), history, known_bottom)

        for field_name in ("obs", "legal", "counts", "seat"):
            np.testing.assert_array_equal(getattr(actual, field_name), getattr(turn, field_name))
        moves = player.play(turn)
        turn = env.step(moves)
        history = [] if turn.first[0] else [*history, move_text(moves[0])]


def test_history_accepts_the_kickers_of_other_programs():
    # The move table has 777888999TTT only as a plane of four. To follow three trios with solos,
    # it must be read as 888999TTT with the kickers 777.
    turn = position("landlord_up", "3456JJJQQQKKKAA22", ["33344455566J", "777888999TTT"])

    assert "345JJJQQQKKK" in list_legal_moves(turn)


def test_hand_must_be_text():
    with pytest.raises(UserError, match="hand: cards must be text"):
        position("landlord", ["3"], [])
