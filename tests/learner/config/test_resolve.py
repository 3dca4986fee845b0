from dataclasses import replace

import pytest

from furball.core import UserError
from furball.core.registry import find_game
from furball.learner import TrainConfig
from furball.learner.config.resolve import resolve_config


def resolve_with_game_settings(config, game_settings):
    game = replace(find_game(config.game), settings=lambda options: game_settings)
    return resolve_config(config, game)


def test_section_default_applies_if_nothing_overrides_it():
    assert resolve_with_game_settings(TrainConfig("spread"), {}).network.width == 256


def test_game_default_overrides_the_section_default():
    assert resolve_with_game_settings(TrainConfig("spread"), {"width": 32}).network.width == 32


def test_given_setting_overrides_the_game_default():
    config = TrainConfig("spread", width=256)

    assert resolve_with_game_settings(config, {"width": 32}).network.width == 256


def test_off_policy_default_overrides_the_on_policy_game_default():
    config = TrainConfig("spread", algo="ddpg")

    assert resolve_with_game_settings(config, {"width": 32}).network.width == 64


def test_budget_in_steps_replaces_the_default_minutes():
    assert resolve_config(TrainConfig("spread", steps=10)).run.minutes is None


@pytest.mark.parametrize(
    ("config", "algorithm_sections"),
    [
        (TrainConfig("spread"), {"ppo", "league"}),
        (TrainConfig("spread", algo="maddpg"), {"ddpg"}),
        (TrainConfig("doudizhu"), {"dmc"}),
    ],
)
def test_resolved_config_has_only_the_sections_of_its_algorithm(config, algorithm_sections):
    sections = resolve_config(config).get_section_types()

    assert sections.keys() == {"run", "network", "optimizer"} | algorithm_sections


def test_replace_settings_changes_the_section_that_declares_each_setting():
    config = resolve_config(TrainConfig("spread"))

    changed = config.replace_settings(threads=1, horizon=5)

    assert changed == resolve_config(TrainConfig("spread", threads=1, horizon=5))


def test_renamed_game_setting_is_refused_with_its_new_name():
    with pytest.raises(UserError, match=r"Game\.settings of spread: rate .* learning_rate"):
        resolve_with_game_settings(TrainConfig("spread"), {"rate": 0.01})


@pytest.mark.parametrize(
    ("config", "message"),
    [
        (TrainConfig("spread", tau=0.5), "mappo does not use tau"),
        (TrainConfig("prey", algo="ddpg", rnn_hidden_size=8), "ddpg does not use rnn_hidden_size"),
        (TrainConfig("prey", algo="ddpg", network=print), "ddpg does not use network"),
        (TrainConfig("doudizhu", rewards={"bonus": print}), "dmc does not use rewards"),
        (TrainConfig("doudizhu", algo="ppo"), "trained only by dmc"),
        (TrainConfig("spread", algo="dmc"), "dmc trains only doudizhu"),
        (TrainConfig("doudizhu", opponent="self"), "always trains by self-play"),
        (TrainConfig("tag", algo="ddpg", opponent="league"), "requires ppo or mappo"),
        (TrainConfig(league=(0, 0, 0)), "cannot all be 0"),
        (TrainConfig(minutes=1, steps=1), "not both"),
        (TrainConfig(ray_address="cluster"), "requires --workers"),
        (TrainConfig("spread", start_stage=1), "only to the curriculum"),
        (TrainConfig(start_stage=50), "start_stage must be from 0 to"),
        (TrainConfig(init="champion", rnn_hidden_size=8), "give only one"),
        (TrainConfig(parameter_sharing="agent"), "requires a single scenario"),
        (TrainConfig(critic="global"), "add --algo mappo"),
    ],
    ids=repr,
)
def test_conflicting_settings_are_refused(config, message):
    with pytest.raises(UserError, match=message):
        resolve_config(config)
