"""A user's scenario file, and the files that it refers to."""

from pathlib import Path

import pytest
from support.air_test_env import FEATURE_INDEX

from furball.core import UserError, make
from furball.core.air import GAME

SCENARIO = """description = "Überfall"
maps = ["ridge.toml"]
goals = ["strike"]

[red]
aircraft = "2x glider.toml"

[blue]
ground = [{ type = "building", objective = true }]
"""
LOOSELY_SPELLED_SCENARIO = (
    SCENARIO.replace("goals", "Goals").replace("strike", " Strike").replace("2x ", "2 X ")
)
AIRCRAFT = 'role = "slow"\nhit_points = 33\ncruise = 90\nthrust = 40\nturn_rate = 100\n'
MAP = 'description = "a hill"\nfeatures = [{ kind = "hill", radius = 900, height = 1 }]\n'


def write_scenario_files(scenario=SCENARIO, encoding="utf-8", newline="\n"):
    """Return the scenario's path. Its directory's name resembles a list of aircraft."""
    directory = Path("4x4, my files 空战")
    directory.mkdir()
    for name, text in (("glider", AIRCRAFT), ("ridge", MAP), ("raid", scenario)):
        (directory / f"{name}.toml").write_text(text, encoding=encoding, newline=newline)
    return directory / "raid.toml"


@pytest.mark.parametrize(
    "file_format",
    [
        pytest.param({}, id="utf8"),
        pytest.param({"encoding": "utf-8-sig", "newline": "\r\n"}, id="bom_crlf"),
        pytest.param({"scenario": LOOSELY_SPELLED_SCENARIO}, id="loose_spelling"),
    ],
)
def test_scenario_loads_assets_from_its_directory(file_format):
    env = make("air", scenario=write_scenario_files(**file_format))
    env.reset()

    snapshot = env.snapshot(0)

    assert snapshot["type"].tolist() == ["glider", "glider", "building"]
    assert snapshot["health"][0] == 33
    assert snapshot["map"] == "ridge"
    assert snapshot["map_ground"].max() > 0.95


def test_list_files_includes_referenced_assets():
    path = write_scenario_files().absolute()

    paths = GAME.list_files({"scenario": str(path)})

    assert paths == [path, path.with_name("ridge.toml"), path.with_name("glider.toml")]


@pytest.mark.parametrize(
    ("file_format", "message"),
    [
        ({"encoding": "utf-16"}, "save it as UTF-8"),
        ({"scenario": "[red"}, "cannot read"),
        ({"scenario": ""}, "red is missing"),
        ({"scenario": SCENARIO.replace("goals", "gaols")}, "did you mean 'goals'"),
        ({"scenario": SCENARIO.replace("true", '"yes"')}, "true or false"),
        ({"scenario": SCENARIO.replace("true", "false")}, "objective"),
        ({"scenario": SCENARIO.replace("glider", "kite")}, "kite.toml"),
        ({"scenario": "time_limit = nan\n" + SCENARIO}, "whole number"),
    ],
)
def test_invalid_file_is_rejected_with_cause(file_format, message):
    with pytest.raises(UserError, match=message):
        make("air", scenario=write_scenario_files(**file_format))


def test_scenario_aggression_overrides_vary_aggression():
    path = write_scenario_files(SCENARIO.replace("[blue]", "aggression = [1, 1]\n[blue]"))

    step = make("air", 8, scenario=path, vary_aggression=True).reset()

    assert (step.obs[..., FEATURE_INDEX["aggression"]] == 1).all()
