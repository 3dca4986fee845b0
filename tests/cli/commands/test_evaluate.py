import shutil

import pytest
from support.commands import run_command, run_json_command

AIR_STAGE_COUNT = 8


@pytest.fixture(scope="module")
def stage_results():
    return run_json_command("eval air --policy veteran --stage ALL --games 10")["stages"]


def test_outcome_counts_sum_to_the_episode_count(short_run):
    shutil.copytree(short_run, "runs/air-1")

    result = run_json_command("eval air --policy air-1 --opponent rookie --games 10")

    assert result["wins"] + result["losses"] + result["draws"] == 10


def test_json_output_includes_the_games_statistics():
    result = run_json_command("eval air --policy ace --games 2")

    statistics = {"win_rate_interval", "mean_return", "kills", "damage_dealt", "shots", "accuracy"}
    assert statistics <= result.keys()


def test_table_shows_confidence_intervals(short_run):
    assert "95% interval" in run_command(f"eval air --policy '{short_run}' --games 2")


def test_stage_all_gives_one_result_per_stage(stage_results):
    assert [result["stage"] for result in stage_results] == list(range(AIR_STAGE_COUNT))


def test_stage_all_matches_evaluating_one_stage(stage_results):
    single_result = run_json_command("eval air --policy veteran --stage 5 --games 10")

    assert stage_results[5] == single_result | {"stage": 5}


def test_stage_all_uses_the_opponent_only_where_there_is_a_second_team():
    command_line = "eval air --policy ace --opponent rookie --stage all --games 2 --time-limit 5"

    results = run_json_command(command_line)["stages"]

    assert results[0]["opponent"] is None
    assert results[4]["opponent"] == "rookie"


def test_stage_table_describes_each_task():
    assert "find a hidden target" in run_command("eval air --policy ace --stage all --games 2")


def test_turn_based_result_includes_fitness():
    result = run_json_command("eval doudizhu --policy planner --games 4")

    win_rates = list(result["pool"].values())
    assert result["fitness"] == pytest.approx(sum(win_rates) / len(win_rates))
