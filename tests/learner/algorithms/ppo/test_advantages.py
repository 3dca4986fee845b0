import pytest
import torch

from furball.learner.algorithms.ppo.advantages import (
    compute_gae,
    compute_team_mean,
    estimate_advantages,
)
from furball.learner.algorithms.ppo.train_batch import build_train_batch
from furball.learner.collection.base import ROW_BLOCK_SIZE, RolloutBatch
from furball.learner.networks.base import PolicyInput


def create_rollout(row_index, row_values, rewards_dead_agents=True):
    """Two steps of two teammates. The second earns 4 and dies; the first then earns 10."""
    value = torch.zeros(ROW_BLOCK_SIZE)
    value[: len(row_values)] = torch.tensor(row_values)
    unused_rows = torch.zeros(ROW_BLOCK_SIZE, 1)
    return RolloutBatch(
        inputs=PolicyInput(unused_rows),
        action_mask=unused_rows,
        actions=unused_rows,
        log_prob=unused_rows,
        value=value,
        train_row_count=ROW_BLOCK_SIZE,
        row_index=torch.tensor(row_index),
        reward=torch.tensor([[0.0, 4], [10, 0]]),
        done=torch.tensor([[False, False], [True, True]]),
        team_index=torch.tensor([0, 0]),
        team_count=1,
        rewards_dead_agents=rewards_dead_agents,
        episodes=(),
        env_step_count=2,
    )


def create_compact_rollout(**overrides):
    """The survivor's value at the second step is 10."""
    return create_rollout([[0, 1], [2, -1], [3, 4]], [1, 2, 10, 99, 99], **overrides)


def compute_one_step_targets(rollout, team_reward):
    advantage, value_target = estimate_advantages(
        rollout, gamma=1, gae_lambda=0, team_reward=team_reward, value_mean=0, value_std=1
    )
    batch = build_train_batch(rollout, advantage, value_target)
    return batch.value_target[batch.is_valid].tolist()


def test_gae_matches_a_hand_calculation():
    reward = torch.tensor([[1.0], [0], [2]])
    value = torch.tensor([[0.5], [1], [3], [4]])
    done = torch.tensor([[False], [True], [False]])

    advantage = compute_gae(reward, value, done, gamma=0.5, gae_lambda=0.8)

    last = 2 + 0.5 * 4 - 3
    terminal = 0 - 1
    first = (1 + 0.5 * 1 - 0.5) + 0.5 * 0.8 * terminal
    assert advantage.ravel().tolist() == pytest.approx([first, terminal, last])


def test_team_mean_covers_only_living_agents():
    values = torch.tensor([[1.0, 3, 99, 8, 99]])
    is_alive = torch.tensor([[True, True, False, True, False]])

    team_mean = compute_team_mean(values, is_alive, team_index=torch.tensor([0, 0, 0, 1, 2]))

    assert team_mean.tolist() == [[2, 2, 2, 8, 0]]


def test_dead_agent_bootstraps_from_the_value_of_its_teammates():
    targets = compute_one_step_targets(create_compact_rollout(), team_reward=0)

    assert targets == [0 + 10, 4 + 10, 10]


@pytest.mark.parametrize(("team_reward", "first_rewards"), [(1, (2, 2)), (0.5, (1, 3))])
def test_team_reward_mixes_in_the_mean_reward(team_reward, first_rewards):
    targets = compute_one_step_targets(create_compact_rollout(), team_reward)

    assert targets == [first_rewards[0] + 10, first_rewards[1] + 10, 10]


def test_unrewarded_dead_agent_bootstraps_only_from_the_team_reward():
    rollout = create_compact_rollout(rewards_dead_agents=False)

    targets = compute_one_step_targets(rollout, team_reward=0.5)

    assert targets == [1 + 10, 3 + 0.5 * 10, 10]


def test_fixed_shape_rollout_gives_the_same_targets_as_a_compact_one():
    # Row 3 is the dead agent's, and its value must be ignored.
    rollout = create_rollout([[0, 1], [2, -1], [4, 5]], [1, 2, 10, -77, 99, 99])

    targets = compute_one_step_targets(rollout, team_reward=0.5)

    assert targets == compute_one_step_targets(create_compact_rollout(), team_reward=0.5)
