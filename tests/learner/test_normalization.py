"""Training on a user's game does not depend on the units of its observations and rewards."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors import safe_open
from support.space_envs import SIGN, SIGN_TIME_LIMIT, UNLIKE_BOXES
from torch import nn

from furball.core import UserError, evaluate, load_policy
from furball.core.policies.device_policy import DeviceRows, create_device_policy
from furball.core.policies.neural import build_policy
from furball.core.registry import find_game
from furball.learner import TrainConfig, train
from furball.learner.config.resolve import resolve_config
from furball.learner.distributed.ddpg import DDPGWorker
from furball.learner.factory import create_learner

COMMON = {"width": 16, "minibatch": 64, "threads": 1, "precision": "float32", "eval_fraction": 0}
ON_POLICY = COMMON | {"rollout": 128, "horizon": 8, "epochs": 2, "learning_rate": 0.02}
OFF_POLICY = COMMON | {"rollout": 16, "minibatch": 16, "buffer_size": 1024, "learning_rate": 0.01}
SETTINGS = {
    "ppo": ON_POLICY,
    "mappo": ON_POLICY | {"algo": "mappo"},
    "maddpg": OFF_POLICY | {"algo": "maddpg", "gamma": 0.5, "critic_learning_rate": 0.02},
}
SHIFTED = {"offset": 300.0}
OBS = np.float32([[[299.5, 0.5]], [[300.5, -0.5]]]).reshape(2, 2, 1)  # [env, agent, feature]


def train_policy(options, settings, iteration_count=3):
    with create_learner(resolve_config(TrainConfig(SIGN, options, **settings))) as learner:
        for _ in range(iteration_count):
            learner.run_iteration(progress=0)
        return learner.export_policy()


def read_format(run_directory):
    with safe_open(run_directory / "policy.safetensors", "numpy") as policy_file:
        return json.loads(policy_file.metadata()["furball"])["format"]


@pytest.fixture(scope="module")
def shifted_run(tmp_path_factory):
    run_directory = tmp_path_factory.mktemp("runs") / "shifted"
    return train(TrainConfig(SIGN, SHIFTED, out=run_directory, steps=1024, **ON_POLICY))


@pytest.mark.parametrize(
    "settings",
    [SETTINGS["mappo"] | {"precision": "bfloat16"}, SETTINGS["maddpg"] | {"epochs": 3}],
    ids=["mappo_bfloat16", "maddpg"],
)
def test_shifted_observations_are_learned(settings):
    run_directory = train(TrainConfig(SIGN, SHIFTED, steps=2500, **settings))
    result = evaluate(SIGN, run_directory, games=64, **SHIFTED)
    assert result["mean_return"] > 0.9 * SIGN_TIME_LIMIT


@pytest.mark.parametrize("algorithm", SETTINGS)
@pytest.mark.parametrize("scale", [2.0**-30, 2.0**30])  # a power of two changes no rounding
def test_the_weights_do_not_depend_on_the_units(algorithm, scale):
    expected = train_policy({}, SETTINGS[algorithm]).arrays
    actual = train_policy({"obs_scale": scale, "reward_scale": scale}, SETTINGS[algorithm]).arrays
    for name in expected.keys() - {"0/obs_mean", "0/obs_scale"}:
        np.testing.assert_allclose(actual[name], expected[name], atol=1e-6, err_msg=name)


def test_fine_tuning_does_not_depend_on_the_unit_of_the_rewards(shifted_run):
    settings = ON_POLICY | {"init": str(shifted_run)}
    actual = train_policy(SHIFTED | {"reward_scale": 2.0**-30}, settings).arrays
    np.testing.assert_equal(actual, train_policy(SHIFTED, settings).arrays)


def test_fine_tuning_starts_from_the_initial_policy(shifted_run):
    policy = train_policy(SHIFTED, ON_POLICY | {"init": str(shifted_run)}, iteration_count=0)
    np.testing.assert_equal(policy.arrays, load_policy(shifted_run).arrays)


def test_fine_tuning_an_unnormalized_policy_keeps_raw_observations():
    initial_run = train(TrainConfig(SIGN, steps=1, obs_normalization="none", **ON_POLICY))
    policy = train_policy({}, ON_POLICY | {"init": str(initial_run)}, iteration_count=0)
    np.testing.assert_equal(policy.arrays, load_policy(initial_run).arrays)


def build_mlp(feature_count, logit_count):
    return nn.Sequential(nn.Linear(feature_count, 8), nn.Tanh(), nn.Linear(8, logit_count))


def build_unexportable_mlp(feature_count, logit_count):
    return nn.Sequential(nn.Linear(feature_count, 8), nn.GELU(), nn.Linear(8, logit_count))


@pytest.mark.filterwarnings("ignore:this network will not export")
@pytest.mark.parametrize("network", [build_mlp, build_unexportable_mlp])
def test_a_custom_network_acts_on_standardized_observations(network):
    settings = ON_POLICY | {"network": network}
    policy = train_policy({}, settings, iteration_count=8)
    obs = np.float32([[[0.5]]])
    assert policy.probabilities(obs)[0, 0, 1] > 0.8
    policy.arrays["obs_mean"] += 1
    assert policy.probabilities(obs)[0, 0, 1] < 0.2


@pytest.mark.parametrize("algorithm", ["mappo", "maddpg"])
def test_a_resumed_run_keeps_its_statistics(algorithm):
    config = resolve_config(TrainConfig(SIGN, SHIFTED, **SETTINGS[algorithm]))
    with create_learner(config) as learner, create_learner(config) as resumed_learner:
        learner.run_iteration(progress=0)
        resumed_learner.load_state_dict(learner.state_dict())
        name = "ddpg" if algorithm == "maddpg" else "ppo"
        np.testing.assert_equal(resumed_learner.state_dict()[name], learner.state_dict()[name])
        mean = resumed_learner.export_policy().arrays["0/obs_mean"]
    assert mean == pytest.approx([300], abs=0.3)


def test_a_ddpg_worker_acts_with_the_statistics_of_the_driver():
    config = resolve_config(TrainConfig(SIGN, SHIFTED, **SETTINGS["maddpg"]))
    worker = DDPGWorker(config, find_game(SIGN))
    with create_learner(config) as learner:
        for _ in range(8):
            learner.run_iteration(progress=0)
        step = worker.collect_transitions(learner.ddpg.actor.model_state_dict(), 0).steps[0]
        expected = learner.export_policy().act(step.obs)[..., 0]
    np.testing.assert_array_equal(step.actions.argmax(axis=2), expected)


def test_a_device_policy_applies_the_statistics(shifted_run):
    trained = load_policy(shifted_run)
    policy = build_policy(trained.layout, trained.layers, trained.arrays, trained.roles, True)
    rows = DeviceRows(
        obs=torch.from_numpy(OBS).flatten(0, 1),
        mask=torch.ones((4, 2), dtype=torch.bool),
        hidden_state=torch.empty((4, 0)),
        agent_index=torch.arange(4) % 2,
    )
    device_policy = create_device_policy(policy, torch.device("cpu"))
    assert device_policy.compute_actions(rows, torch.Generator()).ravel().tolist() == [0, 1, 1, 0]


def test_incomplete_statistics_are_refused(shifted_run):
    policy = load_policy(shifted_run)
    del policy.arrays["1/obs_scale"]
    with pytest.raises(UserError, match="no float32 array obs_scale"):
        build_policy(policy.layout, policy.layers, policy.arrays, policy.roles)


def test_a_normalized_policy_has_format_2(shifted_run):
    assert read_format(shifted_run) == 2


@pytest.mark.parametrize(("game", "expected"), [(SIGN, 1), (UNLIKE_BOXES, 2)])
def test_an_unnormalized_policy_has_format_1_unless_its_layout_is_new(game, expected):
    config = TrainConfig(game, out=Path("run"), steps=1, obs_normalization="none", **ON_POLICY)
    assert read_format(train(config)) == expected


@pytest.mark.parametrize(("game", "expected"), [("my_game", "running"), ("spread", "none")])
def test_only_a_game_that_is_not_built_in_is_normalized_by_default(game, expected):
    game_spec = replace(find_game("spread"), name=game)
    config = resolve_config(TrainConfig("spread"), game_spec)
    assert config.network.obs_normalization == expected
