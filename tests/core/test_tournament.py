from unittest.mock import Mock

import joblib
import pytest

from furball.core import UserError, evaluate
from furball.core.policy_loader import list_pretrained_policies
from furball.core.tournament import tournament

PILOTS = ["veteran", "ace", "random", "rookie"]
EPISODE_COUNT = 60


@pytest.fixture(scope="module")
def result():
    return tournament("air", PILOTS, games=EPISODE_COUNT)


@pytest.fixture
def standings(result):
    return {row["policy"]: row for row in result["standings"]}


def test_the_pilots_are_ranked_by_skill(standings):
    assert list(standings) == ["ace", "veteran", "rookie", "random"]


def test_cross_play_holds_the_win_rates_of_evaluate(result):
    expected = evaluate("air", "veteran", "rookie", EPISODE_COUNT)["win_rate"]
    assert result["cross_play"][PILOTS.index("veteran")][PILOTS.index("rookie")] == expected


def test_a_policy_does_not_play_itself(result):
    assert [row[index] for index, row in enumerate(result["cross_play"])] == [None] * len(PILOTS)


def test_the_hardest_opponent_is_named(standings):
    assert standings["veteran"]["worst_against"] == "ace"


@pytest.mark.parametrize(("policy", "expected"), [("veteran", ["ace"]), ("ace", [])])
def test_the_significantly_stronger_opponents_are_listed(standings, policy, expected):
    assert standings[policy]["beaten_by"] == expected


def test_an_asymmetric_scenario_is_played_from_both_sides():
    # Four aircraft nearly always beat one, so each policy wins the half that it plays as red.
    result = tournament("air", ["veteran", "air/veteran"], games=100, red="4x standard")
    assert [row["wins"] for row in result["standings"]] == pytest.approx([50, 50], abs=4)


@pytest.mark.parametrize("game", ["air", "doudizhu"])
def test_worker_processes_give_the_same_results_as_one_process(game, short_run, monkeypatch):
    game_policies = {"air": ["ace", short_run], "doudizhu": ["planner"]}[game]
    policies = ["random", "champion", *game_policies, list_pretrained_policies(game)["champion"]]
    expected = tournament(game, policies, games=6, threads=1)
    parallel_spy = Mock(wraps=joblib.Parallel)
    monkeypatch.setattr(joblib, "Parallel", parallel_spy)
    monkeypatch.setattr("furball.core.tournament.MIN_PARALLEL_SECONDS", 0)
    monkeypatch.setattr("furball.kernels.cpu.threads.get_max_threads", lambda: 2)

    actual = tournament(game, policies, games=6)

    assert [call.args for call in parallel_spy.call_args_list] == [(2,)]
    assert actual == expected


def test_a_game_without_winners_is_refused():
    with pytest.raises(UserError, match="tag has no winner"):
        tournament("tag", ["random", "champion"])
