"""Aggregates iterations into rows of metrics, for `metrics.jsonl` and TensorBoard."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Self

from torch.utils.tensorboard.writer import SummaryWriter

from ..core.common.files import write_atomically
from ..core.envs.episode_means import compute_episode_means
from ..core.envs.episode_stats import EpisodeStats
from ..core.storage.metrics import OUTCOME_RATES, MetricsRow, format_matchup, read_metrics
from ..core.storage.run_directory import METRICS_FILE, WORKER_EVENTS_DIRECTORY
from .algorithms.base import IterationResult


class MetricsLogger:
    """Logs a run from `step_count` and `elapsed_seconds`, which are those of its checkpoint.

    Existing rows after `step_count` are deleted, because a resumed run repeats those iterations.
    `opponents` names each task's opponent. With `has_evaluator`, a row's outcome rates are those
    of its evaluation, since training episodes span many updates and so lag behind the policy.
    """

    def __init__(
        self,
        run_directory: Path,
        step_count: int,
        elapsed_seconds: float,
        *,
        opponents: Mapping[str, str],
        has_evaluator: bool,
    ) -> None:
        self._opponents = opponents
        self._has_evaluator = has_evaluator
        self.run_directory = run_directory
        self.last_row_step_count = step_count
        self.last_row_seconds = elapsed_seconds
        self._delete_rows_after(step_count)
        self._writer = SummaryWriter(str(run_directory), purge_step=step_count + 1)
        self._worker_writers: dict[int, SummaryWriter] = {}
        self._latest_means: dict[str, float] = {}
        # Accumulated since the last row.
        self._stats_by_task: defaultdict[str, EpisodeStats] = defaultdict(EpisodeStats)
        self._promotions: dict[str, str] = {}
        self._worker_metrics: defaultdict[int, dict[str, float]] = defaultdict(dict)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception_info: object) -> None:
        self._writer.close()
        for writer in self._worker_writers.values():
            writer.close()

    def record_iteration(self, result: IterationResult) -> None:
        for task_name, stats in result.episode_stats.items():
            self._stats_by_task[task_name] += stats
        for worker_index, metrics in result.worker_metrics.items():
            self._worker_metrics[worker_index] |= metrics
        self._promotions |= result.promotions

    def write_row(
        self,
        step_count: int,
        elapsed_seconds: float,
        metrics: Mapping[str, float],
        evaluations: Sequence[MetricsRow],
        is_last_row: bool,
    ) -> MetricsRow:
        """Write and return a row with the arguments, and the episodes since the previous row."""
        interval_step_count = step_count - self.last_row_step_count
        interval_seconds = elapsed_seconds - self.last_row_seconds
        scalars = {
            "steps": step_count,
            "seconds": elapsed_seconds,
            "steps_per_s": interval_step_count / interval_seconds,
            **metrics,
            **self._compute_overall_means(evaluations, is_last_row),
        }
        means_by_task: dict[str, MetricsRow] = {
            task_name: compute_episode_means(stats) | {"opponent": self._opponents.get(task_name)}
            for task_name, stats in self._stats_by_task.items()
            if stats.episode_count
        }
        row: MetricsRow = {**scalars, "tasks": means_by_task}
        if evaluations:
            row["evaluations"] = list(evaluations)
        if self._promotions:
            row["promotions"] = self._promotions
        with (self.run_directory / METRICS_FILE).open("a", encoding="utf-8") as file:
            print(json.dumps(row), file=file)

        for task_name, means in means_by_task.items():
            if "win_rate" in means:
                scalars[f"wins.{task_name}"] = means["win_rate"]
        for evaluation in evaluations:
            for name in evaluation.keys() & {*OUTCOME_RATES, "mean_return"}:
                scalars[f"evaluation.{format_matchup(evaluation)}.{name}"] = evaluation[name]
        _write_scalars(self._writer, scalars, step_count)
        for worker_index, worker_metrics in self._worker_metrics.items():
            _write_scalars(self._get_worker_writer(worker_index), worker_metrics, step_count)

        self.last_row_step_count = step_count
        self.last_row_seconds = elapsed_seconds
        self._stats_by_task.clear()
        self._worker_metrics.clear()
        self._promotions = {}  # not cleared in place, since `row` refers to it
        return row

    def _compute_overall_means(
        self, evaluations: Sequence[MetricsRow], is_last_row: bool
    ) -> dict[str, float]:
        """The last row summarizes the run, so without new episodes it repeats the latest means."""
        means = compute_episode_means(sum(self._stats_by_task.values(), EpisodeStats()))
        self._latest_means = means or self._latest_means
        if is_last_row:
            means = self._latest_means
        if not self._has_evaluator:
            return means
        means = {name: mean for name, mean in means.items() if name not in OUTCOME_RATES}
        for evaluation in evaluations:
            if evaluation["is_main"]:
                means |= {name: evaluation[name] for name in OUTCOME_RATES if name in evaluation}
        return means

    def _delete_rows_after(self, step_count: int) -> None:
        rows = [row for row in read_metrics(self.run_directory) if row["steps"] <= step_count]
        with write_atomically(self.run_directory / METRICS_FILE) as temporary_path:
            text = "".join(json.dumps(row) + "\n" for row in rows)
            temporary_path.write_text(text, encoding="utf-8")

    def _get_worker_writer(self, worker_index: int) -> SummaryWriter:
        if worker_index not in self._worker_writers:
            directory = self.run_directory / WORKER_EVENTS_DIRECTORY / str(worker_index)
            self._worker_writers[worker_index] = SummaryWriter(
                str(directory), purge_step=self.last_row_step_count + 1
            )
        return self._worker_writers[worker_index]


def _write_scalars(writer: SummaryWriter, scalars: Mapping[str, float], step_count: int) -> None:
    for name, value in scalars.items():
        writer.add_scalar(name.replace(".", "/"), value, step_count)  # "/" groups the charts
