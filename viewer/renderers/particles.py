"""Renders any game of points: agents as discs with trails, and landmarks as rings."""

import numpy as np
import pygame

from ..graphics import colors
from ..graphics.canvas import Canvas
from ..graphics.colors import blend_colors
from ..graphics.scene import SELECTION_OVERLAY, GameRenderer, Scene
from ..graphics.text import render_text
from .floor import draw_floor_grid

TRAIL_STEPS = 25
DEFAULT_RADII_PER_EXTENT = 25  # sizes the units of a game whose snapshot has no `radius`


def draw_scene(canvas: Canvas, scene: Scene) -> None:
    frame = scene.frame
    positions = scene.interpolate_points()
    default_radii = np.full(len(positions), canvas.extent / DEFAULT_RADII_PER_EXTENT)
    pixel_radii = frame.get("radius", default_radii) * canvas.scale
    agent_indices = np.flatnonzero(frame["alive"] & (frame["team"] >= 0))
    draw_floor_grid(canvas)
    _draw_agents(canvas, scene, positions, pixel_radii, agent_indices)
    _draw_landmarks(canvas, scene, positions, pixel_radii, agent_indices)


def _draw_agents(
    canvas: Canvas,
    scene: Scene,
    positions: np.ndarray,
    pixel_radii: np.ndarray,
    agent_indices: np.ndarray,
) -> None:
    teams = scene.frame["team"]
    team_colors = colors.TEAM_COLORS if teams.max() > 0 else (colors.BLUE_TEAM,)
    trails = scene.get_point_history(TRAIL_STEPS)
    trails[-1] = positions
    for agent_index in agent_indices:
        trail = canvas.to_pixels(trails[:, agent_index])
        canvas.draw_path(trail, team_colors[teams[agent_index]], alpha=0.5, is_bold=True)
    canvas.composite_overlay()

    pixels = canvas.to_pixels(positions)
    for agent_index in agent_indices:
        color = team_colors[teams[agent_index]]
        x, y = pixels[agent_index]
        radius = float(pixel_radii[agent_index])
        distances = np.abs(positions[agent_indices] - positions[agent_index]) * canvas.scale
        gaps = distances - pixel_radii[agent_indices] - radius
        is_colliding = np.count_nonzero(gaps < 0) > 1  # every agent overlaps itself
        fill_color = blend_colors(color, colors.BACKGROUND, 0.55)
        outline_color = colors.WHITE if is_colliding else color
        pygame.draw.aacircle(canvas.surface, fill_color, (x, y), radius)
        pygame.draw.aacircle(canvas.surface, outline_color, (x, y), radius, 2)
        if SELECTION_OVERLAY in scene.overlays:
            label_color = colors.WHITE if agent_index == scene.selected_index else colors.LIGHT_GRAY
            label = render_text(str(agent_index), round(14 * canvas.symbol_scale), label_color)
            canvas.draw_sprite(label, (x, y - radius - 12))


def _draw_landmarks(
    canvas: Canvas,
    scene: Scene,
    positions: np.ndarray,
    pixel_radii: np.ndarray,
    agent_indices: np.ndarray,
) -> None:
    """Draw obstacles as gray discs, and goals as gold rings that fill when an agent is near."""
    frame = scene.frame
    pixels = canvas.to_pixels(positions)
    for unit_index in np.flatnonzero(frame["alive"] & (frame["team"] < 0)):
        radius = pixel_radii[unit_index]
        if frame.get("solid"):
            pygame.draw.aacircle(canvas.surface, colors.BORDER, pixels[unit_index], radius)
            continue
        distances = np.abs(positions[agent_indices] - positions[unit_index]) * canvas.scale
        is_occupied = (distances < 2 * radius).any()
        line_width = 0 if is_occupied else 2
        pygame.draw.aacircle(canvas.surface, colors.GOLD, pixels[unit_index], radius, line_width)


RENDERER = GameRenderer(draw_scene)
