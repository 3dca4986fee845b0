"""Key bindings, and the help sheet that lists them."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from pygame import FRect

from ..graphics import colors
from ..graphics.text import format_label
from ..graphics.ui_painter import UiPainter

MOUSE_HELP = (("Wheel", "zoom"), ("Drag", "pan"))
SHEET_WIDTH = 880
SHEET_MARGIN = 32
COLUMN_WIDTH = 390
LINE_HEIGHT = 32


class KeyBinding(NamedTuple):
    keys: tuple[str, ...]  # names from `get_key_name`; any one of them triggers the callback
    description: str
    callback: Callable[[], object]


def draw_help_sheet(painter: UiPainter, viewport: FRect, bindings: Sequence[KeyBinding]) -> None:
    """List `bindings` and the mouse controls in two columns, over the darkened `viewport`."""
    lines = [
        (", ".join(map(format_label, binding.keys)), binding.description) for binding in bindings
    ]
    lines += MOUSE_HELP
    row_count = math.ceil(len(lines) / 2)
    sheet = FRect(0, 0, SHEET_WIDTH, 100 + LINE_HEIGHT * row_count)
    sheet.center = viewport.center
    painter.darken_rect(viewport, opacity=0.5)
    painter.draw_box(sheet, colors.PANEL, radius=10)
    painter.draw_text("Keys", (sheet.left + SHEET_MARGIN, sheet.top + 40), 24, is_bold=True)
    for line_index, (key_labels, description) in enumerate(lines):
        column, row = divmod(line_index, row_count)
        x = sheet.left + SHEET_MARGIN + COLUMN_WIDTH * column
        y = sheet.top + 88 + LINE_HEIGHT * row
        painter.draw_text(key_labels, (x, y), 15, colors.GOLD, is_bold=True)
        painter.draw_text(description, (x + 120, y), 15)
