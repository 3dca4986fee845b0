"""Records the episodes that end in a `DeviceEnv`, and reads them back once per rollout."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from ...core.envs.device_env import DeviceEnv
from ...core.envs.episode_stats import EpisodeResults
from ..league.members import LEARNER_ID, PolicyId
from .base import TaskResult
from .episode_tracker import MAX_TRACKED_ENV_COUNT, EpisodeTracker

_WINNER_COLUMN = 0
_SLOT_COLUMN = 1
_TOTALS_COLUMN = 2  # the first of `[team * statistic]`


class DeviceEpisodeRecorder:
    """Tracks the first MAX_TRACKED_ENV_COUNT envs. `learner_teams` is `[env]`."""

    def __init__(
        self, env: DeviceEnv, learner_teams: np.ndarray, task_opponent_id: PolicyId, horizon: int
    ) -> None:
        self._env = env
        self._learner_teams = learner_teams
        self._env_count = min(env.num_envs, MAX_TRACKED_ENV_COUNT)
        self.tracker = EpisodeTracker(
            self._env_count,
            has_winner=env.has_winner,
            learner_id=LEARNER_ID,
            task_opponent_id=task_opponent_id if env.team.any() else None,
        )
        column_count = _TOTALS_COLUMN + env.episode_totals[0].numel()
        self._records = torch.zeros((horizon, column_count, self._env_count), device=env.device)

    def record_step(self, time_index: int, slot_indices: Tensor | None) -> None:
        """Call this after a step, with the opponents' slots `[env]` during that step."""
        tracked_envs = slice(self._env_count)
        records = self._records[time_index]
        records[_WINNER_COLUMN] = torch.as_tensor(self._env.last_step.winner)[tracked_envs]
        if slot_indices is not None:
            records[_SLOT_COLUMN] = slot_indices[tracked_envs]
        records[_TOTALS_COLUMN:] = self._env.episode_totals[tracked_envs].flatten(1).T

    def pop_task_result(
        self, task_index: int, done: Tensor, slot_policy_ids: Sequence[PolicyId]
    ) -> TaskResult:
        """Return the result of a rollout whose episodes ended where `done[time, env]`."""
        time_indices, env_indices = done[:, : self._env_count].nonzero(as_tuple=True)
        if len(env_indices):
            records = self._records[time_indices, :, env_indices].cpu().numpy()
            self._record_episodes(env_indices.cpu().numpy(), records, slot_policy_ids)
        return self.tracker.pop_task_result(task_index)

    def _record_episodes(
        self, env_indices: np.ndarray, records: np.ndarray, slot_policy_ids: Sequence[PolicyId]
    ) -> None:
        totals = records[:, _TOTALS_COLUMN:].reshape(-1, *self._env.episode_totals.shape[1:])
        results = EpisodeResults(
            team=self._learner_teams[env_indices],
            winner=records[:, _WINNER_COLUMN].astype(np.int32),
            totals={key: totals[..., column] for key, column in self._env.totals_columns.items()},
        )
        opponent_ids = np.take(slot_policy_ids, records[:, _SLOT_COLUMN].astype(int))
        self.tracker.record_episodes(env_indices, results, opponent_ids)
