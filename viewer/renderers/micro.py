"""Renders the unit micromanagement game."""

import numpy as np
import pygame

from ..graphics import colors
from ..graphics.canvas import Canvas, Pixel
from ..graphics.colors import blend_colors
from ..graphics.scene import GameRenderer, Scene
from ..graphics.text import format_label, render_text
from ..graphics.ui_painter import UiPainter
from .floor import draw_floor_grid

UNIT_TYPE_LETTERS = {
    "marine": "m",
    "marauder": "M",
    "stalker": "s",
    "zealot": "z",
    "zergling": "g",
    "hydralisk": "h",
}
# Each of these overlays draws the radius in the snapshot array of the same name.
RANGE_OVERLAYS = {"reach": "each weapon's range", "sight": "how far each unit sees"}
TRAIL_STEPS = 10
MIN_UNIT_RADIUS = 3  # pixels
MAX_UNLABELED_RADIUS = 6  # pixels; a larger unit shows its letter and its health bar
UNIT_PANEL_HEIGHT = 56


def draw_scene(canvas: Canvas, scene: Scene) -> None:
    frame = scene.frame
    positions = scene.interpolate_points()
    trails = scene.get_point_history(TRAIL_STEPS)
    trails[-1] = positions
    is_alive = scene.last_reached_frame["alive"]
    draw_floor_grid(canvas)
    for unit_index in np.flatnonzero(is_alive):
        color = colors.TEAM_COLORS[frame["team"][unit_index]]
        position = positions[unit_index]
        canvas.draw_path(canvas.to_pixels(trails[:, unit_index]), color, alpha=0.35)
        for name in RANGE_OVERLAYS:
            if name in scene.overlays:
                canvas.draw_ring(position, frame[name][unit_index] * canvas.scale, color, alpha=0.3)
        if frame["fired"][unit_index] and not scene.is_after_last_frame:
            target = positions[frame["target"][unit_index]]
            projectile = position + (target - position) * scene.blend_fraction
            canvas.draw_path(canvas.to_pixels([position, target]), color, alpha=0.8, is_bold=True)
            canvas.draw_glow(canvas.to_pixels(projectile), 6 * canvas.symbol_scale, colors.GOLD)
    canvas.composite_overlay()
    # Dead units are drawn first, so that living units cover them.
    for unit_index in np.argsort(is_alive, kind="stable").tolist():
        _draw_unit(canvas, scene, unit_index, canvas.to_pixels(positions[unit_index]))


def _draw_unit(canvas: Canvas, scene: Scene, unit_index: int, pixel: Pixel) -> None:
    frame = scene.frame
    color = colors.TEAM_COLORS[frame["team"][unit_index]]
    radius = max(float(frame["radius"][unit_index]) * canvas.scale, MIN_UNIT_RADIUS)
    if not scene.last_reached_frame["alive"][unit_index]:
        cross = render_text("✕", round(1.4 * radius), blend_colors(color, colors.BACKGROUND, 0.5))
        canvas.draw_sprite(cross, pixel)
        return
    pygame.draw.aacircle(canvas.surface, color, pixel, radius)
    if radius > MAX_UNLABELED_RADIUS:
        letter = UNIT_TYPE_LETTERS[str(frame["type"][unit_index])]
        label = render_text(letter, round(1.3 * radius), colors.BACKGROUND, is_bold=True)
        canvas.draw_sprite(label, pixel)
        health_fraction = float(frame["health"][unit_index] / frame["hit_points"][unit_index])
        health_bar = pygame.Rect(pixel[0] - radius, pixel[1] - radius - 6, 2 * radius, 3)
        pygame.draw.rect(canvas.surface, colors.BACKGROUND, health_bar)
        health_bar.width = round(health_bar.width * health_fraction)
        pygame.draw.rect(canvas.surface, colors.WHITE, health_bar)
    if scene.is_unit_highlighted(unit_index):
        pygame.draw.aacircle(canvas.surface, colors.WHITE, pixel, radius + 3, 1)


def draw_unit_panel(painter: UiPainter, scene: Scene) -> float:
    frame = scene.frame
    unit_index = scene.selected_index
    color = colors.TEAM_COLORS[frame["team"][unit_index]]
    health = frame["health"][unit_index]
    cooldown_seconds = max(frame["cooldown"][unit_index], 0)
    title = f"{format_label(frame['type'][unit_index])} {unit_index}"
    status = f"{health:.0f} hp  cools in {cooldown_seconds:.1f} s"
    painter.draw_text(title, (0, 12), 17, color, is_bold=True)
    painter.draw_progress_bar((0, 30, 130, 8), health / frame["hit_points"][unit_index], color)
    painter.draw_text(status, (138, 34), 12, colors.LIGHT_GRAY)
    return UNIT_PANEL_HEIGHT


RENDERER = GameRenderer(draw_scene, RANGE_OVERLAYS, draw_unit_panel)
