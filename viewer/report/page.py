"""Writes the report as one self-contained HTML file, from the template page.html."""

import base64
import io
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import jinja2

from ...core.common.files import write_atomically
from ...core.evaluation.confidence_intervals import estimate_difference, estimate_mean
from ...core.evaluation.curves import group_evaluations, group_training_means
from ...core.evaluation.diagnosis import format_diagnosis_table
from ...core.evaluation.report_data import ReportData, RunReport
from ...core.storage.metrics import format_matchup
from ...core.storage.replay import Replay
from ..export import VideoClip
from . import charts

CURVE_TITLES = {
    "win_rate": "Win rate",
    "mean_return": "Mean return",
    "damage_dealt": "Damage dealt",
    "teamwork": "Teamwork",
    "rating": "League rating",
    "entropy": "Entropy",
    "mean_q": "Mean Q-value",
    "explained_variance": "Explained variance",
    "approx_kl": "Approximate KL divergence",
    "clip_fraction": "Clip fraction",
}
ANIMATION_SIZE = 480  # pixels
ANIMATION_FRAME_RATE = 8  # frames for each second of game time
ANIMATION_SPEEDUP = 2
MAX_ANIMATION_FRAME_COUNT = 240


class SettingRow(NamedTuple):
    name: str
    values: list[Any]  # one for each run; None where a run lacks the setting
    is_varied: bool


class SeedComparison(NamedTuple):
    table_rows: list[tuple[str, str, str, str]]  # the first is the header
    chart: str


def write_report(report_data: ReportData, output_path: Path) -> None:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    with charts.use_chart_style():
        html = environment.get_template("page.html").render(_build_template_context(report_data))
    with write_atomically(output_path) as temporary_path:
        temporary_path.write_text(html, encoding="utf-8", errors="replace")


def _build_template_context(report_data: ReportData) -> dict[str, Any]:
    runs = report_data.runs
    run_metrics = [run.metrics_rows for run in runs]
    return {
        "runs": runs,
        "run_colors": charts.SERIES_COLORS,
        "episode_count": f"{report_data.episode_count:,}",
        "summaries": [_summarize_run(run) for run in runs],
        "setting_rows": _compare_settings(runs),
        "seed_comparison": _compare_seed_groups(report_data.groups),
        "learning_curve_charts": [
            charts.plot_metric_curves(title, metric_name, run_metrics)
            for metric_name, title in CURVE_TITLES.items()
        ],
        "side_charts": _plot_sides(runs),
        "task_charts": _plot_tasks(runs),
        "reward_charts": [charts.plot_reward_composition(run) for run in runs],
        "evaluation_chart": charts.plot_evaluation_results(runs),
        "tournament": report_data.tournament,
        "tournament_charts": _plot_tournament(report_data),
        "throughput_chart": charts.plot_metric_curves(
            "Training samples per second", "steps_per_s", run_metrics
        ),
        "format_diagnosis_table": format_diagnosis_table,
        "encode_animation": _encode_animation,
    }


def _summarize_run(run: RunReport) -> dict[str, str]:
    """Return the cells of the run's column in the summary table. A cell may be empty."""
    step_count = run.metrics_rows[-1]["steps"] if run.metrics_rows else 0
    seconds = run.metrics_rows[-1]["seconds"] if run.metrics_rows else 0
    returns = [result["mean_return"] for result in run.results.values()]
    win_rates = [result["win_rate"] for result in run.results.values() if result["has_winner"]]
    return {
        "scenario": run.scenario,
        "steps": f"{step_count:,}",
        "minutes": f"{seconds / 60:,.1f}",
        "steps per second": f"{step_count / max(seconds, 1e-9):,.0f}",
        "mean return": f"{fmean(returns):.2f}" if returns else "",
        "mean win rate": f"{fmean(win_rates):.1%}" if win_rates else "",
        "worst win rate": f"{min(win_rates):.1%}" if len(win_rates) > 1 else "",
    }


