import re
from pathlib import Path

import pytest
from support.commands import run_command, run_json_command

from furball.core.storage.run_directory import read_config


def get_help_text(command_line):
    """Return the help on one line, without the borders of its panels."""
    return " ".join(run_command(f"{command_line} --help").replace("│", "").split())


@pytest.mark.parametrize(
    ("command_line", "flag", "expected_default"),
    [
        ("train air", "--width", "256"),
        ("train spread", "--width", "128"),
        ("train spread", "--algo", "mappo"),
        ("train prey", "--gamma", "0.985"),
        ("sweep prey --algo=PPO", "--gamma", "0.95"),
    ],
)
def test_help_shows_the_default_of_the_game(command_line, flag, expected_default):
    help_text = get_help_text(command_line)

    # A flag's own entry follows a panel's border or the previous entry's "[default: ...]".
    entry = re.search(rf"[\]╮.] {flag} .*?\[default: (.*?)\]", help_text)
    assert entry[1] == expected_default


@pytest.mark.parametrize(
    ("command_line", "unused_flag"),
    [
        ("train air", "--tau"),
        ("train spread", "--tau"),
        ("train prey", "--ent-coef"),
        ("sweep prey --algo=PPO", "--tau"),
    ],
)
def test_help_omits_the_settings_of_other_algorithms(command_line, unused_flag):
    assert unused_flag not in get_help_text(command_line)


def test_choice_is_case_insensitive():
    run_command("train prey --algo MAPPO --steps 100 --rollout 1024 --out run")

    assert read_config(Path("run"))["algo"] == "mappo"


def test_integer_accepts_scientific_notation():
    assert run_json_command("eval spread --policy random --games 2e0")["games"] == 2


def test_checkpoint_step_accepts_scientific_notation(short_run):
    result = run_json_command(f"eval air --policy '{short_run}@1e6' --games 2")

    assert result["games"] == 2


def test_aircraft_list_accepts_a_fullwidth_comma():
    tables = run_json_command("list air --red jet\uff0cheavy")

    assert tables["agents"][0] == {"team": "red", "agents": 2}
