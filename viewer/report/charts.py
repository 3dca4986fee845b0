"""The report's charts. Each `plot_` function returns an SVG element, or "" without data."""

import io
import textwrap
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.rcsetup import cycler
from matplotlib.ticker import EngFormatter, PercentFormatter

from ...core.common.files import write_atomically
from ...core.evaluation.confidence_intervals import compute_confidence_band
from ...core.evaluation.curves import (
    TRAINING_SOURCE,
    LearningCurves,
    compute_curve,
    compute_learning_curves,
    list_training_means,
)
from ...core.evaluation.evaluate import get_ranking_metric
from ...core.evaluation.report_data import RunReport
from ...core.storage.metrics import MetricsRow, read_metrics

# The Okabe-Ito palette, which is distinguishable with color blindness.
SERIES_COLORS = (
    "#0072b2",
    "#d55e00",
    "#009e73",
    "#cc79a7",
    "#e69f00",
    "#56b4e9",
    "#000000",
    "#999999",
)
REFERENCE_COLOR = "#444"  # of baselines and error bars
MAX_CURVE_POINT_COUNT = 100
MAX_MARKED_POINT_COUNT = 25  # a sparser curve shows where it was measured
MAX_LABEL_LENGTH = 28
TITLE_CHARACTERS_PER_INCH = 9.5
REWARD_FRACTION_PREFIX = "share."  # of the metrics that hold each reward term's fraction
TASK_REWARD_METRIC = "reward.task"
CHART_STYLE: Any = {
    "axes.prop_cycle": cycler(color=SERIES_COLORS),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 11,
    "axes.titleweight": "bold",
    "font.size": 9,
    "svg.fonttype": "none",
    "text.parse_math": False,  # a run name may contain dollar signs
}


@contextmanager
def use_chart_style() -> Iterator[None]:
    with matplotlib.rc_context(CHART_STYLE), warnings.catch_warnings():
        # The SVG holds text as text, so the browser supplies the glyphs that matplotlib lacks.
        warnings.filterwarnings("ignore", "Glyph")
        yield


def plot_metric_curves(
    title: str, metric_name: str, run_metrics: Sequence[list[MetricsRow]]
) -> str:
    """Plot one metric over training steps, with a line for each run."""
    curves, source = compute_learning_curves(run_metrics, metric_name, MAX_CURVE_POINT_COUNT)
    return _plot_curves(f"{title} {source}".strip(), metric_name, curves)


def plot_series(title: str, run_series: Sequence[list[MetricsRow]]) -> str:
    """Plot the win rate, or else the mean return, of one series of episode means for each run."""
    has_winner = any("win_rate" in means for series in run_series for means in series)
    metric_name = "win_rate" if has_winner else "mean_return"
    curves = [compute_curve(series, metric_name, MAX_CURVE_POINT_COUNT) for series in run_series]
    return _plot_curves(title, metric_name, curves)


def _plot_curves(title: str, metric_name: str, curves: Sequence[np.ndarray]) -> str:
    if not any(map(len, curves)):
        return ""
    axes = _create_axes(title)
    for curve in curves:
        steps, values = curve.T
        marker = "o" if len(curve) <= MAX_MARKED_POINT_COUNT else ""
        axes.plot(steps, values, linewidth=1.4, marker=marker, markersize=3.5)
    if metric_name == "win_rate":
        _use_percent_axis(axes)
    elif metric_name == "steps_per_s":
        axes.set_ylim(0)
        axes.yaxis.set_major_formatter(EngFormatter(sep=""))
    _use_steps_axis(axes)
    return _render_svg(axes)


