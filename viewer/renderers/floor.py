"""The background of the games that have no terrain."""

import numpy as np
import pygame

from ..graphics import colors
from ..graphics.canvas import Canvas


def draw_floor_grid(canvas: Canvas, cell_count: int = 8, half_width: float | None = None) -> None:
    """Draw a square of `cell_count` cells a side. By default it covers the whole world."""
    half_width = half_width or canvas.extent
    corners = canvas.to_pixels(half_width * (1 + 1j) * 1j ** np.arange(4))
    canvas.surface.fill(colors.BACKGROUND)
    pygame.draw.polygon(canvas.surface, colors.PANEL, corners)
    for offset in np.linspace(-half_width, half_width, cell_count + 1):
        vertical_line = offset + np.array([-1j, 1j]) * half_width
        horizontal_line = vertical_line * 1j
        for line in (vertical_line, horizontal_line):
            pygame.draw.lines(canvas.surface, colors.RAISED_PANEL, False, canvas.to_pixels(line))
    pygame.draw.polygon(canvas.surface, colors.BORDER, corners, 1)
