"""Unbiased statistics of the episodes of a batch of envs that is stepped in rollouts."""

from dataclasses import dataclass, replace

import numpy as np

from ...core.common.state import StateDict, copy_arrays
from ...core.envs.episode_stats import (
    EpisodeResults,
    concatenate_episode_results,
    select_episode_results,
    sum_episode_results,
)
from ..curriculum import CohortCounts
from ..league.members import PolicyId
from ..league.payoffs import MatchResult
from .base import TaskResult

DRAW_POINTS = 0.5
UNKNOWN_COHORT = -1  # of an episode whose start was not recorded; it is not counted
# A collector on a GPU tracks only this many envs of a batch, to bound its work on the host.
MAX_TRACKED_ENV_COUNT = 2048


@dataclass(frozen=True)
class _FinishedEpisodes:
    results: EpisodeResults
    opponent_ids: np.ndarray  # [episode]
    cohort_indices: np.ndarray  # [episode]

    def select_episodes(self, selection: np.ndarray) -> "_FinishedEpisodes":
        return _FinishedEpisodes(
            select_episode_results(self.results, selection),
            self.opponent_ids[selection],
            self.cohort_indices[selection],
        )


class EpisodeTracker:
    """Groups episodes into cohorts by the rollout in which they start, and reports whole cohorts.

    The episodes that *end* in a rollout are a biased sample, because an episode's length depends on
    its outcome: wins end early, and draws at the time limit. When an episode starts does not.
    A cohort is open until its last episode, and every earlier cohort's, has ended.

    `task_opponent_id` selects the episodes of `TaskResult.stats`. None selects all of them.
    """

    def __init__(
        self,
        env_count: int,
        *,
        has_winner: bool,
        learner_id: PolicyId,
        task_opponent_id: PolicyId | None,
    ) -> None:
        self._has_winner = has_winner
        self._learner_id = learner_id
        self._task_opponent_id = task_opponent_id
        self._rollout_index = 0
        self._running_cohort_indices = np.zeros(env_count, np.int64)
        self._finished: list[_FinishedEpisodes] = []

    def record_episodes(
        self, env_indices: np.ndarray, results: EpisodeResults, opponent_ids: np.ndarray
    ) -> None:
        """Add episodes that ended in the current rollout, in time order. An env may repeat."""
        if len(env_indices) == 0:
            return
        unique_env_indices, first_positions = np.unique(env_indices, return_index=True)
        cohort_indices = np.full(len(env_indices), self._rollout_index)
        cohort_indices[first_positions] = self._running_cohort_indices[unique_env_indices]
        self._running_cohort_indices[unique_env_indices] = self._rollout_index
        self._finished.append(_FinishedEpisodes(results, opponent_ids, cohort_indices))

    def pop_task_result(self, task_index: int) -> TaskResult:
        """End the current rollout, and return the results of the cohorts that it closed."""
        running_indices = self._running_cohort_indices
        running_indices = running_indices[running_indices != UNKNOWN_COHORT]
        self._rollout_index += 1
        first_open_index = int(running_indices.min(initial=self._rollout_index))

        episodes = self._concatenate_finished()
        is_open = episodes.cohort_indices >= first_open_index
        closed = episodes.select_episodes(~is_open & (episodes.cohort_indices != UNKNOWN_COHORT))
        still_open = episodes.select_episodes(is_open)
        self._finished = [still_open] if is_open.any() else []

        task_results = self._select_task_episodes(closed).results
        stats = sum_episode_results([task_results], self._has_winner)
        return TaskResult(
            task_index=task_index,
            learner_id=self._learner_id,
            stats=replace(stats, is_self_play=self._task_opponent_id == self._learner_id),
            match_results=_sum_match_results(closed),
            open_cohorts=self._count_open_cohorts(still_open, running_indices, first_open_index),
        )

    def discard_running_episodes(self) -> None:
        """Drop the open cohorts, after every env was reset. Their longest episodes never end."""
        self._finished = []
        self._running_cohort_indices[:] = self._rollout_index

    def state_dict(self) -> StateDict:
        finished = [
            {
                "results": episodes.results._asdict(),
                "opponent_ids": episodes.opponent_ids,
                "cohort_indices": episodes.cohort_indices,
            }
            for episodes in self._finished
        ]
        return {
            "rollout_index": self._rollout_index,
            "running_cohort_indices": self._running_cohort_indices.copy(),
            "finished": finished,
        }

    def load_state_dict(self, state: StateDict) -> None:
        self._rollout_index = state["rollout_index"]
        copy_arrays({"running_cohort_indices": self._running_cohort_indices}, state)
        self._finished = [
            _FinishedEpisodes(
                EpisodeResults(**entry["results"]), entry["opponent_ids"], entry["cohort_indices"]
            )
            for entry in state["finished"]
        ]

    def _concatenate_finished(self) -> _FinishedEpisodes:
        empty = np.zeros(0, np.int64)
        if not self._finished:
            return _FinishedEpisodes(EpisodeResults(empty, empty, {}), empty, empty)
        return _FinishedEpisodes(
            concatenate_episode_results([episodes.results for episodes in self._finished]),
            np.concatenate([episodes.opponent_ids for episodes in self._finished]),
            np.concatenate([episodes.cohort_indices for episodes in self._finished]),
        )

    def _select_task_episodes(self, episodes: _FinishedEpisodes) -> _FinishedEpisodes:
        if self._task_opponent_id is None:
            return episodes
        return episodes.select_episodes(episodes.opponent_ids == self._task_opponent_id)

    def _count_open_cohorts(
        self, finished: _FinishedEpisodes, running_indices: np.ndarray, first_open_index: int
    ) -> tuple[CohortCounts, ...]:
        cohort_count = self._rollout_index - first_open_index
        finished = self._select_task_episodes(finished)

        def count_by_cohort(cohort_indices: np.ndarray) -> list[int]:
            return np.bincount(cohort_indices - first_open_index, minlength=cohort_count).tolist()

        is_win = finished.results.winner == finished.results.team
        win_counts = count_by_cohort(finished.cohort_indices[is_win])
        started_counts = count_by_cohort(np.concatenate([finished.cohort_indices, running_indices]))
        return tuple(map(CohortCounts, win_counts, started_counts))


def _sum_match_results(episodes: _FinishedEpisodes) -> dict[PolicyId, MatchResult]:
    """Sum the learner's points by opponent."""
    results = episodes.results
    points = np.where(results.winner < 0, DRAW_POINTS, results.winner == results.team)
    point_sums = np.bincount(episodes.opponent_ids, weights=points).tolist()
    episode_counts = np.bincount(episodes.opponent_ids).tolist()
    return {
        PolicyId(opponent_id): MatchResult(point_sums[opponent_id], episode_count)
        for opponent_id, episode_count in enumerate(episode_counts)
        if episode_count
    }
