from functools import partial

import pytest
import torch
from support.ppo import EchoEnv, collect_train_batch, create_small_learner
from support.training import SMALL_SETTINGS

from furball.core.envs.episode_stats import EpisodeStats
from furball.learner import collector_factory
from furball.learner.networks.base import PolicyInput

SHAPING_TERMS = ("detection", "lock", "approach")


@pytest.mark.parametrize("is_truncated", [False, True])
def test_only_truncation_bootstraps_from_the_final_observation(is_truncated):
    gamma = 0.5
    learner = create_small_learner(partial(EchoEnv, is_truncated=is_truncated), gamma=gamma)
    network = learner.ppo.network
    network.state_dict()["actor.2.weight"][-1] = 0.1  # the weights of the value output
    final_obs = torch.full((1, EchoEnv.FEATURE_COUNT), EchoEnv.FINAL_OBS_VALUE)
    _, final_value, _ = network(PolicyInput(final_obs))
    assert final_value.item() > 1

    rollout = learner.collect_rollout(progress=0)

    row_index = rollout.row_index[:-1]
    is_correct = rollout.actions[row_index, 0] == rollout.inputs.obs[row_index].argmax(-1)
    bootstrap_value = gamma * final_value.item() if is_truncated else 0.0
    torch.testing.assert_close(rollout.reward, is_correct.float() + bootstrap_value)
    assert rollout.done.all()


def test_only_living_agents_are_recorded():
    learner = create_small_learner(options={"stage": 7})

    rollout = learner.collect_rollout(progress=0)

    # Stage 7 has teams of varying size, and an absent agent's observation is all zeros.
    row_indices = rollout.row_index[:-1][rollout.row_index[:-1] >= 0]
    assert len(row_indices) < 0.8 * SMALL_SETTINGS["rollout"]
    assert rollout.inputs.obs[row_indices].any(dim=1).all()


def test_only_living_agents_count_as_samples():
    rollout = create_small_learner(options={"stage": 7}).collect_rollout(progress=0)

    result = create_small_learner(options={"stage": 7}).run_iteration(progress=0)

    assert result.sample_count == (rollout.row_index[:-1] >= 0).sum()


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_rollout_holds_the_observations_of_the_learners_agents(precision):
    learner = create_small_learner(precision=precision, options={"stage": 5})
    learner.run_iteration(progress=0)
    (task_env,) = learner.collector.task_envs[0]

    rollout = learner.collect_rollout(progress=0)

    last_row_indices = rollout.row_index[-1][rollout.row_index[-1] >= 0]
    recorded_obs = rollout.inputs.obs[last_row_indices]
    env_obs = torch.from_numpy(task_env.step.obs).flatten(0, 1)[task_env.learner_rows]
    assert torch.equal(recorded_obs, env_obs.to(recorded_obs.dtype))


def test_learner_alternates_teams_between_envs():
    (task_env,) = create_small_learner(options={"stage": 5}).collector.task_envs[0]

    # Each env has two agents per team: team 0 of env 0, team 1 of env 1, and team 0 of env 2.
    assert task_env.learner_rows[:6].tolist() == [0, 1, 4 + 2, 4 + 3, 8, 9]


@pytest.mark.parametrize("overrides", [{}, {"rnn_hidden_size": 8, "algo": "mappo"}], ids=str)
def test_two_pipeline_stages_record_consistent_rows(overrides, monkeypatch):
    monkeypatch.setattr(collector_factory, "PIPELINE_DEPTHS", {"cpu": 2})
    learner = create_small_learner(options={"stage": 7, "time_limit": 10}, **overrides)
    assert len(learner.collector.task_envs[0]) == 2
    learner.run_iteration(progress=0)

    batch = collect_train_batch(learner)

    logits, value = learner.ppo.evaluate_network(batch)
    log_prob, _ = learner.ppo.distribution.evaluate_actions(
        logits, batch.action_mask, batch.actions
    )
    is_valid = batch.is_valid
    torch.testing.assert_close(log_prob[is_valid], batch.log_prob[is_valid], atol=1e-4, rtol=0)
    torch.testing.assert_close(value[is_valid], batch.value[is_valid], atol=1e-4, rtol=0)


def sum_rewards(progress):
    learner = create_small_learner(options={"stage": 1, "time_limit": 100})
    stats = EpisodeStats()
    for _ in range(8):
        stats += learner.run_iteration(progress).episode_stats["scenario"]
    return stats.reward_sums


def test_shaping_rewards_are_given_at_the_start_of_training():
    reward_sums = sum_rewards(progress=0)

    assert reward_sums["detection"] > 0
    assert reward_sums["lock"] > 0


def test_only_shaping_rewards_are_annealed_to_zero():
    reward_sums = sum_rewards(progress=0.99)

    assert [reward_sums[term] for term in SHAPING_TERMS] == [0, 0, 0]
    assert reward_sums["outcome"] != 0
    assert reward_sums["damage"] > 0
