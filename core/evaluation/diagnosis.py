"""Reads a run's metrics, and reports for each task whether the policy is improving."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypedDict

import numpy as np

from ..envs.episode_means import format_return
from ..envs.episode_stats import REWARD_PREFIX
from ..envs.sides import SIDE_RETURN_PREFIX, get_side_returns, has_opposed_sides
from ..registry import find_game, list_games
from ..storage.metrics import MetricsRow, read_metrics
from ..storage.run_directory import read_config
from .confidence_intervals import Z_CRITICAL_VALUE
from .curves import covers_run, group_evaluations, group_training_means

# The metrics whose trend is reported, with the formatter of each in the table.
TREND_FORMATS: dict[str, Callable[[float], str]] = {
    "damage_dealt": "{:.0f}".format,
    "kills": "{:.2f}".format,
    "win_rate": "{:.0%}".format,
    "mean_return": format_return,
}
TABLE_HEADER = (
    "",
    "against",
    "from",
    "",
    "damage",
    "kills",
    "wins",
    "return",
    "largest shaping",
    "verdict",
)
WINDOW_COUNT = 5  # a task's rows are split into this many windows, and the last is its end
MIN_FINAL_EPISODE_COUNT = 100  # with fewer in the last evaluation, the last window is averaged
MIN_EPISODE_COUNT = 30  # in the start window and in the end window
MIN_RELATIVE_CHANGE = 0.05  # of a trend that is not flat
RETURN_SCALE_STD_COUNT = 4  # returns near 0 have the scale of this many standard deviations
MASTERED_WIN_RATE = 0.9
MAX_SHAPING_FRACTION = 0.5  # of the total absolute reward, for any one shaping term
TOO_FEW_EPISODES_VERDICT = "too few games to tell"
OBJECTIVE_TERMS = ("outcome", "damage", "kill", "task", "points", "crash")  # the rest are shaping

DiagnosisRow = dict[str, Any]


class Trend(TypedDict):
    """The change of one metric from the start of a task to its end."""

    start: float
    end: float
    trend: Literal["rising", "falling", "flat", "unknown"]


class _ShapingTerm(NamedTuple):
    """Ordered by `fraction`."""

    fraction: float  # of the sum of the absolute means of all reward terms
    name: str


_NO_SHAPING_TERM = _ShapingTerm(0, "")


def diagnose_run(run_directory: Path) -> list[DiagnosisRow]:
    """Return a JSON-compatible row for each task, and each side, that has finished episodes.

    Its `source` is "evaluation", "training", or "both" if it starts in one and ends in the other.
    """
    rows = read_metrics(run_directory)
    promotions: dict[str, str] = {}
    for row in rows:
        promotions |= row.get("promotions", {})
    training_means = group_training_means(rows)
    evaluations = group_evaluations(rows)
    is_self_play = read_config(run_directory).get("opponent") == "self"

    diagnoses = []
    tasks = {*training_means, *(task for task, _ in evaluations)}
    for task in sorted(tasks, key=lambda task: (task not in promotions, task)):
        task_means = training_means.get(task, [])
        task_evaluations = evaluations.get((task, None), [])
        series, source = _select_series(task_means, task_evaluations, rows)
        shaping_term = _find_largest_shaping_term(task_means)
        diagnosis = _diagnose_series(
            series, source, shaping_term, is_self_play and source == "training"
        )
        diagnoses.append({"task": task, "promotion": promotions.get(task)} | diagnosis)
        diagnoses += [
            {"task": task, "promotion": None} | side_diagnosis
            for side_diagnosis in _diagnose_sides(task, task_means, evaluations, rows)
        ]
    return diagnoses


def describe_run_scenario(config: dict[str, Any]) -> str:
    """Name the scenario of a run's stored `config`, without importing an external game."""
    game = config["game"]
    if game in list_games():
        return f"{game}: {find_game(game).describe_scenario(config['options'])}"
    options = ", ".join(f"{name} {value}" for name, value in config["options"].items())
    return f"{game}: {options}" if options else game


def format_diagnosis_table(rows: list[DiagnosisRow]) -> list[tuple[str, ...]]:
    """Return the header and `rows` as text cells, without the columns that are empty."""
    columns = zip(TABLE_HEADER, *map(_format_row, rows), strict=True)
    nonempty_columns = [column for column in columns if any(column[1:])]
    return list(zip(*nonempty_columns, strict=True))


