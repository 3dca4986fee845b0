"""Assigns device policies to agents of a `DeviceEnv`, with shapes that never change."""

import numpy as np
import torch
from torch import Tensor

from ..envs.base import Step
from ..envs.device_env import DeviceEnv
from .device_policy import DevicePolicy, DeviceRows


class AgentSelection:
    """The agents of team `teams[env]` in each env, or all agents if `teams` is None.

    The selected teams must have one size. Their rows are ordered by agent, and then by env, which
    is the order of a `DeviceEnv`'s memory.
    """

    def __init__(self, env: DeviceEnv, teams: np.ndarray | None = None) -> None:
        if teams is None:
            agent_indices = np.tile(np.arange(len(env.team)), (env.num_envs, 1))
        else:
            agent_indices = np.nonzero(env.team == teams[:, None])[1].reshape(env.num_envs, -1)
        self._agent_indices = torch.tensor(agent_indices.T.copy(), device=env.device)
        self._has_all_agents = len(self._agent_indices) == len(env.team)
        self.agent_index = self._agent_indices.flatten()  # [row]
        self.row_count = len(self.agent_index)

    def select_agents(self, values: Tensor) -> Tensor:
        """Return `values[env, agent, ...]` as `[selected agent, env, ...]`, with any strides."""
        if self._has_all_agents:
            return values.transpose(0, 1)
        columns = values.movedim((1, 0), (-2, -1))
        indices = self._agent_indices.expand(*columns.shape[:-2], -1, -1)
        return columns.gather(-2, indices).movedim((-2, -1), (0, 1))

    def gather_rows(self, values: Tensor) -> Tensor:
        """Return `values[env, agent, ...]` as `[row, ...]`."""
        return self.select_agents(values).flatten(0, 1)

    def scatter_rows(self, destination: Tensor, rows: Tensor) -> None:
        """Write `rows[row, head]` to the selected agents of `destination[env, agent, head]`."""
        rows = rows.unflatten(0, self._agent_indices.shape)
        if self._has_all_agents:
            destination.transpose(0, 1).copy_(rows)
        else:
            indices = self._agent_indices[..., None].expand_as(rows)
            destination.transpose(0, 1).scatter_(0, indices, rows)

    def repeat_for_rows(self, values: Tensor) -> Tensor:
        """Return `values[env]` as `[row]`."""
        return values.repeat(len(self._agent_indices))


class DeviceLineup:
    """The policies that may control `selection`. Each keeps a hidden state for every row."""

    def __init__(self, selection: AgentSelection) -> None:
        self.policies: list[DevicePolicy | None] = []  # the caller acts for an entry that is None
        self._selection = selection
        self._hidden_states: list[Tensor] = []

    def add_policy(self, policy: DevicePolicy | None) -> int:
        """Append `policy`, and return its index."""
        shape = (self._selection.row_count, 0 if policy is None else policy.hidden_size)
        self._hidden_states.append(self._selection.agent_index.new_zeros(shape).float())
        self.policies.append(policy)
        return len(self.policies) - 1

    def write_actions(
        self,
        step: Step,
        actions: Tensor,
        rng: torch.Generator,
        policy_indices: Tensor | None = None,
    ) -> None:
        """Fill the selected agents of `actions[env, agent, head]`.

        `policy_indices[env]` selects among several policies, each of which runs in every env.
        """
        if not any(self.policies):
            return
        selection = self._selection
        obs, mask, first = map(torch.as_tensor, (step.obs, step.mask, step.first))
        obs = selection.gather_rows(obs)
        mask = selection.gather_rows(mask)
        row_actions = None
        row_policy_indices = None
        if policy_indices is not None and len(self.policies) > 1:
            row_actions = selection.gather_rows(actions)
            row_policy_indices = selection.repeat_for_rows(policy_indices)[:, None]

        for policy_index, policy in enumerate(self.policies):
            if policy is None:
                continue
            hidden_state = self._hidden_states[policy_index]
            if policy.hidden_size:
                hidden_state.masked_fill_(selection.repeat_for_rows(first)[:, None], 0)
            rows = DeviceRows(obs, mask, hidden_state, selection.agent_index)
            policy_actions = policy.compute_actions(rows, rng)
            if row_actions is not None and row_policy_indices is not None:
                is_assigned = row_policy_indices == policy_index
                policy_actions = torch.where(is_assigned, policy_actions, row_actions)
            row_actions = policy_actions
        assert row_actions is not None
        selection.scatter_rows(actions, row_actions)


def allocate_actions(env: DeviceEnv) -> Tensor:
    """Return zeros `[env, agent, head]` of the dtype that `env.step_unchecked` takes."""
    dtype = torch.float32 if env.layout.is_continuous else torch.int32
    shape = (env.num_envs, len(env.team), len(env.heads))
    return torch.zeros(shape, dtype=dtype, device=env.device)
