"""Furball's learner on users' games: PettingZoo envs, and the example `SimpleEnv`."""

import json

import numpy as np
import pytest
from PIL import Image
from support.external_envs import ACROBOT, MPE2_SPREAD, RELAY

from furball.cli.main import main
from furball.core import evaluate, load_policy, make
from furball.learner import TrainConfig, train
from furball.learner.config.resolve import resolve_config
from furball.learner.factory import create_learner


@pytest.fixture(scope="module")
def resumed_relay_run(tmp_path_factory):
    config = TrainConfig(
        RELAY,
        out=tmp_path_factory.mktemp("runs") / "relay",
        steps=4000,
        rollout=512,
        horizon=8,
        minibatch=128,
        width=16,
        threads=1,
        learning_rate=0.01,
    )
    train(config)
    return train(config.replace_settings(steps=12_000, resume=True))


def test_agents_with_different_spaces_get_separate_networks(resumed_relay_run):
    assert load_policy(resumed_relay_run).roles == (0, 1)


def test_a_resumed_run_learns_with_masks_despite_early_termination(resumed_relay_run):
    # The agents act for 2 and 4 steps, so the best mean return is 3.
    assert evaluate(RELAY, resumed_relay_run, games=100)["mean_return"] > 2.8


def test_mappo_improves_on_mpe2(capsys):
    settings = "--algo mappo --steps 90000 --rollout 2400 --horizon 25 --gamma 0.9 --threads 1"
    main(f"train {MPE2_SPREAD} {settings} --out run".split())
    capsys.readouterr()
    main(f"eval {MPE2_SPREAD} --policy run --games 128 --json".split())
    lower_bound, _ = json.loads(capsys.readouterr().out)["mean_return_interval"]
    assert lower_bound > -24  # a random policy scores -26.8


@pytest.fixture
def continuous_run():
    """The default name of a run that was trained with factory arguments."""
    arguments = "N = 2, continuous_actions = true"
    main(["train", MPE2_SPREAD, "--arguments", arguments, "--steps", "1", "--rollout", "64"])
    return "simple_spread_v4-1"


def test_factory_arguments_reach_the_env(continuous_run):
    assert load_policy(continuous_run).layout.bounds == ((0, 1),) * 5


def test_a_policy_is_refused_with_other_factory_arguments(continuous_run, capsys):
    with pytest.raises(SystemExit):
        main(["eval", MPE2_SPREAD, "--policy", continuous_run, "--arguments", "N = 3"])
    assert "options that it was trained with" in capsys.readouterr().err


@pytest.fixture(scope="module")
def pincer_run(tmp_path_factory):
    run_directory = tmp_path_factory.mktemp("runs") / "pincer"
    settings = "--hunters 3 --steps 300000 --threads 1"
    main([*f"train pincer:GAME {settings} --out".split(), str(run_directory)])
    return run_directory


def test_the_example_game_is_learned(pincer_run):
    # An episode ends when the ball is caught, or after 60 steps.
    assert evaluate("pincer", "random", hunters=3, games=200)["steps"] > 55
    assert evaluate("pincer", pincer_run, hunters=3, games=200)["steps"] < 30


def test_the_example_game_is_drawn_from_its_positions(pincer_run):
    images = []
    for seed in (0, 1):
        command = f"watch pincer:GAME --hunters 3 --seed {seed} --out a.png --policy"
        main([*command.split(), str(pincer_run)])
        with Image.open("a.png") as image:
            images.append(np.array(image))
    assert not np.array_equal(*images)


def test_the_example_game_does_not_depend_on_the_batch_size():
    small_batch_obs = make("pincer:GAME", 2).reset().obs
    large_batch_obs = make("pincer:GAME", 40).reset().obs
    np.testing.assert_array_equal(small_batch_obs, large_batch_obs[:2])


def test_a_goal_behind_a_constant_cost_is_found():
    """Random play almost never reaches Acrobot's goal, the only step whose reward is 0."""
    config = resolve_config(TrainConfig(ACROBOT, seed=1, threads=1))
    with create_learner(config) as learner:
        results = [learner.run_iteration(progress=0) for _ in range(12)]
        # No env has reached the time limit of 500 steps, so each finished episode is a success.
        assert sum(result.env_step_count for result in results) < 500 * learner.env_count
        batch = learner.collector.task_envs[0][0].env
        assert batch.state_dict()["episode_count"].sum() - batch.num_envs >= 10