def _format_row(row: DiagnosisRow) -> list[str]:
    trend_cells = []
    for name, format_value in TREND_FORMATS.items():
        if name in row:
            trend = row[name]
            trend_cells.append(f"{format_value(trend['start'])} to {format_value(trend['end'])}")
        else:
            trend_cells.append("")
    shaping = f"{row['largest_shaping']} {row['shaping_share']:.0%}" if row["shaping_share"] else ""
    promotion_first_clause = (row["promotion"] or "").partition(",")[0].partition(":")[0]
    name = f"{row['task']}, as {row['side']}" if row["side"] else row["task"]
    return [
        name,
        row["opponent"] or "",
        row["source"],
        promotion_first_clause,
        *trend_cells,
        shaping,
        row["verdict"],
    ]


def _select_series(
    training_means: list[MetricsRow], evaluations: list[MetricsRow], rows: list[MetricsRow]
) -> tuple[list[MetricsRow], str]:
    """Prefer the evaluations. A short run has time for only the final one."""
    if covers_run(evaluations, rows) or not training_means:
        return evaluations, "evaluation"
    if evaluations:
        first = training_means[0]
        last = evaluations[-1]
        # Returns are not comparable, since those of training include the run's own shaping.
        is_comparable = "win_rate" in last and last["opponent"] == first.get("opponent")
        if is_comparable and last["steps"] >= training_means[-1]["steps"]:
            return [*training_means[: _count_start_rows(training_means)], last], "both"
    return training_means, "training"


def _diagnose_sides(
    task: str,
    training_means: list[MetricsRow],
    evaluations: dict[tuple[str, str | None], list[MetricsRow]],
    rows: list[MetricsRow],
) -> list[DiagnosisRow]:
    """Diagnose each side from its evaluations, or else list its returns against the other sides."""
    diagnoses = {}
    if training_means and _are_sides_opposed(training_means):
        for side in get_side_returns(training_means[-1]):
            series = [
                {"games": means["games"], "mean_return": means[SIDE_RETURN_PREFIX + side]}
                | {"side": side, "opponent": "self"}
                for means in training_means
                if SIDE_RETURN_PREFIX + side in means
            ]
            diagnoses[side] = _diagnose_series(series, "training", is_self_play=True)
    for (evaluated_task, side), series in evaluations.items():
        if evaluated_task == task and side and (covers_run(series, rows) or side not in diagnoses):
            diagnoses[side] = _diagnose_series(series, "evaluation")
    return list(diagnoses.values())


def _are_sides_opposed(series: list[MetricsRow]) -> bool:
    return 2 * sum(map(has_opposed_sides, series)) > len(series)


def _diagnose_series(
    series: list[MetricsRow],
    source: str,
    shaping_term: _ShapingTerm = _NO_SHAPING_TERM,
    is_self_play: bool = False,
) -> DiagnosisRow:
    start_row_count = _count_start_rows(series)
    start_means = _average_rows(series[:start_row_count])
    end_means = _average_windows(series)[0]
    if source == "evaluation" and series[-1]["games"] >= MIN_FINAL_EPISODE_COUNT:
        end_means = _average_rows(series[-1:])  # earlier rows describe other, weaker policies
    has_enough_episodes = start_row_count < len(series) and end_means["games"] >= MIN_EPISODE_COUNT
    trends = {
        name: _compute_trend(name, start_means, end_means, has_enough_episodes)
        for name in TREND_FORMATS
        if name in end_means and name in start_means
    }
    if _are_sides_opposed(series):
        verdict = "its sides play each other; see each side"
    elif not has_enough_episodes:
        verdict = TOO_FEW_EPISODES_VERDICT
    else:
        verdict = _choose_verdict(trends, shaping_term, is_self_play)
    return {
        "side": series[-1].get("side"),
        "opponent": series[-1].get("opponent"),
        "source": source,
        **trends,
        "games": sum(means["games"] for means in series),
        "largest_shaping": shaping_term.name,
        "shaping_share": shaping_term.fraction,
        "verdict": verdict,
    }


