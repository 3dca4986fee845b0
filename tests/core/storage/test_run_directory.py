import json
from pathlib import Path

import pytest

from furball.core import UserError
from furball.core.storage.run_directory import (
    find_saved_policy,
    get_saved_policy_path,
    read_config,
    select_past_steps,
    write_config,
)

RUN_DIRECTORY = Path("run")
CONFIG = {"game": "air", "options": {"stage": 1}, "algo": "ppo", "learning_rate": 0.01}


def create_saved_policies(names):
    for name in names:
        path = get_saved_policy_path(RUN_DIRECTORY, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()


def test_a_config_is_stored_as_format_2():
    write_config(RUN_DIRECTORY, CONFIG)
    assert json.loads(Path("run/config.json").read_text()) == {"format": 2, **CONFIG}


def test_a_config_loads_unchanged():
    write_config(RUN_DIRECTORY, CONFIG)
    assert read_config(RUN_DIRECTORY) == CONFIG


def test_a_config_without_a_format_is_migrated():
    Path("config.json").write_text('{"game": "air", "options": {}, "algo": "ppo", "rate": 0.01}')
    assert read_config(Path())["learning_rate"] == 0.01


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"format": 3}', "has format 3, .*; upgrade"),
        ('{"format": "two", "game": "air", "options": {}}', "config.json"),
        ('{"options": {}}', "is damaged"),
        ("[]", "is damaged"),
        ("{", "is damaged"),
    ],
)
def test_an_unreadable_config_is_refused(text, message):
    Path("config.json").write_text(text)
    with pytest.raises(UserError, match=message):
        read_config(Path())


@pytest.mark.parametrize(
    ("name", "expected"), [("Stage 3", "stage3"), ("1,500", "1000"), ("2e3", "2000")]
)
def test_a_saved_policy_is_found_by_stage_or_step(name, expected):
    create_saved_policies(["stage3", 1000, 2000])
    assert find_saved_policy(RUN_DIRECTORY, name).stem == expected


def test_a_step_before_the_first_saved_policy_is_refused():
    create_saved_policies(["stage3", 1000])
    with pytest.raises(UserError, match="it has stage3, 1000"):
        find_saved_policy(RUN_DIRECTORY, "999")


def test_past_steps_are_the_middle_of_each_third():
    create_saved_policies(range(100, 1100, 100))
    assert select_past_steps(RUN_DIRECTORY, before_step=1000) == [200, 500, 800]
