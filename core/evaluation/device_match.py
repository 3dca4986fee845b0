"""Plays evaluation episodes in a `DeviceEnv`. Only the finished episodes reach the host."""

from collections.abc import Sequence

import numpy as np
import torch

from ..envs.device_env import DeviceEnv
from ..envs.episode_stats import EpisodeResults
from ..policies.base import Policy
from ..policies.device_lineup import AgentSelection, DeviceLineup, allocate_actions
from ..policies.device_policy import create_device_policy


class DeviceMatch:
    """The `Match` of `policies[0]` as `team`, from the first episodes of `env.seed`."""

    def __init__(self, env: DeviceEnv, policies: Sequence[Policy], team: int) -> None:
        self._env = env
        self._team = team
        self._lineups = []
        for policy, policy_team in zip(policies, (team, 1 - team), strict=True):
            if policy_team in env.team:
                policy.check_agent_count(len(env.team))
                lineup = DeviceLineup(AgentSelection(env, np.full(env.num_envs, policy_team)))
                lineup.add_policy(create_device_policy(policy, env.device))
                self._lineups.append(lineup)
        self._actions = allocate_actions(env)
        seed = np.random.SeedSequence([env.seed, team]).generate_state(1, np.uint64)[0]
        self._rng = torch.Generator(env.device).manual_seed(int(seed))
        env.reset(env.seed)

    def play_step(self, is_active: np.ndarray) -> np.ndarray:
        for lineup in self._lineups:
            lineup.write_actions(self._env.last_step, self._actions, self._rng)
        step = self._env.step_unchecked(self._actions)
        has_ended = torch.as_tensor(step.terminated | step.truncated).cpu().numpy()
        return np.flatnonzero(has_ended & is_active)

    def get_results(self, env_indices: np.ndarray) -> EpisodeResults:
        env = self._env
        indices = torch.as_tensor(env_indices, device=env.device)
        totals = env.episode_totals[indices].cpu().numpy()
        return EpisodeResults(
            team=np.full(len(env_indices), self._team),
            winner=torch.as_tensor(env.last_step.winner)[indices].cpu().numpy(),
            totals={key: totals[..., column] for key, column in env.totals_columns.items()},
        )
