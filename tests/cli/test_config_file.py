import shutil
from pathlib import Path

from support.commands import (
    FORMAT1_DIRECTORY,
    SHORT_TRAINING_FLAGS,
    run_command,
    run_failing_command,
)

from furball.core.storage.run_directory import read_config


def test_file_supplies_the_values_that_flags_do_not():
    lines = [
        "Width = 16",
        "depth = 3",
        "steps = 1e3",
        "rollout = 1_024",
        "stage = 1",
        "[reward]",
        "kill = 2",
    ]
    # As Windows Notepad saves it: with CRLF and a byte order mark.
    Path("train.toml").write_bytes("\r\n".join(lines).encode("utf-8-sig"))

    run_command("train air --config train.toml --depth 2 --out run")

    config = read_config(Path("run"))
    expected_settings = {"width": 16, "depth": 2, "steps": 1000, "rollout": 1024}
    assert {name: config[name] for name in expected_settings} == expected_settings
    assert config["options"] == {"stage": 1, "reward": {"kill": 2}, "vary_aggression": True}


def test_paths_are_relative_to_the_file():
    directory = Path(shutil.copytree(FORMAT1_DIRECTORY / "scenario", "我的 files"))
    text = '\ufeffScenario = "raid.toml"\r\nSTEPS = 1e2\r\nRollout = 1_024\r\n'
    (directory / "train.toml").write_bytes(text.encode())

    run_command("train air --config '我的 files/train.toml' --out run")

    config = read_config(Path("run"))
    assert Path(config["options"]["scenario"]) == directory.absolute() / "raid.toml"
    assert (config["steps"], config["rollout"]) == (100, 1024)


def test_steps_flag_replaces_the_minutes_of_the_file():
    Path("train.toml").write_text("minutes = 5")

    run_command(f"train spread --config train.toml {SHORT_TRAINING_FLAGS} --out run")

    config = read_config(Path("run"))
    assert (config["minutes"], config["steps"]) == (None, 4096)


def test_two_spellings_of_one_key_are_rejected():
    Path("train.toml").write_text("steps = 2000\nSTEPS = 3000")

    message = run_failing_command("train spread --config train.toml")

    assert "steps is given twice" in message
    assert list(Path().iterdir()) == [Path("train.toml")]
