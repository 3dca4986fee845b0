from rlcard.games.doudizhu import utils as rlcard_utils

from furball.core.doudizhu.cards import move_text
from furball.kernels.doudizhu.features import MOVE_COUNT
from furball.kernels.doudizhu.moves import MOVE_CARDS


def test_move_count_is_the_length_of_the_move_table():
    assert len(MOVE_CARDS) == MOVE_COUNT == 27_472


def test_move_table_equals_that_of_rlcard():
    move_names = [move_text(move) or "pass" for move in range(MOVE_COUNT)]

    assert sorted(move_names) == sorted(rlcard_utils.ID_2_ACTION)
