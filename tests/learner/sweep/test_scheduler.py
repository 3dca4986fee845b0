from pathlib import Path

from furball.learner import TrainConfig
from furball.learner.sweep.scheduler import Sweep


def create_sweep(combinations):
    base_config = TrainConfig("prey", steps=9, out=Path("sweep"))
    return Sweep(base_config, combinations, seed_count=2, episode_count=10)


def test_combination_that_equals_the_defaults_is_trained_once():
    sweep = create_sweep([{}, {"tau": 0.01}])

    assert [group.parameters for group in sweep.groups] == [{}]


def test_invalid_combination_fails_for_every_seed():
    sweep = create_sweep([{"predators": 4}, {}])  # too many for the default size

    assert [len(group.error_messages) for group in sweep.groups] == [2, 0]


def test_each_variant_of_the_game_has_a_baseline():
    sweep = create_sweep([{}, {"size": 7}, {"shaping": 1}])  # shaping changes only the reward

    assert list(sweep.baselines) == ["random play", "random play, size=7"]
