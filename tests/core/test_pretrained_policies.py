"""The pretrained policies perform as the manual states, within sampling error."""

import pytest

from furball.core import evaluate
from furball.core.policy_loader import list_pretrained_policies, load_policy_file

AIR_POLICIES = ["cadet", "champion"]


def read_training_record(name):
    _, header = load_policy_file(list_pretrained_policies("air")[name])
    return header.training


def evaluate_tag_catches(predator_policy, prey_policy):
    return evaluate("tag", predator_policy, prey_policy)["catches"]


def test_air_has_two_pretrained_policies():
    assert list(list_pretrained_policies("air")) == AIR_POLICIES


@pytest.mark.parametrize("name", AIR_POLICIES)
def test_an_air_policy_is_under_two_megabytes(name):
    assert list_pretrained_policies("air")[name].stat().st_size < 2_000_000


@pytest.mark.parametrize("name", AIR_POLICIES)
def test_an_air_policy_was_trained_within_an_hour(name):
    assert read_training_record(name)["seconds"] <= 3600


@pytest.mark.parametrize("name", AIR_POLICIES)
def test_an_air_policy_records_its_training_command(name):
    assert read_training_record(name)["command"].startswith("furball train air")


def test_the_air_champion_beats_ace():
    assert evaluate("air", "champion", "ace", games=300)["win_rate"] > 0.8


@pytest.mark.parametrize("stage", range(8))
def test_the_air_champion_wins_every_stage(stage):
    min_win_rate = 0.95 if 1 <= stage <= 5 else 0.85
    assert evaluate("air", "air/champion", games=200, stage=stage)["win_rate"] > min_win_rate


def test_the_cadet_beats_rookie():
    assert evaluate("air", "cadet", "rookie", games=200)["win_rate"] > 0.6


def test_the_cadet_loses_to_ace():
    assert evaluate("air", "cadet", "ace", games=200)["win_rate"] < 0.3


@pytest.fixture(scope="module")
def spread_champion_return():
    return evaluate("spread", "champion", games=4000)["mean_return"]


def test_the_spread_champion_covers_the_landmarks(spread_champion_return):
    assert spread_champion_return > -8  # a random policy scores about -27


def test_the_spread_champion_scores_the_same_in_mpe2(spread_champion_return):
    result = evaluate("mpe2.simple_spread_v4:parallel_env", "spread/champion", games=200)
    assert result["mean_return"] == pytest.approx(spread_champion_return, abs=0.7)


@pytest.mark.parametrize("map_name", ["3m", "2s3z", "3s_vs_5z", "3s5z_vs_3s6z"])
def test_the_micro_champion_beats_the_script(map_name):
    assert evaluate("micro", "champion", map=map_name)["win_rate"] > 0.95


def test_the_prey_champion_captures_with_few_penalties():
    assert evaluate("prey", "champion", games=4000)["mean_return"] > 4


def test_the_tag_champion_catches_more_than_random_predators():
    random_catches = evaluate_tag_catches("random", "random")
    assert evaluate_tag_catches("champion", "random") > 5 * random_catches


def test_the_tag_champion_is_caught_less_than_random_prey():
    random_prey_catches = evaluate_tag_catches("champion", "random")
    assert evaluate_tag_catches("champion", "champion") < 0.5 * random_prey_catches
