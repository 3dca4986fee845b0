import shutil
from pathlib import Path

import pytest
from support.runs import TEAM_OPTIONS, TEAM_SCENARIO, copy_run

from furball.core import UserError, evaluate
from furball.core.registry import find_game
from furball.core.run_options import inherit_run_options, inherit_shared_run_options
from furball.core.storage.run_directory import POLICY_FILE, get_saved_policy_path


@pytest.fixture
def team_run(short_run):
    return copy_run(short_run, "runs/team", **TEAM_OPTIONS, vary_aggression=True)


def save_policy_as(run_directory, name):
    path = get_saved_policy_path(run_directory, name)
    path.parent.mkdir(exist_ok=True)
    shutil.copy(run_directory / POLICY_FILE, path)


def test_evaluate_plays_the_scenario_of_a_run(team_run):
    shutil.copy(team_run / POLICY_FILE, "alone.safetensors")
    expected = evaluate("air", "alone.safetensors", games=4, **TEAM_OPTIONS)

    actual = evaluate("air", "team", games=4)

    assert actual == expected | {"policy": "team", "scenario": TEAM_SCENARIO}


@pytest.mark.parametrize("name", ["team", f"runs/team/{POLICY_FILE}", "team@5", Path("runs/team")])
def test_every_name_of_a_runs_policy_has_its_options(team_run, name):
    save_policy_as(team_run, 5)
    assert inherit_run_options("air", ["ace", None, name], {}) == TEAM_OPTIONS


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"map": "urban"}, TEAM_OPTIONS | {"map": "urban"}),
        ({"red": "jet", "blue": None}, TEAM_OPTIONS | {"red": "jet"}),
        ({"stage": 5}, {"stage": 5}),
    ],
)
def test_an_option_overrides_the_runs_and_a_stage_replaces_them_all(team_run, options, expected):
    assert inherit_run_options("air", [team_run], options) == expected


@pytest.mark.parametrize(("name", "expected"), [("mine", {}), ("mine@stage3", {"stage": 3})])
def test_a_curriculum_run_plays_the_default_scenario_or_the_named_stage(short_run, name, expected):
    save_policy_as(copy_run(short_run, "mine", map="urban"), "stage3")
    assert inherit_run_options("air", [name], {}) == expected | {"map": "urban"}


def test_reward_options_are_inherited_only_on_request(short_run):
    run = copy_run(short_run, "mine", reward={"kill": 2, "lock": 1})
    options = {"reward": {"Lock": 0}}

    assert inherit_run_options("air", [run], {}) == {}
    assert inherit_run_options("air", [run], options, keeps_reward=True) == {
        "reward": {"kill": 2, "lock": 0}
    }


def test_runs_of_different_scenarios_need_options(short_run, team_run):
    with pytest.raises(UserError, match=r"\(stage 4\) and .*2x standard.*different scenarios"):
        inherit_shared_run_options("air", [short_run, team_run], {})
    assert inherit_shared_run_options("air", [short_run, team_run], {"stage": 5}) == {"stage": 5}


def test_a_default_equals_the_same_explicit_option(short_run):
    curriculum_run = copy_run(short_run, "curriculum")
    assert inherit_shared_run_options("air", [curriculum_run, short_run], {}) == {"stage": 4}


def test_a_changed_file_is_played_only_if_it_is_named(short_run):
    Path("flat.toml").write_text("")
    run = copy_run(short_run, "mine", map="flat.toml", time_limit=5)
    Path("flat.toml").write_text("sea = true")

    with pytest.raises(UserError, match=r"flat\.toml has changed since mine started"):
        inherit_run_options("air", [run], {})
    assert inherit_run_options("air", [run], {"map": "flat.toml"})["map"] == "flat.toml"


@pytest.mark.parametrize(
    ("game", "options", "expected"),
    [
        ("air", {}, "stage 4"),
        ("air", {"scenario": "a.toml", "reward": {"kill": 2}}, "scenario a.toml, reward.kill 2"),
        ("tag", {"prey": 2}, "predators 3, prey 2, obstacles 2, time_limit 25"),
        ("doudizhu", {}, "default options"),
    ],
)
def test_a_scenario_is_named_with_the_games_defaults(game, options, expected):
    assert find_game(game).describe_scenario(options) == expected
