"""How flags and `--config` files become a `TrainConfig`."""

from pathlib import Path

import pytest
from support.commands import run_failing_command

from furball.cli.commands import train as train_command
from furball.cli.main import main
from furball.learner import TrainConfig


class ConfigCaptured(Exception):
    """Replaces training. Its argument is the config."""


@pytest.fixture
def parse_config(monkeypatch):
    def capture_config(config):
        raise ConfigCaptured(config)

    def parse_command(command):
        with pytest.raises(ConfigCaptured) as error_info:
            main(command.split())
        return error_info.value.args[0]

    monkeypatch.setattr(train_command, "train", capture_config)
    return parse_command


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("train spread", TrainConfig("spread")),
        ("train drones", TrainConfig("drones")),
        ("train spread --width 256", TrainConfig("spread", width=256)),
        ("train spread --agents 3 --algo PPO", TrainConfig("spread", {"agents": 3}, algo="ppo")),
        ("train --credit tag --steps 1e4", TrainConfig("tag", credit=True, steps=10_000)),
        ("train air --league 1 0.5 0", TrainConfig("air", league=(1, 0.5, 0))),
        ("train air --stage 2 --out run", TrainConfig("air", {"stage": 2}, out=Path("run"))),
    ],
)
def test_config_has_only_the_given_flags(command, expected, parse_config):
    assert parse_config(command) == expected


def test_flag_overrides_the_config_file(parse_config):
    Path("train.toml").write_text("minutes = 5\nwidth = 8\ndepth = 3\nagents = 2\n")

    config = parse_config("train spread --config train.toml --width 16 --steps 100")

    assert config == TrainConfig("spread", {"agents": 2}, width=16, depth=3, steps=100)


def test_config_file_may_use_format1_names(parse_config):
    Path("train.toml").write_text("Rate = 0.01\nvalue-weight = 2\n")

    config = parse_config("train spread --config train.toml")

    assert config == TrainConfig("spread", learning_rate=0.01, vf_coef=2)


def test_config_file_cannot_give_both_names_of_a_setting():
    Path("train.toml").write_text("rate = 0.01\nlearning_rate = 0.02\n")

    line = run_failing_command("train spread --config train.toml")

    assert "learning_rate is given twice" in line


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("train spread --rate 0.1", "--rate has been renamed; use --learning-rate"),
        ("train spread --value-weight=2", "--value-weight has been renamed; use --vf-coef"),
        ("sweep spread --steps 9 --memory 8", "--memory has been renamed; use --rnn-hidden-size"),
        ("sweep spread --steps 9 --vary rate=0.1", "rate has been renamed; use learning_rate"),
    ],
)
def test_renamed_flag_is_refused_with_its_new_name(command, message):
    assert run_failing_command(command) == f"furball: {message}"
