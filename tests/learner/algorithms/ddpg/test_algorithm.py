import numpy as np
import pytest
import torch
from support.off_policy import create_small_ddpg_learner

from furball.learner.algorithms.ddpg.algorithm import compute_optimism_weights

# Tag's sizes.
AGENT_COUNT = 4
FEATURE_COUNT = 16
ACTION_SIZE = 5


@pytest.mark.parametrize(
    ("algo", "expected_obs_agents", "expected_replayed_agents"),
    [("maddpg", [0, 1, 2, 3], [0, 2, 3]), ("ddpg", [1], [])],
)
def test_only_a_central_critic_reads_other_agents(
    algo, expected_obs_agents, expected_replayed_agents
):
    ddpg = create_small_ddpg_learner(iteration_count=2, algo=algo).ddpg
    obs = torch.rand(AGENT_COUNT, FEATURE_COUNT, 8, requires_grad=True)
    replayed_actions = torch.rand(AGENT_COUNT, ACTION_SIZE, 8, requires_grad=True)
    policy_actions = torch.rand(AGENT_COUNT, ACTION_SIZE, 8, requires_grad=True)

    q_values = ddpg.compute_q_values(obs, replayed_actions, ddpg.critic.weights, policy_actions)

    def list_agents_read_by_critic_1(inputs):
        (gradient,) = torch.autograd.grad(
            q_values[1].sum(), inputs, retain_graph=True, materialize_grads=True
        )
        return np.flatnonzero(gradient.flatten(1).any(1)).tolist()

    assert list_agents_read_by_critic_1(obs) == expected_obs_agents
    assert list_agents_read_by_critic_1(replayed_actions) == expected_replayed_agents
    assert list_agents_read_by_critic_1(policy_actions) == [1]


@pytest.mark.parametrize(
    ("is_terminated", "expected_target"), [(True, 0.5 * 4), (False, 0.5 * 4 + 0.8 * 10)]
)
def test_target_bootstraps_from_the_target_critic_unless_terminated(is_terminated, expected_target):
    learner = create_small_ddpg_learner(iteration_count=1, reward_scale=0.5, gamma=0.8)
    target_weights = learner.ddpg.critic.target_weights
    target_weights[:] = 0
    target_weights[:, -1] = 10  # the output bias, which is now every Q-value
    batch = learner.buffer[np.array([0])]._replace(
        reward=np.full((1, AGENT_COUNT), 4, np.float32), is_terminated=np.array([is_terminated])
    )

    assert learner.ddpg.compute_targets(batch).tolist() == [[expected_target]] * AGENT_COUNT


def test_optimism_favors_the_highest_q_values():
    q_values = torch.tensor([[0.0, 2.0]])  # with std 1, the weights' ratio is exp(2 * optimism)

    weights = compute_optimism_weights(q_values, optimism=np.log(3) / 2)

    torch.testing.assert_close(weights, torch.tensor([[0.5, 1.5]]))


def test_zero_optimism_weights_all_samples_equally():
    assert compute_optimism_weights(torch.tensor([[0.0, 2.0]]), optimism=0).tolist() == [[1, 1]]
