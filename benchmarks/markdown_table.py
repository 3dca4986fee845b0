"""Prints the Markdown tables of the benchmark scripts, one row at a time."""

from collections.abc import Sequence


def print_header(column_names: Sequence[str]) -> None:
    print_row(column_names)
    print("|" + "---|" * len(column_names))


def print_row(cells: Sequence[str]) -> None:
    print("|", " | ".join(cells), "|", flush=True)
