"""Averages episode returns over windows of the budget, and detects when they stop improving."""

import math
from collections.abc import Iterable
from dataclasses import asdict, dataclass

from ...core.common.state import StateDict
from ...core.envs.episode_means import compute_episode_means
from ...core.envs.episode_stats import EpisodeStats
from ...core.envs.sides import has_opposed_sides

WINDOW_FRACTION = 0.025  # of the training budget


def is_return_informative(stats: EpisodeStats) -> bool:
    """Return False if the policy played against itself, where learning does not raise returns."""
    return not (stats.is_self_play or has_opposed_sides(compute_episode_means(stats)))


@dataclass
class ReturnWindow:
    """The returns of the episodes that have ended since `start_progress`."""

    start_progress: float = 0.0
    return_sum: float = 0.0
    episode_count: int = 0

    def record_episodes(self, stats: Iterable[EpisodeStats]) -> None:
        for task_stats in filter(is_return_informative, stats):
            self.return_sum += task_stats.return_sum
            self.episode_count += task_stats.episode_count

    def pop_mean_return(self, progress: float) -> float | None:
        """Return the mean and reset, or None if the window is empty or under WINDOW_FRACTION."""
        if self.episode_count == 0 or abs(progress - self.start_progress) < WINDOW_FRACTION:
            return None
        mean_return = self.return_sum / self.episode_count
        self.start_progress = progress
        self.return_sum = 0.0
        self.episode_count = 0
        return mean_return


class EarlyStopping:
    """Tracks how long the mean return has gone without reaching a new maximum."""

    def __init__(self) -> None:
        self._best_mean_return = -math.inf
        self._best_progress = 0.0
        self._window = ReturnWindow()

    @property
    def stalled_fraction(self) -> float:
        """The fraction of the budget from the best window's end to the latest window's end."""
        return self._window.start_progress - self._best_progress

    def record_episodes(
        self, stats: Iterable[EpisodeStats], progress: float, has_new_task: bool
    ) -> None:
        """`has_new_task` discards the best return, since returns differ between tasks.

        So do opposed sides, whose constant total goes unnoticed whenever their returns are equal.
        """
        stats = list(stats)
        is_zero_sum = any(has_opposed_sides(compute_episode_means(result)) for result in stats)
        self._window.record_episodes(stats)
        mean_return = self._window.pop_mean_return(progress)
        if has_new_task or is_zero_sum:
            self._best_mean_return = -math.inf
            self._best_progress = progress
        elif mean_return is not None and mean_return > self._best_mean_return:
            self._best_mean_return = mean_return
            self._best_progress = progress

    def state_dict(self) -> StateDict:
        return {
            "best_mean_return": self._best_mean_return,
            "best_progress": self._best_progress,
            "window": asdict(self._window),
        }

    def load_state_dict(self, state: StateDict) -> None:
        self._best_mean_return = state["best_mean_return"]
        self._best_progress = state["best_progress"]
        self._window = ReturnWindow(**state["window"])
