"""Renders predator-prey: predators as discs with the cells they threaten, and prey as diamonds."""

import numpy as np
import pygame

from ...core.prey import VIEW_SIZE
from ..graphics import colors
from ..graphics.canvas import Canvas
from ..graphics.scene import GameRenderer, Scene
from ..graphics.text import render_text
from .floor import draw_floor_grid

PREDATOR_TEAM = 0
PREY_TEAM = 1
NEIGHBOR_OFFSETS = 1j ** np.arange(4)
CELL_CORNERS = (0.5 + 0.5j) * NEIGHBOR_OFFSETS
PREDATOR_RADIUS = 0.3  # cells
PREY_RADIUS = 0.32  # cells


def draw_scene(canvas: Canvas, scene: Scene) -> None:
    frame = scene.frame
    positions = scene.interpolate_points()
    half_width = float(frame["size"]) / 2
    predator_indices = np.flatnonzero(frame["team"] == PREDATOR_TEAM)
    draw_floor_grid(canvas, int(frame["size"]), half_width)

    for cell in (positions[predator_indices, None] + NEIGHBOR_OFFSETS).ravel():
        if max(abs(cell.real), abs(cell.imag)) < half_width:
            canvas.fill_polygon(cell + 0.96 * CELL_CORNERS, colors.RED_TEAM, alpha=0.14)
    if "view" in scene.overlays:
        closed_outline = VIEW_SIZE * np.resize(CELL_CORNERS, 5)
        view_outline = canvas.to_pixels(positions[scene.selected_index] + closed_outline)
        canvas.draw_path(view_outline, colors.WHITE)
    canvas.composite_overlay()

    for prey_index in np.flatnonzero(frame["team"] == PREY_TEAM):
        diamond = canvas.to_pixels(positions[prey_index] + PREY_RADIUS * NEIGHBOR_OFFSETS)
        if scene.last_reached_frame["alive"][prey_index]:
            pygame.draw.polygon(canvas.surface, colors.BLUE_TEAM, diamond)
        else:
            pygame.draw.polygon(canvas.surface, colors.GOLD, diamond, 2)

    pixels = canvas.to_pixels(positions)
    radius = PREDATOR_RADIUS * canvas.scale
    for predator_index in predator_indices:
        pygame.draw.aacircle(canvas.surface, colors.RED_TEAM, pixels[predator_index], radius)
        label = render_text(str(predator_index), round(radius), colors.BACKGROUND, is_bold=True)
        canvas.draw_sprite(label, pixels[predator_index])


RENDERER = GameRenderer(draw_scene, {"view": "what the selected predator sees"})
