"""What a run's name means in each command: which policy, and which scenario."""

from pathlib import Path

import pytest
from support.commands import run_command, run_failing_command, run_json_command
from support.runs import TEAM_OPTIONS, TEAM_SCENARIO, copy_run

from furball.core import UserError, evaluate, load_policy
from furball.core.storage.replay import Replay


@pytest.mark.parametrize(
    "command_line",
    [
        "eval air --policy team --games 2",
        "eval air --policy ace --opponent team --games 2",
        "tournament air ace team --games 2",
    ],
)
def test_a_result_names_the_scenario_of_the_run(short_run, command_line):
    copy_run(short_run, "runs/team", **TEAM_OPTIONS)

    assert run_json_command(command_line)["options"] == TEAM_OPTIONS
    assert TEAM_SCENARIO in run_command(command_line)


@pytest.mark.parametrize("arguments", ["team", "air --policy team", "air/ace --opponent team"])
def test_watch_shows_the_scenario_of_the_run(short_run, arguments):
    copy_run(short_run, "runs/team", **TEAM_OPTIONS)

    run_command(f"watch {arguments} --envs 1 --out episode.replay")

    assert len(Replay.load(Path("episode.replay"))[0]["legal"]) == 4


@pytest.mark.parametrize(
    ("run_name", "command_line", "spellings"),
    [
        ("champion", "eval air --policy champion", ("air/champion", "./champion")),
        ("runs/ace", "eval air --policy rookie --opponent ace", ("air/ace", "./runs/ace")),
        ("runs/ace", "tournament air ace rookie", ("air/ace", "./runs/ace")),
        ("runs/ace", "watch ace --out end.png", ("air/ace", "./runs/ace")),
        ("runs/ace", "play air --wingmen ace", ("air/ace", "./runs/ace")),
        ("runs/ace", "bench sim air --policy ace", ("air/ace", "./runs/ace")),
        ("air/ace", "eval air --policy air/ace", ("write ace", "./air/ace")),
        ("runs/tag", "watch tag --out end.png", ("tag/champion", "./runs/tag")),
    ],
)
def test_an_ambiguous_name_is_refused_with_both_spellings(
    short_run, run_name, command_line, spellings
):
    copy_run(short_run, run_name)

    message = run_failing_command(command_line)

    assert all(spelling in message for spelling in spellings)


@pytest.mark.parametrize("command", ["eval air --policy", "diagnose", "report"])
def test_a_run_both_here_and_under_runs_is_refused(short_run, command):
    copy_run(short_run, "mine")
    copy_run(short_run, "runs/mine")

    assert "./mine or ./runs/mine" in run_failing_command(f"{command} mine")


def test_each_spelling_loads_its_own_policy(short_run):
    run_directory = copy_run(short_run, "ace")

    assert hasattr(load_policy("./ace"), "arrays")
    assert hasattr(load_policy(run_directory), "arrays")
    assert not hasattr(load_policy("air/ace"), "arrays")
    with pytest.raises(UserError, match="ambiguous"):
        load_policy("ace")


def test_a_run_does_not_affect_the_opponent_of_a_built_in_scenario(short_run):
    expected = evaluate("air", "ace", games=4)
    copy_run(short_run, "runs/veteran")

    assert evaluate("air", "ace", games=4) == expected