def plot_confidence_bands(
    run_groups: Mapping[str, Sequence[Path]], metric_name: str, baseline_score: float | None = None
) -> str:
    """Plot each group's mean over its run directories, with the 95% confidence interval.

    Only the first `len(SERIES_COLORS)` groups are plotted. `baseline_score` is a random policy's.
    """
    run_groups = dict(list(run_groups.items())[: len(SERIES_COLORS)])
    run_directories = [directory for group in run_groups.values() for directory in group]
    all_curves, source = _read_learning_curves(run_directories, metric_name)
    curves_by_directory = dict(zip(run_directories, all_curves, strict=True))
    metric_title = metric_name.replace("_", " ").capitalize()
    title = (
        f"{metric_title} {source or TRAINING_SOURCE}, with its 95% confidence interval over seeds"
    )
    axes = _create_axes(title, width=9, height=4.2)
    lines_by_label: dict[str, Line2D] = {}
    for color, (label, group) in zip(SERIES_COLORS, run_groups.items(), strict=False):
        curves = [curves_by_directory[path] for path in group if len(curves_by_directory[path])]
        if not curves:
            continue
        steps, mean, margin = compute_confidence_band(curves, MAX_CURVE_POINT_COUNT)
        marker = "" if steps[0] < steps[-1] else "o"
        lines_by_label[label] = axes.plot(steps, mean, color=color, marker=marker)[0]
        axes.fill_between(steps, mean - margin, mean + margin, color=color, alpha=0.15, lw=0)
    if baseline_score is not None:
        lines_by_label["random policy"] = axes.axhline(
            baseline_score, color=REFERENCE_COLOR, linestyle="--", linewidth=1
        )
    lines = list(lines_by_label.values())
    _fit_y_axis_to_lines(axes, lines)
    axes.figure.legend(lines, list(lines_by_label), loc="outside right upper", frameon=False)
    _use_steps_axis(axes)
    return _render_svg(axes)


def write_confidence_band_chart(
    output_path: Path,
    run_groups: Mapping[str, Sequence[Path]],
    metric_name: str,
    baseline_score: float | None,
) -> None:
    """Write the chart of `plot_confidence_bands` as an SVG file."""
    with use_chart_style():
        svg = plot_confidence_bands(run_groups, metric_name, baseline_score)
    with write_atomically(output_path) as temporary_path:
        temporary_path.write_text(svg, encoding="utf-8")


def _read_learning_curves(run_directories: Sequence[Path], metric_name: str) -> LearningCurves:
    run_metrics = [read_metrics(run_directory) for run_directory in run_directories]
    curves = compute_learning_curves(run_metrics, metric_name, MAX_CURVE_POINT_COUNT)
    # A training return includes each run's own shaping, which would put them on different scales.
    has_task_reward = any(TASK_REWARD_METRIC in row for rows in run_metrics for row in rows)
    if metric_name == "mean_return" and curves.source == TRAINING_SOURCE and has_task_reward:
        task_curves = [
            compute_curve(list_training_means(rows), TASK_REWARD_METRIC, MAX_CURVE_POINT_COUNT)
            for rows in run_metrics
        ]
        return curves._replace(curves=task_curves)
    return curves


def _fit_y_axis_to_lines(axes: Axes, lines: Sequence[Line2D]) -> None:
    """Ignore the confidence bands, which with few seeds can be far wider than the curves."""
    if not lines:
        return
    values = np.concatenate([line.get_ydata() for line in lines])
    padding = 0.15 * np.ptp(values)
    if padding:
        axes.set_ylim(values.min() - padding, values.max() + padding)


def plot_reward_composition(run: RunReport) -> str:
    """Plot each reward term's fraction of the reward over training steps, as stacked areas."""
    training_means = list_training_means(run.metrics_rows)
    logged_names = dict.fromkeys(name for row in training_means for name in row)
    metric_names = [name for name in logged_names if name.startswith(REWARD_FRACTION_PREFIX)]
    zeros = dict.fromkeys(metric_names, 0)
    rows = [zeros | row for row in training_means if row.keys() & metric_names]
    if len(rows) < 2:
        return ""
    curves = [compute_curve(rows, name, MAX_CURVE_POINT_COUNT) for name in metric_names]
    term_names = [name.removeprefix(REWARD_FRACTION_PREFIX) for name in metric_names]
    axes = _create_axes(_truncate_label(run.name), height=3)
    areas = axes.stackplot(curves[0][:, 0], *(curve[:, 1] for curve in curves))
    axes.figure.legend(areas, term_names, loc="outside lower center", ncols=3, frameon=False)
    axes.margins(0)
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    _use_steps_axis(axes)
    return _render_svg(axes)


def plot_evaluation_results(runs: Sequence[RunReport]) -> str:
    """Plot a group of bars for each stage, with one bar for each run."""
    stage_names = list(dict.fromkeys(name for run in runs for name in run.results))
    if not stage_names:
        return ""
    metric_name = get_ranking_metric(result for run in runs for result in run.results.values())
    metric_title = "Win rate" if metric_name == "win_rate" else "Mean return"
    axes = _create_axes(f"{metric_title}, with its 95% confidence interval", width=12.6, height=2.8)
    group_width = 0.8
    bar_pitch = group_width / len(runs)
    for run_index, run in enumerate(runs):
        if not run.results:
            continue
        stage_indices = np.array([stage_names.index(name) for name in run.results])
        scores = np.array([result[metric_name] for result in run.results.values()])
        intervals = np.array([result[f"{metric_name}_interval"] for result in run.results.values()])
        axes.bar(
            stage_indices - group_width / 2 + (run_index + 0.5) * bar_pitch,
            scores,
            width=0.92 * bar_pitch,
            yerr=np.abs(intervals - scores[:, None]).T,
            color=SERIES_COLORS[run_index],
            ecolor=REFERENCE_COLOR,
        )
    axes.set_xticks(range(len(stage_names)), stage_names)
    axes.set_xlim(-0.5, max(len(stage_names), 4) - 0.5)
    if metric_name == "win_rate":
        _use_percent_axis(axes)
    return _render_svg(axes)


