"""How a game's own defaults combine with explicit settings and with a resumed run's."""

import pytest
from support.ppo import TINY_SETTINGS, create_tiny_config

from furball.core import UserError
from furball.core.storage.run_directory import read_config
from furball.learner import TrainConfig, train
from furball.learner.config.resolve import resolve_config


def test_game_replaces_the_default_horizon():
    assert resolve_config(TrainConfig("air")).ppo.horizon == 32
    assert resolve_config(TrainConfig("spread")).ppo.horizon == 25


def test_explicit_horizon_overrides_the_games_even_if_it_equals_the_default():
    assert resolve_config(TrainConfig("spread", horizon=32)).ppo.horizon == 32


def test_resuming_with_another_horizon_is_refused():
    train(create_tiny_config())

    with pytest.raises(UserError, match="horizon 25, not 32"):
        train(TrainConfig("spread", resume=True, horizon=32))


def test_resuming_keeps_the_width_of_the_run():
    run_directory = train(create_tiny_config())

    train(TrainConfig("spread", resume=True, steps=4000))

    assert read_config(run_directory)["width"] == TINY_SETTINGS["width"]
