import json

import pytest
from support.format1 import FORMAT1_DIRECTORY

from furball.core import UserError
from furball.core.storage.migrations import (
    RENAMED_SETTINGS,
    migrate_metrics_row,
    migrate_run_config,
    migrate_settings,
)
from furball.learner.config.resolved import list_used_settings
from furball.learner.config.train_config import SETTING_FIELDS

OTHER_CONFIG_KEYS = {"format", "game", "options", "rewards", "network", "files"}


def read_format1_config(run_name):
    return json.loads((FORMAT1_DIRECTORY / run_name / "config.json").read_text(encoding="utf-8"))


def test_every_new_name_is_a_setting():
    assert set(RENAMED_SETTINGS.values()) <= SETTING_FIELDS.keys()


def test_no_old_name_is_a_setting():
    assert RENAMED_SETTINGS.keys().isdisjoint(SETTING_FIELDS)


def test_old_names_match_in_any_spelling():
    settings = {"Muon-Rate": 0.1, "final entropy": 0.2, "width": 8}

    assert migrate_settings(settings) == {
        "muon_learning_rate": 0.1,
        "final_ent_coef": 0.2,
        "width": 8,
    }


@pytest.mark.parametrize("run_name", ["ppo", "maddpg", "dmc"])
def test_run_config_keeps_exactly_the_settings_of_its_algorithm(run_name):
    config = migrate_run_config(read_format1_config(run_name))

    # Periodic evaluation does not affect learning, so a migrated run takes its default.
    expected = set(list_used_settings(config["algo"])) - {"eval_fraction"}
    assert config.keys() - OTHER_CONFIG_KEYS == expected


def test_current_run_config_is_unchanged():
    config = migrate_run_config(read_format1_config("ppo"))

    assert migrate_run_config(dict(config)) == config


def test_game_option_with_an_old_setting_name_is_not_renamed():
    config = read_format1_config("ppo") | {"options": {"memory": 3}}

    assert migrate_run_config(config)["options"] == {"memory": 3}


def test_newer_run_config_is_refused():
    with pytest.raises(UserError, match="upgrade"):
        migrate_run_config({"format": 3})


def test_metrics_row_gets_the_current_names():
    row = {"steps": 1, "kl": 0.1, "q": 2.0, "lessons": {}}

    assert migrate_metrics_row(row) == {"steps": 1, "approx_kl": 0.1, "mean_q": 2.0, "tasks": {}}


def test_game_statistic_with_an_old_metric_name_is_not_renamed():
    row = {"steps": 1, "learning_rate": 0.003, "rate": 7.0, "tasks": {}}

    assert migrate_metrics_row(dict(row)) == row
