"""Two policies that play each other in a batch of envs, one step at a time."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from ..envs.base import Env
from ..envs.episode_stats import EpisodeResults, get_episode_results
from ..policies.base import Policy
from ..policies.lineup import Lineup


class Match(Protocol):
    def play_step(self, is_active: np.ndarray) -> np.ndarray:
        """Step every env, and return the indices of those that are `is_active` and have ended."""
        ...

    def get_results(self, env_indices: np.ndarray) -> EpisodeResults:
        """Return the results of the episodes that the last step ended in `env_indices`."""
        ...


class CpuMatch:
    """The `Match` of `policies[0]` as `team`, from the first episodes of `env.seed`."""

    def __init__(self, env: Env, policies: Sequence[Policy], team: int) -> None:
        self._env = env
        self._team = team
        self._lineup = Lineup(env, policies, lambda env_indices: (team, 1 - team), env.seed + team)
        self._step = env.reset(env.seed)

    def play_step(self, is_active: np.ndarray) -> np.ndarray:
        # Skip inference in the envs that have finished, while the last long episodes run.
        active_step = self._step._replace(alive=self._step.alive & is_active[:, None])
        self._step = self._env.step(self._lineup.act(active_step))
        return np.flatnonzero((self._step.terminated | self._step.truncated) & is_active)

    def get_results(self, env_indices: np.ndarray) -> EpisodeResults:
        teams = np.full(len(env_indices), self._team)
        return get_episode_results(self._env, self._step, env_indices, teams)
