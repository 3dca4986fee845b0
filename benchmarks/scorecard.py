"""Prints each air policy's win rate in each scenario, as a Markdown table.

Usage: python benchmarks/scorecard.py POLICY...
"""

from typing import Any

import cyclopts
from markdown_table import print_header, print_row

from furball.core import evaluate
from furball.core.air.maps import MAPS
from furball.core.air.scenario import STAGES
from furball.core.air.units import AIRCRAFT_TYPES

Scenarios = dict[str, dict[str, Any]]  # keyword arguments of `evaluate`, by label


def get_team_arguments(team_size: int) -> dict[str, Any]:
    team = f"{team_size}x standard"
    return {"opponent": "ace", "red": team, "blue": team}


def list_table_rows() -> dict[str, Scenarios]:
    """Return the scenarios of each row, by row title."""
    rows: dict[str, Scenarios] = {"duel against `ace`": {"duel": {"opponent": "ace"}}}
    for stage_name in STAGES.list_names():
        rows[f"stage {stage_name}"] = {stage_name: {"stage": int(stage_name)}}
    rows["4v4 against `ace`, by map"] = {
        name: get_team_arguments(4) | {"map": name} for name in MAPS.list_names()
    }
    rows["10v10 against `ace`"] = {"10v10": get_team_arguments(10)}
    rows["duel against `ace`, by type"] = {
        name: {"opponent": "ace", "aircraft": name} for name in AIRCRAFT_TYPES.list_names()
    }
    return rows


def format_win_rates(win_rates: dict[str, float]) -> str:
    """Return the only win rate, or the range of several with the label of the lowest."""
    worst_label = min(win_rates, key=win_rates.__getitem__)
    if len(win_rates) == 1:
        return f"{win_rates[worst_label]:.1%}"
    return f"{win_rates[worst_label]:.1%} (`{worst_label}`) to {max(win_rates.values()):.1%}"


def main(*policies: str, games: int = 1000, threads: int | None = None) -> None:
    """Print a table of win rates, with one column per policy.

    Parameters
    ----------
    policies
        Scripted or pretrained policies, run directories or policy files.
    games
        Number of episodes per policy and scenario.
    threads
        Number of CPU threads. The default is one per core.
    """
    print_header(("Win rate", *policies))
    for title, scenarios in list_table_rows().items():
        cells = [title]
        for policy in policies:
            win_rates = {}
            for label, arguments in scenarios.items():
                result = evaluate("air", policy, games=games, threads=threads, **arguments)
                win_rates[label] = result["win_rate"]
            cells.append(format_win_rates(win_rates))
        print_row(cells)


if __name__ == "__main__":
    cyclopts.run(main)
