"""Reports a sweep's results: in the terminal, and as CSV, Markdown and a chart in its directory."""

import csv
import html
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..core.common.errors import UserError
from ..core.common.files import write_atomically
from ..learner.sweep.scheduler import CrossPlayTable, Sweep
from .common import print_json, print_table

CSV_FILE = "results.csv"
MARKDOWN_FILE = "results.md"
CHART_FILE = "curves.svg"
CSV_COLUMNS = ["settings", "mean", "margin", "seeds", "failed"]
MARKDOWN_SPECIAL_CHARACTER_PATTERN = re.compile(r"([\\|*`\[])")

ResultRow = dict[str, Any]


@dataclass(frozen=True)
class TextTable:
    title: str
    header: list[str]
    rows: list[list[str]]


def report_sweep_results(sweep: Sweep, has_cross_play: bool, as_json: bool) -> None:
    """Write and print the results. Raise a `UserError` afterwards if every trial failed."""
    baseline = next(iter(sweep.baselines.values()))
    metric_name = baseline["measure"]
    score_format = ".1%" if baseline["has_winner"] else ".2f"
    has_results = any(group.results for group in sweep.groups)

    rows = _build_result_rows(sweep)
    _write_csv(sweep.directory / CSV_FILE, rows)
    _write_chart(sweep, metric_name, baseline["score"])
    scenarios = list(dict.fromkeys(result["scenario"] for result in sweep.baselines.values()))
    title = f"Ranked on held-out episodes of {'; '.join(scenarios)}"
    tables = [_build_ranking_table(sweep, title, metric_name, score_format)]
    json_output = {
        "sweep": sweep.directory,
        "measure": metric_name,
        "scenarios": scenarios,
        "results": rows,
    }
    if has_cross_play and has_results:
        cross_play = sweep.evaluate_cross_play()
        tables.append(_build_cross_play_table(cross_play, score_format))
        json_output["cross_play"] = {"names": cross_play.labels, "scores": cross_play.scores}
    _write_markdown(sweep.directory / MARKDOWN_FILE, tables)

    if as_json:
        print_json(json_output)
    else:
        for table in tables:
            print_table(table.title, table.header, table.rows)
        print(f"Saved {CSV_FILE}, {MARKDOWN_FILE} and {CHART_FILE} in {sweep.directory}")
    if not has_results:
        raise UserError("every trial failed")


def _build_result_rows(sweep: Sweep) -> list[ResultRow]:
    rows = []
    for group in sweep.groups:
        mean, margin = group.mean_score or (None, None)
        row = {
            "settings": group.label,
            "mean": mean,
            "margin": margin,
            "seeds": len(group.results),
            "failed": len(group.error_messages),
        }
        rows.append(row)
    for label, baseline in sweep.baselines.items():
        rows.append({"settings": label, "mean": baseline["score"]})
    return rows


def _build_ranking_table(
    sweep: Sweep, title: str, metric_name: str, score_format: str
) -> TextTable:
    rows = []
    for group in sweep.groups:
        mean_text = format(group.mean_score, score_format) if group.results else ""
        scores_text = " ".join(format(score, score_format) for score in group.scores)
        failure_text = ""
        if group.error_messages:
            first_message = min(group.error_messages.values())
            failure_text = f"{len(group.error_messages)} failed: {first_message}"
        rows.append([group.label, mean_text, scores_text, failure_text])
    for label, baseline in sweep.baselines.items():
        rows.append([label, format(baseline["score"], score_format), "", ""])
    header = ["settings", f"{metric_name.replace('_', ' ')}, with its 95% interval", "by seed", ""]
    return TextTable(title, header, rows)


def _build_cross_play_table(cross_play: CrossPlayTable, score_format: str) -> TextTable:
    rows = []
    for label, scores in zip(cross_play.labels, cross_play.scores, strict=True):
        rows.append([label] + [format(score, score_format) for score in scores])
    header = ["", *cross_play.labels]
    return TextTable("Each row as red, against each column as blue", header, rows)


def _write_chart(sweep: Sweep, metric_name: str, baseline_score: float) -> None:
    from ..viewer.report.charts import write_confidence_band_chart

    run_groups = {
        group.label: group.finished_directories for group in sweep.groups if group.results
    }
    # Variants of the game have different baselines, which one line cannot show.
    visible_baseline_score = baseline_score if len(sweep.baselines) == 1 else None
    write_confidence_band_chart(
        sweep.directory / CHART_FILE, run_groups, metric_name, visible_baseline_score
    )


def _write_csv(path: Path, rows: list[ResultRow]) -> None:
    """Every label starts with a letter, so a spreadsheet cannot read a cell as a formula."""
    with (
        write_atomically(path) as temporary_path,
        temporary_path.open("w", newline="", encoding="utf-8-sig") as file,
    ):
        writer = csv.DictWriter(file, CSV_COLUMNS)
        writer.writeheader()
        writer.writerows(rows)


def _write_markdown(path: Path, tables: list[TextTable]) -> None:
    lines = []
    for table in tables:
        lines += [f"## {table.title}", ""]
        separator = ["---"] * len(table.header)
        lines += [_format_markdown_row(cells) for cells in (table.header, separator, *table.rows)]
        lines.append("")
    with write_atomically(path) as temporary_path:
        temporary_path.write_text("\n".join(lines) + "\n", encoding="utf-8")


def _format_markdown_row(cells: list[str]) -> str:
    escaped_cells = [
        MARKDOWN_SPECIAL_CHARACTER_PATTERN.sub(r"\\\1", html.escape(cell, quote=False))
        for cell in cells
    ]
    return f"| {' | '.join(escaped_cells)} |"
