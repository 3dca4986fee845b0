"""Learning curves from the rows of a metrics log: from its evaluations, or its training episodes.

A series is a list of flat rows, each with `steps`, and with `games` if it holds means of episodes.
"""

from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

import numpy as np

from ..envs.sides import has_opposed_sides
from ..storage.metrics import OUTCOME_RATES, MetricsRow

# Evaluations give a curve if there are two, and the last is past this fraction of the steps.
MIN_COVERED_FRACTION = 0.6
TRAINING_SOURCE = "in training"

Series = list[MetricsRow]


class LearningCurves(NamedTuple):
    curves: list[np.ndarray]  # `[point, (steps, value)]` for each run
    source: str  # such as "in evaluation vs veteran"; empty if it is not a mean of episodes


def group_evaluations(rows: list[MetricsRow]) -> dict[tuple[str, str | None], Series]:
    """Return the evaluations of each task and side."""
    series: dict[tuple[str, str | None], Series] = {}
    for row in rows:
        for evaluation in row.get("evaluations", ()):
            key = (evaluation["task"], evaluation["side"])
            series.setdefault(key, []).append(evaluation | {"steps": row["steps"]})
    return series


def group_training_means(rows: list[MetricsRow]) -> dict[str, Series]:
    """Return the means of each task's training episodes."""
    series: dict[str, Series] = {}
    for row in rows:
        for task, means in row.get("tasks", {}).items():
            series.setdefault(task, []).append(means | {"steps": row["steps"], "task": task})
    return {task: _drop_unsettled(task_series) for task, task_series in series.items()}


def list_training_means(rows: list[MetricsRow]) -> Series:
    """Return the means of the training episodes of all tasks together."""
    series = []
    for row in rows:
        task_means = list(row.get("tasks", {}).values())
        if not task_means:
            continue
        names = {name for means in task_means for name in means}
        means = {name: row[name] for name in row if name in names}
        # The row's own outcome rates may be those of its evaluation.
        episode_counts = [entry["games"] for entry in task_means]
        for name in names.intersection(OUTCOME_RATES):
            means[name] = np.average([entry[name] for entry in task_means], weights=episode_counts)
        series.append(means | {"steps": row["steps"], "games": sum(episode_counts)})
    return _drop_unsettled(series)


def covers_run(evaluations: Series, rows: list[MetricsRow]) -> bool:
    """Return whether `evaluations` show the run's progress. Slow envs leave time for too few."""
    if len(evaluations) < 2:
        return False
    return evaluations[-1]["steps"] >= MIN_COVERED_FRACTION * rows[-1]["steps"]


def compute_curve(series: Series, name: str, max_point_count: int) -> np.ndarray:
    """Return the metric `name` as `[point, (steps, value)]`, averaging consecutive rows.

    Rows are weighted by their `games`.
    """
    series = [row for row in series if name in row]
    if not series:
        return np.empty((0, 2))
    points = np.array([(row["steps"], row[name], row.get("games", 1)) for row in series])
    bins = np.array_split(points, min(len(points), max_point_count))
    return np.array([np.average(rows[:, :2], axis=0, weights=rows[:, 2]) for rows in bins])


def compute_learning_curves(
    run_metrics: Sequence[list[MetricsRow]], name: str, max_point_count: int
) -> LearningCurves:
    """Return the metric `name` of several runs, all from the best source that they all have."""

    def compute_curves(run_series: Sequence[Series], source: str) -> LearningCurves:
        curves = [compute_curve(series, name, max_point_count) for series in run_series]
        return LearningCurves(curves, source)

    run_evaluations = [_list_main_evaluations(rows, name) for rows in run_metrics]
    evaluation_curves = compute_curves(run_evaluations, _describe_evaluations(run_evaluations))
    if all(map(covers_run, run_evaluations, run_metrics)):
        return evaluation_curves
    training_means = [list_training_means(rows) for rows in run_metrics]
    for curves in (compute_curves(training_means, TRAINING_SOURCE), evaluation_curves):
        if any(map(len, curves.curves)):
            return curves
    run_series = [
        [{"steps": row["steps"], name: row[name]} for row in rows if name in row]
        for rows in run_metrics
    ]
    return compute_curves(run_series, "")


def _list_main_evaluations(rows: list[MetricsRow], name: str) -> Series:
    for series in group_evaluations(rows).values():
        if series[0]["is_main"] and name in series[0]:
            return _average_sides(rows, name) if has_opposed_sides(series[-1]) else series
    return []


def _average_sides(rows: list[MetricsRow], name: str) -> Series:
    """Return the mean over the sides' evaluations, for the rows in which every side has one."""
    side_count = sum(side is not None for _, side in group_evaluations(rows))
    series = []
    for row in rows:
        sides = [entry for entry in row.get("evaluations", ()) if entry["side"] and name in entry]
        if sides and len(sides) == side_count:
            mean = fmean(entry[name] for entry in sides)
            series.append({"steps": row["steps"], "opponent": sides[0]["opponent"], name: mean})
    return series


def _describe_evaluations(run_evaluations: Sequence[Series]) -> str:
    opponents = {series[-1]["opponent"] for series in run_evaluations if series} - {None}
    if len(opponents) == 1:
        return f"in evaluation vs {opponents.pop()}"
    return "in evaluation"


def _drop_unsettled(series: Series) -> Series:
    """Format 1 logged episodes as they ended, and `settled` is 0 while only short ones had."""
    return [means for means in series if means.get("settled", 1)] or series
