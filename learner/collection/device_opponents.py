"""The opponents in one `DeviceEnv`. Each episode draws its own, on the device."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from ...core.envs.base import Step
from ...core.envs.device_env import DeviceEnv
from ...core.policies.base import Policy
from ...core.policies.device_lineup import AgentSelection, DeviceLineup
from ...core.policies.device_policy import DeviceNeuralPolicy, create_device_policy
from ...core.policies.neural import NeuralPolicy
from ..league.members import ANY_PAST_POLICY, Matchup, PolicyId


class DeviceOpponents:
    """Keeps each opponent in a slot, whose tensors a CUDA graph can keep reading.

    Slots are only added, and the first holds the task's own opponent. The past policies share two:
    new episodes start against one, while the episodes against the other run to their end.
    `policies` is indexed by policy id, and a learner's entry is None.

    Attributes:
        policy_ids: The policy in each slot.
        slot_indices: int64 `[env]`, the opponent of each env's current episode.
    """

    def __init__(
        self,
        env: DeviceEnv,
        teams: np.ndarray,
        policies: Sequence[Policy | None],
        task_opponent_id: PolicyId,
        dtype: torch.dtype,
    ) -> None:
        self.policy_ids: list[PolicyId] = []
        self.slot_indices = torch.zeros(env.num_envs, dtype=torch.int64, device=env.device)
        self._env = env
        self._policies = policies
        self._dtype = dtype
        self._rng = np.random.default_rng(env.seed)
        self._lineup = DeviceLineup(AgentSelection(env, teams))
        self._past_slot_indices: list[int] = []  # new episodes draw the first
        self._cumulative_probabilities = torch.ones(0, device=env.device)
        self._add_slot(task_opponent_id)

    def set_matchup(self, matchup: Matchup) -> None:
        """Set the opponents of the episodes that start from now on. This may add slots."""
        slot_indices = [self._select_slot(policy_id, matchup) for policy_id in matchup.opponent_ids]
        probabilities = np.bincount(slot_indices, matchup.probabilities, len(self.policy_ids))
        cumulative_probabilities = probabilities.cumsum()
        cumulative_probabilities /= cumulative_probabilities[-1]
        self._cumulative_probabilities.copy_(torch.from_numpy(cumulative_probabilities))

    def write_actions(self, step: Step, actions: Tensor, rng: torch.Generator) -> None:
        """Replace the opposing team's part of `actions`, except in self-play."""
        self._lineup.write_actions(step, actions, rng, self.slot_indices)

    def sample_opponents(self, is_first: Tensor, rng: torch.Generator) -> None:
        """Assign opponents in the envs where `is_first[env]`."""
        if len(self.policy_ids) == 1:
            return
        noise = torch.rand(len(is_first), generator=rng, device=is_first.device)
        sampled_indices = torch.searchsorted(self._cumulative_probabilities, noise, right=True)
        torch.where(is_first, sampled_indices, self.slot_indices, out=self.slot_indices)

    def _select_slot(self, policy_id: PolicyId, matchup: Matchup) -> int:
        if policy_id == ANY_PAST_POLICY:
            return self._select_past_slot(matchup)
        if policy_id in self.policy_ids:
            return self.policy_ids.index(policy_id)
        return self._add_slot(policy_id)

    def _select_past_slot(self, matchup: Matchup) -> int:
        """Move on to the next past policy if the other slot has no episode left."""
        if not self._past_slot_indices:
            policy_id = self._sample_past_policy(matchup)
            self._past_slot_indices = [self._add_slot(policy_id), self._add_slot(policy_id)]
        elif not (self.slot_indices == self._past_slot_indices[1]).any():
            self._past_slot_indices.reverse()
            self._load_past_policy(self._past_slot_indices[0], self._sample_past_policy(matchup))
        return self._past_slot_indices[0]

    def _sample_past_policy(self, matchup: Matchup) -> PolicyId:
        index = self._rng.choice(len(matchup.past_policy_ids), p=matchup.past_policy_probabilities)
        return matchup.past_policy_ids[index]

    def _load_past_policy(self, slot_index: int, policy_id: PolicyId) -> None:
        device_policy = self._lineup.policies[slot_index]
        policy = self._policies[policy_id]
        assert isinstance(device_policy, DeviceNeuralPolicy)
        assert isinstance(policy, NeuralPolicy)
        device_policy.load_weights(policy)
        self.policy_ids[slot_index] = policy_id

    def _add_slot(self, policy_id: PolicyId) -> int:
        policy = self._policies[policy_id]
        device_policy = None
        if policy is not None:
            policy.check_agent_count(len(self._env.team))
            device_policy = create_device_policy(policy, self._env.device, self._dtype)
        self.policy_ids.append(policy_id)
        self._cumulative_probabilities = torch.ones(len(self.policy_ids), device=self._env.device)
        return self._lineup.add_policy(device_policy)