def _compare_settings(runs: list[RunReport]) -> list[SettingRow]:
    run_settings = [run.settings for run in runs]
    rows = []
    for name in dict.fromkeys(name for settings in run_settings for name in settings):
        values = [settings.get(name) for settings in run_settings]
        rows.append(SettingRow(name, values, is_varied=any(value != values[0] for value in values)))
    return rows


def _compare_seed_groups(groups: dict[str, list[RunReport]]) -> SeedComparison | None:
    """Rank the groups by mean evaluation score. Return None if no group has two evaluated seeds."""
    evaluated_groups: dict[str, list[RunReport]] = {}
    for name, runs in groups.items():
        evaluated_runs = [run for run in runs if run.results]
        if evaluated_runs:
            evaluated_groups[name] = evaluated_runs
    if all(len(runs) < 2 for runs in evaluated_groups.values()):
        return None

    scores = {name: [run.score for run in runs] for name, runs in evaluated_groups.items()}
    ranked_names = sorted(scores, key=lambda name: -fmean(scores[name]))
    best_name = ranked_names[0]
    metric_name = evaluated_groups[best_name][0].ranking_metric
    format_spec = ".1%" if metric_name == "win_rate" else ".2f"
    table_rows = [("", "seeds", metric_name.replace("_", " "), "difference from the best")]
    for name in ranked_names:
        mean = format(estimate_mean(scores[name]), format_spec)
        difference = ""
        if name != best_name:
            difference = f"{estimate_difference(scores[name], scores[best_name]):+{format_spec}}"
        table_rows.append((name, str(len(scores[name])), mean, difference))

    run_groups = {
        name: [run.run_directory for run in evaluated_groups[name]] for name in ranked_names
    }
    return SeedComparison(table_rows, charts.plot_confidence_bands(run_groups, metric_name))


def _plot_tasks(runs: list[RunReport]) -> list[str]:
    """Plot the training episodes of each task, in the order of the diagnosis."""
    run_means = [group_training_means(run.metrics_rows) for run in runs]
    task_charts = []
    for task in dict.fromkeys(row["task"] for run in runs for row in run.diagnosis):
        run_series = [means.get(task, []) for means in run_means]
        matchups = {format_matchup(series[-1]) for series in run_series if series}
        if matchups:
            title = matchups.pop() if len(matchups) == 1 else task
            task_charts.append(charts.plot_series(title, run_series))
    return task_charts


def _plot_sides(runs: list[RunReport]) -> list[str]:
    """Plot the evaluations of each side that the policy plays against the others."""
    run_evaluations = [group_evaluations(run.metrics_rows) for run in runs]
    titles = {}
    for evaluations in run_evaluations:
        for (task, side), series in evaluations.items():
            if side:
                metric_title = "Win rate" if "win_rate" in series[-1] else "Mean return"
                titles[task, side] = f"{metric_title} of {format_matchup(series[-1])}"
    return [
        charts.plot_series(title, [evaluations.get(key, []) for evaluations in run_evaluations])
        for key, title in titles.items()
    ]


def _plot_tournament(report_data: ReportData) -> list[str]:
    if not report_data.tournament:
        return []
    return [
        charts.plot_ratings(report_data.tournament, report_data.policy_labels),
        charts.plot_cross_play(report_data.tournament, report_data.policy_labels),
    ]


def _encode_animation(replay: Replay) -> str:
    """Return the data URL of an animated WebP. A long episode skips frames, so it plays faster."""
    clip = VideoClip(replay)
    times = clip.compute_frame_times(ANIMATION_FRAME_RATE)
    stride = len(times) // MAX_ANIMATION_FRAME_COUNT + 1
    frames = [clip.render_frame(time, ANIMATION_SIZE) for time in times[::stride]]
    buffer = io.BytesIO()
    frames[0].save(
        buffer,
        "WEBP",
        save_all=True,
        append_images=frames[1:],
        duration=1000 // (ANIMATION_FRAME_RATE * ANIMATION_SPEEDUP),
        method=1,  # fast encoding
    )
    return f"data:image/webp;base64,{base64.b64encode(buffer.getvalue()).decode()}"
