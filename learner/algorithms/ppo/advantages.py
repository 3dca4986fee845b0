"""Generalized advantage estimation (GAE) for teams whose agents can die during an episode."""

import operator
from dataclasses import dataclass, field

import torch
from torch import Tensor

from ...collection.base import RolloutBatch
from ...common.statistics import Moments
from ...networks.base import InputMoments


@dataclass(frozen=True)
class BatchMoments:
    """The moments of a batch before normalization. Those of several workers can be added."""

    value_target: Moments = field(default_factory=Moments)
    advantage: Moments = field(default_factory=Moments)
    inputs: InputMoments = ()

    def __add__(self, other: "BatchMoments") -> "BatchMoments":
        inputs = tuple(map(operator.add, self.inputs, other.inputs))
        return BatchMoments(
            value_target=self.value_target + other.value_target,
            advantage=self.advantage + other.advantage,
            inputs=inputs or self.inputs or other.inputs,
        )


def compute_gae(
    reward: Tensor, value: Tensor, done: Tensor, gamma: float, gae_lambda: float
) -> Tensor:
    """A[t] = r[t] + g V[t+1] - V[t] + g λ A[t+1], where g is 0 if `done[t]`, and else `gamma`.

    All are `[time, agent]`, and `value` has one more time step than the others.
    """
    discount = gamma * ~done
    advantage = reward + discount * value[1:] - value[:-1]
    for t in reversed(range(len(reward) - 1)):
        advantage[t].addcmul_(discount[t], advantage[t + 1], value=gae_lambda)
    return advantage


def compute_team_mean(values: Tensor, is_alive: Tensor, team_index: Tensor) -> Tensor:
    """Return, for each `[time, agent]`, the mean of `values` over its team's living agents."""

    def sum_by_team(summands: Tensor) -> Tensor:
        return torch.zeros_like(values).index_add_(1, team_index, summands)

    team_mean = sum_by_team(values * is_alive) / sum_by_team(is_alive.float()).clamp(min=1)
    return team_mean.index_select(1, team_index)


def estimate_advantages(
    rollout: RolloutBatch,
    *,
    gamma: float,
    gae_lambda: float,
    team_reward: float,
    value_mean: float,
    value_std: float,
) -> tuple[Tensor, Tensor]:
    """Return the advantages and the value targets, as `[horizon, agent]` in units of reward.

    `team_reward` is the weight of the team's mean reward in each agent's reward. `value_mean` and
    `value_std` denormalize `rollout.value`.
    """
    is_alive = rollout.row_index >= 0
    value = rollout.value.take(rollout.row_index) * value_std + value_mean
    value = torch.where(is_alive, value, 0.0)
    reward = rollout.reward
    has_teammates = len(rollout.team_index) > rollout.team_count
    if has_teammates:
        # An agent that dies bootstraps from the mean value of its living teammates, so that its
        # earlier actions get credit for the part of the team's return that it still receives.
        dead_agent_fraction = 1 if rollout.rewards_dead_agents else team_reward
        team_value = compute_team_mean(value, is_alive, rollout.team_index)
        value = torch.where(is_alive, value, dead_agent_fraction * team_value)
        team_mean_reward = compute_team_mean(reward, is_alive[:-1], rollout.team_index)
        reward = reward.lerp(team_mean_reward, team_reward)
    advantage = compute_gae(reward, value, rollout.done, gamma, gae_lambda)
    return advantage, advantage + value[:-1]
