"""Reads a run's metrics log."""

import json
from pathlib import Path
from typing import Any

from ..common.errors import UserError
from .migrations import migrate_metrics_row
from .run_directory import METRICS_FILE

MetricsRow = dict[str, Any]

_REQUIRED_KEYS = {"steps", "seconds"}
OUTCOME_RATES = ("win_rate", "draw_rate", "loss_rate")


def read_metrics(run_directory: Path) -> list[MetricsRow]:
    """Return the rows of the log, with the current metric names; empty if there is no log.

    A last line without a newline is skipped: it is being written, or its writer was killed.
    """
    path = run_directory / METRICS_FILE
    if not path.exists():
        return []
    try:
        complete_lines = path.read_text(encoding="utf-8-sig").split("\n")[:-1]
        rows = [json.loads(line) for line in complete_lines if line.strip()]
        if not all(isinstance(row, dict) and row.keys() >= _REQUIRED_KEYS for row in rows):
            raise ValueError("a row lacks steps or seconds")
    except ValueError as error:
        raise UserError(f"{path} is damaged ({error}); repair or delete it") from None
    return [migrate_metrics_row(row) for row in rows]


def format_matchup(means: MetricsRow) -> str:
    """Name an evaluation or a task's training episodes, as in `stage2 vs evader`."""
    name = means.get("side") or means["task"]
    return f"{name} vs {means['opponent']}" if means.get("opponent") else name
