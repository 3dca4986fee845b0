"""Whole training runs of PPO and MAPPO."""

import numpy as np
import pytest
from support.ppo import (
    NETWORK_VARIANTS,
    EchoEnv,
    RecallEnv,
    create_learner,
    create_small_learner,
    create_tiny_config,
    run_iterations,
)
from support.training import DEVICES, create_small_config

from furball.core import UserError, evaluate, load_policy, make
from furball.core.storage.metrics import read_metrics
from furball.learner import TrainConfig, train


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    "overrides",
    [
        {},
        {"optimizer": "adam", "activation": "tanh", "depth": 1, "learning_rate": 0.02},
        {"precision": "bfloat16", "epochs": 2},
    ],
    ids=str,
)
def test_ppo_solves_an_identity_task(overrides, device):
    learner = create_small_learner(EchoEnv, width=32, device=device, **overrides)

    run_iterations(learner, 25)

    one_hot_obs = np.eye(EchoEnv.FEATURE_COUNT)[None]
    probabilities = learner.export_policy().probabilities(one_hot_obs)[0]
    assert probabilities.diagonal().min() > 0.9


@pytest.fixture(scope="module", params=DEVICES)
def recurrent_policy(request):
    learner = create_small_learner(
        RecallEnv, width=32, depth=1, rnn_hidden_size=16, device=request.param
    )
    run_iterations(learner, 40)
    return learner.export_policy()


def test_recurrent_policy_learns_to_remember(recurrent_policy):
    episode_count = 3
    env = RecallEnv(num_envs=200, seed=5)
    step = env.reset()
    reward_sum = 0

    for _ in range(episode_count * RecallEnv.EPISODE_LENGTH):
        step = env.step(recurrent_policy.act(step.obs, step.mask, step.first))
        reward_sum += step.reward.mean()

    assert reward_sum / episode_count > 0.9


def test_recurrent_policy_requires_episode_starts(recurrent_policy):
    step = RecallEnv(num_envs=200, seed=5).reset()

    with pytest.raises(UserError, match="first"):
        recurrent_policy.act(step.obs)


@pytest.fixture(scope="module")
def continuous_run(tmp_path_factory):
    config = TrainConfig(
        "spread",
        {"continuous": True},
        steps=600_000,
        rollout=9600,
        minibatch=1024,
        width=32,
        threads=1,
        out=tmp_path_factory.mktemp("runs") / "continuous",
    )
    return train(config)


def test_ppo_learns_continuous_actions(continuous_run):
    result = evaluate("spread", continuous_run, continuous=True)

    assert result["mean_return"] > -21  # a random policy gets -25


def test_continuous_actions_stay_within_their_bounds(continuous_run):
    env = make("spread", 50, continuous=True)

    actions = load_policy(continuous_run).act(env.reset().obs)

    assert actions.shape == (env.num_envs, len(env.team), len(env.heads))
    assert 0 <= actions.min() < actions.max() <= 1


@pytest.mark.parametrize("device", DEVICES)
def test_curriculum_soon_learns_to_beat_veteran(device):
    config = TrainConfig(
        steps=8_000_000,
        width=64,
        rollout=24_576,
        minibatch=4096,
        stage_budget=0.1,
        threads=1,
        device=device,
    )

    assert evaluate("air", train(config), "veteran")["win_rate"] >= 0.7


@pytest.fixture(scope="module", params=DEVICES)
def device_name(request):
    return request.param


@pytest.fixture(scope="module", params=["rookie", "self", "saved", "league"])
def opponent_run(request, device_name, short_run, tmp_path_factory):
    """The directory of a short 2v2 run against each kind of opponent."""
    config = create_small_config(
        steps=8000,
        opponent=str(short_run) if request.param == "saved" else request.param,
        options={"stage": 5, "time_limit": 20},
        device=device_name,
        out=tmp_path_factory.mktemp("runs") / request.param,
    )
    return train(config)


def test_run_spends_its_budget_on_whole_episodes(opponent_run):
    metrics = read_metrics(opponent_run)[-1]

    assert metrics["steps"] >= 8000
    assert metrics["games"] > 0


def test_logged_reward_shares_sum_to_one(opponent_run):
    metrics = read_metrics(opponent_run)[-1]

    shares = [value for name, value in metrics.items() if name.startswith("share.")]

    assert sum(shares) == pytest.approx(1)


def test_run_writes_tensorboard_events(opponent_run):
    assert list(opponent_run.glob("events.out.tfevents.*"))


def test_saved_policy_acts_in_another_scenario(opponent_run):
    duel = make("air")

    actions = load_policy(opponent_run).act(duel.reset().obs)

    assert actions.shape == (1, 2, len(duel.heads))


def train_first_layer(seed):
    return load_policy(train(create_small_config(steps=6000, seed=seed))).arrays["0.weight"]


def test_seed_determines_the_policy_under_a_step_budget():
    weight = train_first_layer(seed=0)

    assert np.array_equal(train_first_layer(seed=0), weight)
    assert not np.array_equal(train_first_layer(seed=1), weight)


@pytest.mark.parametrize("variant", NETWORK_VARIANTS)
def test_loaded_learner_continues_bit_for_bit(variant):
    config = create_tiny_config(**{"schedule": "constant"} | NETWORK_VARIANTS[variant])
    learner = create_learner(config)
    learner.run_iteration(progress=0)
    loaded_learner = create_learner(config)

    loaded_learner.load_state_dict(learner.state_dict())
    learner.run_iteration(progress=0.5)
    loaded_learner.run_iteration(progress=0.5)

    np.testing.assert_equal(loaded_learner.state_dict(), learner.state_dict())


@pytest.mark.parametrize("variant", NETWORK_VARIANTS)
def test_saved_policy_of_every_network_can_be_evaluated(variant):
    config = create_tiny_config(steps=3000, **NETWORK_VARIANTS[variant])

    result = evaluate(config.game, train(config), games=4, **config.options)

    assert result["games"] == 4
