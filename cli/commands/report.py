"""`furball report`: writes an HTML report on one or more runs."""

from pathlib import Path

from ...core.common.console import print_progress
from ...core.common.errors import UserError
from ...core.evaluation.report_data import ReportData, collect_report_data
from ...core.live.session import record_episode
from ..common import JsonFlag, print_json

DEFAULT_REPORT_FILE = "report.html"


def create_report(
    *runs: str,
    out: Path | None = None,
    games: int = 100,
    seed: int = 0,
    as_json: JsonFlag = False,
) -> None:
    """Write a self-contained HTML report on one run, or a comparison of several.

    Runs that differ only in their seed are grouped.

    Parameters
    ----------
    runs
        Run or sweep directories, or their names under runs/. They may still be training.
    out
        The HTML file to write. The default is report.html, in the run directory for a single run
        and otherwise in the working directory.
    games
        Number of evaluation episodes for each stage, and for each pair of policies in the
        tournament.
    seed
        Random seed of the evaluation episodes.
    """
    if out and out.suffix.lower() not in (".html", ".htm"):
        raise UserError(f"cannot write {out}: --out takes an .html file")
    report_data = collect_report_data(runs, games, seed, print_progress, record_episode)

    from ...viewer.report.page import write_report  # slow, so imported after `runs` is validated

    output_path = out or _get_default_output_path(report_data)
    write_report(report_data, output_path)
    if as_json:
        results = {run.name: run.results for run in report_data.runs}
        print_json(
            {"report": output_path, "results": results, "tournament": report_data.tournament}
        )
    else:
        print(f"Saved {output_path}")


def _get_default_output_path(report_data: ReportData) -> Path:
    grouped_run_count = sum(len(group) for group in report_data.groups.values())
    if len(report_data.runs) == grouped_run_count == 1:
        return report_data.runs[0].run_directory / DEFAULT_REPORT_FILE
    return Path(DEFAULT_REPORT_FILE)
