import runpy
from pathlib import Path

import numpy as np
import pytest

from furball.core import evaluate
from furball.core.doudizhu import LAYOUT
from furball.core.doudizhu.players import Player
from furball.kernels.doudizhu.moves import MOVE_RANKS, PASS

DOUZERO_SCRIPT = Path(__file__).parents[3] / "benchmarks" / "in_douzero.py"


@pytest.fixture(scope="module")
def mirror_result():
    return evaluate("doudizhu", "planner", "planner", games=600)


@pytest.fixture(scope="module")
def results():
    """Each player's result against a neighbor in strength."""
    opponents = {"random": "planner", "planner": "random", "champion": "planner"}
    return {name: evaluate("doudizhu", name, opponents[name], games=1000) for name in opponents}


def test_player_breaks_even_against_itself(mirror_result):
    assert mirror_result["wins"] == 300
    assert mirror_result["wp"] == 0.5
    assert mirror_result["adp"] == 0


def test_both_sides_play_the_same_deals(mirror_result):
    assert mirror_result["landlord_wp"] + mirror_result["peasant_wp"] == pytest.approx(1)
    assert mirror_result["landlord_adp"] != 0
    assert mirror_result["landlord_adp"] == -mirror_result["peasant_adp"]


def test_planner_beats_random_play(results):
    assert results["planner"]["wp"] > 0.95
    assert results["random"]["wp"] < 0.05


def test_champion_beats_the_planner(results):
    assert results["champion"]["wp"] > 0.62


def test_random_play_shows_almost_no_cooperation(results):
    assert abs(results["random"]["cooperation"]) < 0.06


def test_champion_cooperates(results):
    assert results["champion"]["cooperation"] > 0.2


def test_planner_always_feeds_its_partner(results):
    assert results["planner"]["feeding"] == 1


def test_champion_usually_feeds_its_partner(results):
    assert results["champion"]["feeding"] > 0.5


def test_player_that_ignores_seats_has_zero_cooperation():
    class LowestRankPlayer(Player):
        """Plays its lowest move, but passes rather than play a 2 (rank 12) or a joker."""

        def compute_values(self, legal_moves):
            return np.where(legal_moves.moves == PASS, -11.5, -1.0 * MOVE_RANKS[legal_moves.moves])

    assert evaluate("doudizhu", LowestRankPlayer(LAYOUT), games=100)["cooperation"] == 0


@pytest.mark.parametrize(("opponent", "min_win_rate"), [("rlcard", 0.8), ("random", 0.95)])
def test_champion_wins_in_the_douzero_engine(opponent, min_win_rate):
    play_deals = runpy.run_path(str(DOUZERO_SCRIPT))["play_deals"]

    assert play_deals("champion", opponent, deal_count=100).win_rate > min_win_rate