def plot_ratings(tournament: Mapping[str, Any], policy_labels: Mapping[str, str]) -> str:
    standings = tournament["standings"]
    axes = _create_tournament_axes("Elo rating, with its 95% confidence interval", len(standings))
    color = SERIES_COLORS[0]
    for rank, standing in enumerate(standings):
        rating = standing["rating"]
        axes.plot(standing["rating_interval"], (rank, rank), color=color, linewidth=2, alpha=0.5)
        axes.plot(rating, rank, "o", color=color)
        axes.annotate(
            f"{rating:.0f}", (rating, rank), xytext=(0, 6), textcoords="offset points", ha="center"
        )
    labels = [_truncate_label(policy_labels[standing["policy"]]) for standing in standings]
    axes.set_yticks(range(len(standings)), labels)
    axes.set_ylim(len(standings) - 0.5, -0.8)
    return _render_svg(axes)


def plot_cross_play(tournament: Mapping[str, Any], policy_labels: Mapping[str, str]) -> str:
    """Plot the matrix of pairwise win rates, with the policies in order of rating."""
    ranked_names = [standing["policy"] for standing in tournament["standings"]]
    policy_indices = [tournament["policies"].index(name) for name in ranked_names]
    win_rates = np.array(tournament["cross_play"], float)[np.ix_(policy_indices, policy_indices)]
    ranks = np.arange(len(ranked_names))
    axes = _create_tournament_axes("Win rate of each row against each column", len(ranked_names))
    axes.pcolormesh(ranks, ranks, win_rates, cmap="Blues", vmin=0, vmax=1, edgecolor="white")
    for row, column in np.argwhere(np.isfinite(win_rates)).tolist():
        win_rate = win_rates[row, column]
        color = "white" if win_rate > 0.55 else "black"
        axes.text(column, row, f"{win_rate:.0%}", ha="center", va="center", color=color)
    column_labels = [f"({rank + 1})" for rank in ranks]
    row_labels = [
        f"{_truncate_label(policy_labels[name])} {column_label}"
        for name, column_label in zip(ranked_names, column_labels, strict=True)
    ]
    axes.set_xticks(ranks, column_labels)
    axes.set_yticks(ranks, row_labels)
    axes.invert_yaxis()
    axes.spines[:].set_visible(False)
    return _render_svg(axes)


def _create_axes(title: str, *, width: float = 4.2, height: float = 2.6) -> Axes:
    """Create a figure of `width` x `height` inches, with one plot."""
    axes = Figure((width, height), layout="constrained").subplots()
    axes.set_title(textwrap.fill(title, int(TITLE_CHARACTERS_PER_INCH * width)))
    return axes


def _create_tournament_axes(title: str, policy_count: int) -> Axes:
    return _create_axes(title, width=6.3, height=1.6 + 0.36 * policy_count)


def _use_steps_axis(axes: Axes) -> None:
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.set_xlabel("steps")
    axes.grid(axis="y", alpha=0.25)


def _use_percent_axis(axes: Axes) -> None:
    axes.set_ylim(0, 1.02)
    axes.yaxis.set_major_formatter(PercentFormatter(1))


def _render_svg(axes: Axes) -> str:
    """Return the figure's `<svg>` element, without the XML prolog or any metadata."""
    figure = axes.figure
    assert isinstance(figure, Figure)
    buffer = io.StringIO()
    empty_metadata = dict.fromkeys(("Date", "Creator", "Type", "Format"))
    figure.savefig(buffer, format="svg", metadata=empty_metadata)
    document = buffer.getvalue()
    return document[document.index("<svg") :]


def _truncate_label(label: str) -> str:
    """Keep the end of a long label, which is the part that distinguishes paths."""
    return label if len(label) <= MAX_LABEL_LENGTH else "…" + label[1 - MAX_LABEL_LENGTH :]
