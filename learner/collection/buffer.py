"""The rows that collectors record, and the forward pass that fills them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ...core.envs.base import Layout
from ..networks.base import ActorCritic, PolicyInput
from ..networks.distributions import ActionDistribution, create_distribution
from .base import ROW_BLOCK_SIZE, RolloutBatch, TaskResult


class ObservationRows(NamedTuple):
    """What actions are sampled from."""

    inputs: PolicyInput
    action_mask: Tensor


class PolicyOutput(NamedTuple):
    actions: Tensor
    log_prob: Tensor
    value: Tensor  # normalized


def run_policy(
    network: ActorCritic,
    distribution: ActionDistribution,
    observations: ObservationRows,
    noise: Tensor,
) -> tuple[PolicyOutput, Tensor | None]:
    """Sample the actions of one time step. Also return the next hidden state, if there is one."""
    logits, value, hidden_state = network(observations.inputs)
    actions, log_prob = distribution.sample_actions(logits, observations.action_mask, noise)
    return PolicyOutput(actions, log_prob, value), hidden_state


@dataclass(frozen=True, kw_only=True)
class InputSpec:
    """The fields of `PolicyInput` to record. A size of 0 omits the field."""

    layout: Layout
    dtype: torch.dtype  # of `obs` and `critic_state`
    critic_state_size: int
    hidden_size: int
    has_agent_index: bool

    def allocate_rows(self, row_count: int, device: torch.device) -> ObservationRows:
        """Return rows that are valid as padding: finite, and with every choice legal."""

        def allocate_features(size: int, dtype: torch.dtype) -> Tensor:
            return torch.zeros((row_count, size), dtype=dtype, device=device)

        inputs = PolicyInput(obs=allocate_features(len(self.layout.features), self.dtype))
        if self.critic_state_size:
            critic_state = allocate_features(self.critic_state_size, self.dtype)
            inputs = inputs._replace(critic_state=critic_state)
        if self.hidden_size:
            inputs = inputs._replace(
                hidden_state=allocate_features(self.hidden_size, torch.float32),
                is_first=torch.ones(row_count, dtype=torch.bool, device=device),
            )
        if self.has_agent_index:
            agent_index = torch.zeros(row_count, dtype=torch.int64, device=device)
            inputs = inputs._replace(agent_index=agent_index)
        mask_shape = (row_count, sum(self.layout.heads))
        return ObservationRows(inputs, torch.ones(mask_shape, dtype=torch.bool, device=device))


class RewardTrace:
    """Host arrays `[time, agent]` over all the agents of a rollout's envs, on both teams.

    `team_keys[agent]` is any integer that only the agents of one team in one env share.
    """

    def __init__(self, horizon: int, team_keys: np.ndarray) -> None:
        agent_count = len(team_keys)
        self.team_keys = team_keys
        # The agent is alive and controlled by the learner, so the step has a row in the buffer.
        self.has_row = np.zeros((horizon + 1, agent_count), bool)
        self.reward = np.zeros((horizon, agent_count), np.float32)
        self.done = np.zeros((horizon, agent_count), bool)


class RolloutBuffer:
    """Holds `capacity` rows on `device`.

    `build_batch` expects one for each true cell of `RewardTrace.has_row`, in order.
    """

    def __init__(self, input_spec: InputSpec, capacity: int, device: torch.device) -> None:
        layout = input_spec.layout
        action_dtype = create_distribution(layout).action_dtype
        self.observations = input_spec.allocate_rows(capacity, device)
        self.outputs = PolicyOutput(
            actions=torch.zeros((capacity, len(layout.heads)), dtype=action_dtype, device=device),
            log_prob=torch.zeros(capacity, device=device),
            value=torch.zeros(capacity, device=device),
        )
        self.row_count = 0
        self._device = device

    def build_batch(
        self,
        trace: RewardTrace,
        episodes: Sequence[TaskResult],
        env_step_count: int,
        rewards_dead_agents: bool,
    ) -> RolloutBatch:
        """Return views of the rows, with `trace` reduced to the agents that have any row."""
        agent_indices = np.flatnonzero(trace.has_row.any(axis=0))
        has_row = trace.has_row.take(agent_indices, axis=1)
        row_index = np.full(has_row.shape, -1, np.int64)
        row_index[has_row] = np.arange(self.row_count)
        sample_count = np.count_nonzero(has_row[:-1])
        teams, team_index = np.unique(trace.team_keys[agent_indices], return_inverse=True)
        return RolloutBatch(
            inputs=self.observations.inputs,
            action_mask=self.observations.action_mask,
            actions=self.outputs.actions,
            log_prob=self.outputs.log_prob,
            value=self.outputs.value,
            train_row_count=math.ceil(sample_count / ROW_BLOCK_SIZE) * ROW_BLOCK_SIZE,
            row_index=self._move_to_device(row_index),
            reward=self._move_to_device(trace.reward.take(agent_indices, axis=1)),
            done=self._move_to_device(trace.done.take(agent_indices, axis=1)),
            team_index=self._move_to_device(team_index),
            team_count=len(teams),
            rewards_dead_agents=rewards_dead_agents,
            episodes=tuple(episodes),
            env_step_count=env_step_count,
        )

    def _move_to_device(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self._device)
