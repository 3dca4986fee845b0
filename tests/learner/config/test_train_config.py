import pickle
from pathlib import Path

import pytest

from furball.core import UserError
from furball.core.storage.migrations import RENAMED_SETTINGS
from furball.learner import TrainConfig
from furball.learner.config.resolve import resolve_config
from furball.learner.config.train_config import SETTING_FIELDS

CONFIGS = [
    TrainConfig(),
    TrainConfig("spread"),
    TrainConfig("spread", width=256, algo="ppo"),
    TrainConfig("prey", {"size": 7}, algo="ddpg", steps=1000, out=Path("runs/prey")),
    TrainConfig("air", league=(1, 1, 0)),
]


def test_giving_the_section_default_differs_from_omitting_it():
    assert TrainConfig("spread") != TrainConfig("spread", width=256)


def test_none_is_the_same_as_omitting_a_setting():
    assert TrainConfig("air", {}, opponent=None, minutes=None) == TrainConfig()


@pytest.mark.parametrize("config", CONFIGS, ids=repr)
def test_json_round_trip_resolves_to_the_same_run(config):
    restored = TrainConfig.model_validate_json(config.model_dump_json())

    assert restored == config
    assert resolve_config(restored) == resolve_config(config)


@pytest.mark.parametrize("config", CONFIGS, ids=repr)
def test_dict_round_trip_preserves_the_config(config):
    assert TrainConfig.model_validate(config.model_dump()) == config


def test_pickling_preserves_which_settings_were_given():
    config = TrainConfig("spread", width=256)

    assert pickle.loads(pickle.dumps(config)) == config


def test_repr_lists_only_the_given_settings():
    assert repr(TrainConfig("spread", width=256)) == "TrainConfig(game='spread', width=256)"


def test_replace_settings_keeps_the_other_settings_unset():
    config = TrainConfig("spread", seed=1).replace_settings(depth=3)

    assert config == TrainConfig("spread", seed=1, depth=3)


def test_choices_match_in_any_case():
    assert TrainConfig(algo="MAPPO").algo == "mappo"


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"width": 0}, "width must be from 1 to 4,096, not 0"),
        ({"width": 1.5}, "width must be a whole number, not 1.5"),
        ({"steps": "many"}, "steps must be a whole number, not 'many'"),
        ({"gamma": float("nan")}, "gamma must be a finite number, not nan"),
        ({"league": (1, 0)}, "league must be a list of 3"),
        ({"algo": "mapo"}, "did you mean 'mappo'"),
        ({"widht": 8}, "did you mean 'width'"),
        ({"network": 3}, "network must be a function"),
    ],
)
def test_invalid_setting_is_a_one_line_error(settings, message):
    with pytest.raises(UserError, match=message) as error_info:
        TrainConfig(**settings)

    assert "\n" not in str(error_info.value)


@pytest.mark.parametrize(("old_name", "new_name"), RENAMED_SETTINGS.items())
def test_renamed_keyword_is_refused_with_its_new_name(old_name, new_name):
    with pytest.raises(UserError, match=f"^{old_name} has been renamed; use {new_name}$"):
        TrainConfig(**{old_name: 1})


def test_every_setting_has_a_help_text():
    assert [name for name, field in SETTING_FIELDS.items() if not field.description] == []
