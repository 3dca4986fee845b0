"""Parameter types and output functions that the commands share."""

import json
from collections.abc import Iterable, Sequence
from typing import Annotated, Any

from cyclopts import Parameter

from ..core.game import NoOptions

# `flags.add_config_flags` replaces this type with the options class of the named game.
GameOptionFlags = Any
NO_GAME_OPTIONS = NoOptions()
JsonFlag = Annotated[
    bool, Parameter(name="--json", help="Print the result as one JSON object on standard output.")
]

_REDIRECTED_OUTPUT_WIDTH = 400  # columns; wide enough that no table row wraps in a file or pipe


def print_json(result: dict[str, Any]) -> None:
    print(json.dumps(result, indent=2, default=str))


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Print aligned columns. The header line is omitted if every column name is empty."""
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    # Wrapping strings in Text stops rich from reading brackets in a user's names as markup.
    columns = [Column(Text(column_name), overflow="fold") for column_name in header]
    table = Table(*columns, box=None, show_header=any(header), pad_edge=False)
    for row in rows:
        table.add_row(*(Text(_format_cell(value)) for value in row))
    console = Console(highlight=False)
    if not console.is_terminal:
        console.width = _REDIRECTED_OUTPUT_WIDTH
    with console.capture() as capture:
        console.print(Text(title, "bold"), table)
    for line in capture.get().splitlines():
        print(line.rstrip())
    print()


def _format_cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"
    if type(value) is int:  # not bool
        return f"{value:,}"
    return str(value)
