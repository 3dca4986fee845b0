"""Curriculum learning: which tasks each rollout plays, and when to advance to the next stage."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import NamedTuple

import numpy as np

from ..core.common.state import Arrays, StateDict, copy_arrays
from ..core.game import Task

# To limit forgetting, a passed stage keeps this sampling weight, against 1 for the current stage.
PASSED_STAGE_WEIGHT = 0.1
# Its weight grows linearly with the drop in its win rate, by REGRESSION_WEIGHT at the maximum.
MAX_WIN_RATE_DROP = 0.2
REGRESSION_WEIGHT = 0.6


class CohortCounts(NamedTuple):
    """The episodes that started in one rollout, some of which may still be running."""

    win_count: int  # so far
    episode_count: int


def merge_cohorts(batches: Iterable[Sequence[CohortCounts]]) -> list[CohortCounts]:
    """Sum the cohorts of several batches of envs by rollout. Each batch ends with the latest."""
    latest_first = zip_longest(*map(reversed, batches), fillvalue=CohortCounts(0, 0))
    merged = [
        CohortCounts(
            win_count=sum(cohort.win_count for cohort in cohorts),
            episode_count=sum(cohort.episode_count for cohort in cohorts),
        )
        for cohorts in latest_first
    ]
    return merged[::-1]


class _Window(NamedTuple):
    """The recent episodes of a task. Older ones count for less, so the counts are fractional."""

    win_count: float
    episode_count: float
    size: int

    @property
    def is_full(self) -> bool:
        return round(self.episode_count) >= self.size

    @property
    def win_rate(self) -> float:
        return self.win_count / max(self.episode_count, 1)

    def add_episodes(self, win_count: int, episode_count: int) -> "_Window":
        """Return the window with these episodes, and the older counts scaled down to fit."""
        free_capacity = max(self.size - episode_count, 0)
        decay = min(free_capacity / max(self.episode_count, 1), 1)
        return self._replace(
            win_count=decay * self.win_count + win_count,
            episode_count=decay * self.episode_count + episode_count,
        )


@dataclass(frozen=True)
class ScheduledTask:
    """A task that the next rollout plays."""

    task_index: int
    regression: float  # from 0 to 1; see `Curriculum.compute_regression`
    is_curriculum_finished: bool


class Curriculum:
    """`tasks` starts with the stages, which have a promotion threshold. The rest open after them.

    A task's win rate is averaged over about `window_sizes[task_index]` episodes. A stage ends when
    that reaches its threshold, or after `stage_budget`, a fraction of the training budget.
    """

    def __init__(
        self,
        tasks: Sequence[Task],
        window_sizes: Sequence[int],
        start_stage: int,
        stage_budget: float,
    ) -> None:
        self.tasks = tasks
        self.stage_count = sum(task.promotion_threshold is not None for task in tasks)
        self.stage_index = start_stage
        self._stage_start_progress = 0.0
        self._stage_budget = stage_budget
        self._window_sizes = np.array(window_sizes)
        self._thresholds = np.array([task.promotion_threshold or 0 for task in tasks])
        self._win_counts = np.zeros(len(tasks))
        self._episode_counts = np.zeros(len(tasks))
        self._best_win_rates = np.zeros(len(tasks))
        self._sampling_accumulator = np.zeros(len(tasks))

    @property
    def is_finished(self) -> bool:
        return self.stage_index >= self.stage_count

    @property
    def win_rates(self) -> np.ndarray:
        return self._win_counts / np.maximum(self._episode_counts, 1)

    def compute_regression(self) -> np.ndarray:
        """Return how far each passed stage has regressed, from 0 to 1. Other tasks have 0.

        A stage's target win rate is `max(best_win_rate, (1 + promotion_threshold) / 2)`.
        Its regression is 1 when its win rate is MAX_WIN_RATE_DROP or more below that.
        """
        target_win_rates = np.maximum(self._best_win_rates, (1 + self._thresholds) / 2)
        regression = np.clip((target_win_rates - self.win_rates) / MAX_WIN_RATE_DROP, 0, 1)
        is_passed = np.arange(len(self.tasks)) < self.stage_index
        return np.where(is_passed & (self._episode_counts > 0), regression, 0.0)

    def compute_sampling_weights(self) -> np.ndarray:
        """Return the relative frequency with which each task is played."""
        if self.is_finished:
            base_weights = np.array([task.sampling_weight for task in self.tasks])
        else:
            base_weights = np.zeros(len(self.tasks))
            base_weights[: self.stage_index] = PASSED_STAGE_WEIGHT
            base_weights[self.stage_index] = 1
        return base_weights + REGRESSION_WEIGHT * self.compute_regression()

    def select_tasks(self) -> list[ScheduledTask]:
        """Return the tasks of the next rollout, deterministically.

        The task with the largest sampling weight is in every rollout, and the others in proportion.
        """
        sampling_weights = self.compute_sampling_weights()
        self._sampling_accumulator += sampling_weights / sampling_weights.max()
        is_selected = self._sampling_accumulator >= 1
        self._sampling_accumulator -= is_selected
        regression = self.compute_regression()
        return [
            ScheduledTask(task_index, float(regression[task_index]), self.is_finished)
            for task_index in np.flatnonzero(is_selected).tolist()
        ]

    def record_results(self, task_index: int, win_count: int, episode_count: int) -> None:
        window = self._get_window(task_index).add_episodes(win_count, episode_count)
        self._win_counts[task_index] = window.win_count
        self._episode_counts[task_index] = window.episode_count
        if window.is_full:
            best_win_rate = max(self._best_win_rates[task_index], window.win_rate)
            self._best_win_rates[task_index] = best_win_rate

    def advance_stage(
        self, progress: float, open_cohorts: Sequence[CohortCounts] = ()
    ) -> dict[str, str]:
        """End the stage if it is passed or out of budget. Return `{name: reason}`, or {}.

        `open_cohorts` are the stage's episodes after those of `record_results`, oldest first.
        Their running episodes count as not won, so a stage can pass without waiting for them.
        """
        if self.is_finished:
            return {}
        # Resuming with a larger budget makes `progress` decrease.
        self._stage_start_progress = min(self._stage_start_progress, progress)
        reason = self._get_promotion_reason(progress, open_cohorts)
        if reason is None:
            return {}
        stage_name = self.tasks[self.stage_index].name
        self.stage_index += 1
        self._stage_start_progress = progress
        return {stage_name: reason}

    def get_metrics(self) -> dict[str, float]:
        return {"stage": self.stage_index} if self.stage_count else {}

    def state_dict(self) -> StateDict:
        return {
            "stage_index": self.stage_index,
            "stage_start_progress": self._stage_start_progress,
            **{name: array.copy() for name, array in self._get_arrays().items()},
        }

    def load_state_dict(self, state: StateDict) -> None:
        self.stage_index = state["stage_index"]
        self._stage_start_progress = state["stage_start_progress"]
        copy_arrays(self._get_arrays(), state)

    def _get_arrays(self) -> Arrays:
        return {
            "win_counts": self._win_counts,
            "episode_counts": self._episode_counts,
            "best_win_rates": self._best_win_rates,
            "sampling_accumulator": self._sampling_accumulator,
        }

    def _get_window(self, task_index: int) -> _Window:
        return _Window(
            win_count=self._win_counts[task_index],
            episode_count=self._episode_counts[task_index],
            size=self._window_sizes[task_index],
        )

    def _get_promotion_reason(
        self, progress: float, open_cohorts: Sequence[CohortCounts]
    ) -> str | None:
        window = self._get_window(self.stage_index)
        threshold = self._thresholds[self.stage_index]
        if window.is_full and window.win_rate >= threshold:
            return f"passed, winning {window.win_rate:.0%}"
        lower_bound = window
        for cohort in open_cohorts:
            lower_bound = lower_bound.add_episodes(*cohort)
            if lower_bound.is_full and lower_bound.win_rate >= threshold:
                return f"passed, winning at least {lower_bound.win_rate:.0%}"
        if progress - self._stage_start_progress < self._stage_budget:
            return None
        if window.is_full:
            detail = f"winning {window.win_rate:.0%} of the {threshold:.0%} needed"
        else:
            detail = "with too few episodes to estimate the win rate"
        return f"not passed: its budget is spent, {detail}"
