import pytest
import torch
from support.device_learners import SHORT_DUEL, VARIANTS, create_device_learner
from support.ppo import collect_train_batch, create_small_learner, run_iterations
from support.training import DEVICES

from furball.core.envs.episode_stats import EpisodeStats
from furball.learner.common.cuda_graphs import WARM_UP_CALL_COUNT
from furball.learner.common.statistics import Moments

pytestmark = pytest.mark.parametrize("device", DEVICES)


def sum_episode_stats(learner, rollout_count):
    rollouts = [learner.collect_rollout(progress=0) for _ in range(rollout_count)]
    return sum((task.stats for rollout in rollouts for task in rollout.episodes), EpisodeStats())


@pytest.mark.parametrize("variant", VARIANTS)
def test_importance_ratio_is_one_before_the_first_gradient_step(device, variant):
    learner = create_device_learner(device, **VARIANTS[variant])
    run_iterations(learner, WARM_UP_CALL_COUNT + 1 if device == "cuda" else 1)
    minibatch = next(learner.ppo.iterate_minibatches(collect_train_batch(learner)))

    logits, value = learner.ppo.evaluate_network(minibatch)
    log_prob, _ = learner.ppo.distribution.evaluate_actions(
        logits, minibatch.action_mask, minibatch.actions
    )

    is_valid = minibatch.is_valid
    assert is_valid.sum() > 100
    torch.testing.assert_close(log_prob[is_valid], minibatch.log_prob[is_valid], atol=1e-4, rtol=0)
    torch.testing.assert_close(value[is_valid], minibatch.value[is_valid], atol=1e-4, rtol=0)


@pytest.mark.parametrize("opponent", ["rookie", "self"])
def test_rollout_has_the_configured_sample_count(device, opponent):
    learner = create_device_learner(device, opponent=opponent)

    assert learner.run_iteration(progress=0).sample_count == 2048


def test_statistics_agree_with_those_of_the_cpu_collector(device):
    settings = {"options": {"stage": 4, "time_limit": 60}, "init": "cadet", "opponent": "rookie"}
    settings |= {"rollout": 8192, "horizon": 64}
    expected = sum_episode_stats(create_small_learner(**settings, threads=1), rollout_count=4)

    actual = sum_episode_stats(create_device_learner(device, **settings), rollout_count=4)

    assert actual.episode_count == pytest.approx(expected.episode_count, rel=0.1)
    assert actual.return_sum == pytest.approx(expected.return_sum, rel=0.25)
    assert actual.reward_sums.keys() == expected.reward_sums.keys()
    for name in ("shots", "damage_dealt", "damage_taken"):
        assert actual.statistic_sums[name] == pytest.approx(expected.statistic_sums[name], rel=0.25)


def test_league_episodes_follow_the_configured_fractions(device):
    learner = create_device_learner(device, opponent="league", league=(0.5, 0.5, 0), horizon=32)
    for _ in range(4):  # the first episodes are against the task's own opponent
        learner.collect_rollout(progress=0)
    episode_counts = {}
    for _ in range(12):
        (result,) = learner.collect_rollout(progress=0).episodes
        for opponent_id, match in result.match_results.items():
            kind = learner.coordinator.pool.members[opponent_id].kind
            episode_counts[kind] = episode_counts.get(kind, 0) + match.episode_count

    assert episode_counts.keys() == {"learner", "past"}
    assert episode_counts["past"] == pytest.approx(episode_counts["learner"], rel=0.4)


def test_each_episode_keeps_one_opponent(device):
    learner = create_device_learner(device, opponent="league", horizon=32)
    run_iterations(learner, 3)

    rollout = learner.collect_rollout(progress=0)

    has_row = rollout.row_index >= 0
    has_changed = has_row[1:] != has_row[:-1]
    assert has_changed.any()
    assert not (has_changed & ~rollout.done).any()  # nobody dies in so short an episode


def test_checkpoint_moves_between_collectors(device):
    settings = {"options": SHORT_DUEL, "width": 32, "opponent": "league"}
    source = create_small_learner(**settings, threads=1)
    run_iterations(source, 1)
    for target in (create_device_learner(device, **settings), create_small_learner(**settings)):
        target.load_state_dict(source.state_dict())

        expected = source.ppo.model_state_dict()["network"]
        torch.testing.assert_close(target.ppo.model_state_dict()["network"], expected)
        assert len(target.coordinator.pool.past_policies) == 1
        assert target.run_iteration(progress=0).sample_count > 1000
        source = target


def test_resumed_run_starts_episodes_that_it_has_not_played(device):
    learner = create_device_learner(device)
    first_obs = learner.collect_rollout(progress=0).inputs.obs[:64].clone()

    learner.load_state_dict(learner.state_dict())

    assert not torch.equal(learner.collect_rollout(progress=0).inputs.obs[:64], first_obs)


def test_truncated_episode_bootstraps_as_on_the_cpu(device):
    settings = {"game": "spread", "options": {"time_limit": 4}, "algo": "mappo", "width": 32}
    learners = [create_small_learner(**settings), create_device_learner(device, **settings)]
    final_rewards = []
    for learner in learners:
        learner.ppo.value_normalizer.update_moments(Moments(count=1, total=100, square_total=10001))
        rollout = learner.collect_rollout(progress=0)
        assert rollout.reward[~rollout.done].max() <= 0
        final_rewards.append(rollout.reward[rollout.done].mean().item())

    expected, actual = final_rewards
    assert expected > 80
    assert actual == pytest.approx(expected, abs=0.3)


def test_policy_learns_spread(device):
    def measure_return():
        stats = sum_episode_stats(learner, rollout_count=2)
        return stats.return_sum / stats.episode_count

    learner = create_device_learner(device, game="spread", options={}, rollout=7500, horizon=25)
    initial_return = measure_return()

    run_iterations(learner, 15)

    assert measure_return() > initial_return + 4
