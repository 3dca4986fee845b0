import numpy as np
import pytest

from furball.core.doudizhu.cards import RANK_LETTERS, move_number
from furball.core.doudizhu.position import position
from furball.kernels.doudizhu import features
from furball.kernels.doudizhu.move_features import compute_move_features


@pytest.fixture(scope="module")
def obs():
    """The landlord leads, and only its R cannot be beaten."""
    return position("landlord", "34567 888 9 Q 2 R", ["TTTT", "", "", "KKKK", "", ""]).obs


@pytest.mark.parametrize(
    ("move", "expected_turn_count", "expected_weak_count", "expected_solos"),
    [
        ("34567", 4, 3, "9Q2R"),  # 888 carries one of the solos
        ("3", 5, 4, "Q2R"),  # leaves 456789 and 88
        ("888 9", 4, 3, "Q2R"),  # leaves 34567
    ],
)
def test_move_features_describe_the_best_remaining_plan(
    obs, move, expected_turn_count, expected_weak_count, expected_solos
):
    (row,) = compute_move_features(obs, np.array([1]), np.array([move_number(move)]))

    words = row.reshape(features.MOVE_WORD_COUNT, features.WORD_SIZE)
    solo_ranks = np.flatnonzero(words[features.PLAN_SOLOS_WORD])
    weak_turns = words[features.PLAN_STRENGTH_WORD, : features.STRONG_TURNS_OFFSET]
    assert words[features.PLAN_TURNS_WORD].sum() == expected_turn_count
    assert weak_turns.sum() == expected_weak_count
    assert "".join(RANK_LETTERS[rank] for rank in solo_ranks) == expected_solos


@pytest.mark.parametrize(
    ("move_counts", "moves", "expected_message"),
    [
        ([1, 1], [1, 1], "obs must have shape"),
        ([2], [1], "move_counts must sum to 1"),
        ([1], [-1], "moves must be from 0"),
        ([1], [features.MOVE_COUNT], "moves must be from 0"),
    ],
)
def test_inconsistent_inputs_never_reach_the_kernel(obs, move_counts, moves, expected_message):
    with pytest.raises(ValueError, match=expected_message):
        compute_move_features(obs, np.array(move_counts), np.array(moves))