def _average_windows(series: list[MetricsRow]) -> list[MetricsRow]:
    """Return the means of up to WINDOW_COUNT windows of `series`, the latest first."""
    window_size = max(math.ceil(len(series) / WINDOW_COUNT), 1)
    return [
        _average_rows(series[max(window_end - window_size, 0) : window_end])
        for window_end in range(len(series), 0, -window_size)
    ]


def _count_start_rows(rows: list[MetricsRow]) -> int:
    """Count the first rows that hold MIN_EPISODE_COUNT episodes.

    More would miss the initial performance, since an easy stage is learned within seconds.
    """
    episode_count = 0
    for row_count, row in enumerate(rows, start=1):
        episode_count += row["games"]
        if episode_count >= MIN_EPISODE_COUNT:
            return row_count
    return len(rows)


def _average_rows(rows: list[MetricsRow]) -> MetricsRow:
    """Return the mean of each metric, weighted by episode count, with `games` as their total."""
    episode_counts = [row["games"] for row in rows]
    means = {
        name: float(np.average([row[name] for row in rows], weights=episode_counts))
        for name in rows[0]
        if all(isinstance(row.get(name), int | float) for row in rows)
    }
    return means | {"games": sum(episode_counts)}


def _find_largest_shaping_term(training_means: list[MetricsRow]) -> _ShapingTerm:
    """Shaping is annealed, so the last window alone would hide a term that dominated earlier."""
    window_terms = map(_find_window_shaping_term, _average_windows(training_means))
    return max(window_terms, default=_NO_SHAPING_TERM)


def _find_window_shaping_term(means: MetricsRow) -> _ShapingTerm:
    magnitudes = {
        name.removeprefix(REWARD_PREFIX): abs(mean)
        for name, mean in means.items()
        if name.startswith(REWARD_PREFIX)
    }
    total_magnitude = sum(magnitudes.values()) or 1
    shaping_terms = [
        _ShapingTerm(magnitude / total_magnitude, name)
        for name, magnitude in magnitudes.items()
        if name not in OBJECTIVE_TERMS
    ]
    return max(shaping_terms, default=_NO_SHAPING_TERM)


def _estimate_variance_of_mean(name: str, means: MetricsRow) -> float:
    """Return the sampling variance of `means[name]`, or 0 if the log does not determine it."""
    if name == "win_rate":
        return means[name] * (1 - means[name]) / means["games"]
    if name == "mean_return":
        return means.get("return_std", 0) ** 2 / means["games"]
    return 0


def _compute_trend(
    name: str, start_means: MetricsRow, end_means: MetricsRow, has_enough_episodes: bool
) -> Trend:
    """A small change is flat. A larger one within the 95% interval of the noise is unknown."""
    start = start_means[name]
    end = end_means[name]
    change = abs(end - start)
    variance = sum(_estimate_variance_of_mean(name, means) for means in (start_means, end_means))
    min_scale = 1
    if name == "mean_return" and "return_std" in end_means:  # format 1 has no `return_std`
        min_scale = RETURN_SCALE_STD_COUNT * end_means["return_std"]
    if has_enough_episodes and change <= MIN_RELATIVE_CHANGE * max(abs(start), abs(end), min_scale):
        direction = "flat"
    elif has_enough_episodes and change > Z_CRITICAL_VALUE * math.sqrt(variance):
        direction = "rising" if end > start else "falling"
    else:
        direction = "unknown"
    return Trend(start=start, end=end, trend=direction)


def _choose_verdict(
    trends: dict[str, Trend], shaping_term: _ShapingTerm, is_self_play: bool
) -> str:
    has_winner = "win_rate" in trends
    objective = trends["win_rate" if has_winner else "mean_return"]
    if shaping_term.fraction > MAX_SHAPING_FRACTION:
        return f"{shaping_term.name} dominates the reward; lower its weight"
    if is_self_play:
        command = "tournament" if has_winner else "eval"
        return f"it plays itself, so judge it with `furball {command}`"
    if has_winner and objective["end"] >= MASTERED_WIN_RATE:
        return "mastered"
    if objective["trend"] == "unknown":
        return TOO_FEW_EPISODES_VERDICT
    if objective["trend"] == "rising":
        return "learning"
    if any(trends[name]["trend"] == "rising" for name in trends.keys() - {"mean_return"}):
        return "fights better, but wins no more"
    return "getting worse" if objective["trend"] == "falling" else "not improving"
