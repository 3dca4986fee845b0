"""Converts the rows of a format-1 `metrics.jsonl`."""

from typing import Any

RENAMED_METRICS = {
    "kl": "approx_kl",
    "clipped": "clip_fraction",
    "rate": "learning_rate",
    "lessons": "tasks",
    "news": "promotions",
    "moves_a_game": "moves_per_episode",
    "landlord_wins": "landlord_win_rate",
    "q": "mean_q",
}


def migrate_metrics_row(row: dict[str, Any]) -> dict[str, Any]:
    """Return `row` with the current metric names. A current row is returned unchanged.

    Every format-1 row has the key `lessons`. Testing for it protects a current row in which a
    user's game reports a statistic named, for example, `rate`.
    """
    if "lessons" not in row:
        return row
    return {RENAMED_METRICS.get(name, name): value for name, value in row.items()}
