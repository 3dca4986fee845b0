"""Draws the aircraft and the ground units, with their health bars, locks and selection."""

import cmath
import math
from typing import NamedTuple

import numpy as np
import pygame

from ...graphics import colors
from ...graphics.canvas import Canvas, Pixel
from ...graphics.colors import Color, blend_colors
from ...graphics.scene import SELECTION_OVERLAY, Scene
from ...graphics.text import render_text
from .sprites import render_aircraft_sprite


class FlameLayer(NamedTuple):
    """One glow of an afterburner. The lengths are multiples of the aircraft's size."""

    distance: float  # behind the aircraft's center
    radius: float
    color: Color


AIRCRAFT_SIZE = 12  # pixels from the center to the nose, at a symbol scale of 1
GROUND_UNIT_SIZE = 9  # pixels from the center to a side, at a symbol scale of 1
LOW_HEALTH_FRACTION = 0.35
GROUND_UNIT_SYMBOLS = {
    "airfield": "✈",
    "building": "■",
    "gun_site": "✚",
    "missile_site": "▲",
    "radar": "◎",
    "vehicle": "●",
}
FLAME_LAYERS = (
    FlameLayer(distance=1.8, radius=0.25, color=colors.RED_TEAM),
    FlameLayer(distance=1.45, radius=0.3, color=colors.GOLD),
    FlameLayer(distance=1.1, radius=0.32, color=colors.WHITE),
)
# [corner, vertex] of the four brackets around a locked unit.
LOCK_BRACKETS = np.array([1 + 0.55j, 1 + 1j, 0.55 + 1j]) * 1j ** np.arange(4)[:, None]


def _get_alive_mask(scene: Scene) -> np.ndarray:
    """A unit is drawn as alive until the scene's time reaches the frame in which it dies."""
    return scene.last_reached_frame["alive"]


def draw_wrecks(canvas: Canvas, scene: Scene) -> None:
    frame = scene.frame
    pixels = canvas.to_pixels(scene.interpolate_points())
    size = 13 * canvas.symbol_scale
    for unit_index in np.flatnonzero(frame["present"] & ~_get_alive_mask(scene)):
        canvas.draw_glow(pixels[unit_index], size, colors.BACKGROUND, alpha=0.6)
        cross = render_text("✕", round(size), colors.TEAM_COLORS[frame["team"][unit_index]])
        canvas.draw_sprite(cross, pixels[unit_index])


def draw_ground_units(canvas: Canvas, scene: Scene, unit_alphas: np.ndarray) -> None:
    frame = scene.frame
    positions = scene.interpolate_points()
    pixels = canvas.to_pixels(positions)
    width = round(2 * GROUND_UNIT_SIZE * canvas.symbol_scale)
    objective_radius = 1.9 * GROUND_UNIT_SIZE * canvas.symbol_scale
    for unit_index in np.flatnonzero(_get_alive_mask(scene) & ~frame["flies"] & (unit_alphas > 0)):
        team_index = frame["team"][unit_index]
        alpha = unit_alphas[unit_index]
        color = blend_colors(colors.BACKGROUND, colors.TEAM_COLORS[team_index], alpha)
        rect = pygame.Rect(0, 0, width, width)
        rect.center = pixels[unit_index]
        # Red's units are square and blue's are round, so the team is clear without color.
        corner_radius = 2 if team_index == 0 else width // 2
        pygame.draw.rect(canvas.surface, colors.BACKGROUND, rect, 0, corner_radius)
        pygame.draw.rect(canvas.surface, color, rect, 1, corner_radius)

        type_name = str(frame["type"][unit_index])
        symbol = GROUND_UNIT_SYMBOLS.get(type_name, type_name[:1].upper())
        symbol_image = render_text(symbol, int(0.7 * width), color)
        glyph = symbol_image.subsurface(symbol_image.get_bounding_rect())
        canvas.surface.blit(glyph, glyph.get_rect(center=rect.center))
        if frame["objective"][unit_index]:
            canvas.draw_ring(positions[unit_index], objective_radius, colors.GOLD, alpha)


def draw_aircraft(canvas: Canvas, scene: Scene, unit_alphas: np.ndarray) -> None:
    frame = scene.frame
    positions = scene.interpolate_points()
    headings = scene.interpolate_points("d")
    pixels = canvas.to_pixels(positions)
    size = AIRCRAFT_SIZE * canvas.symbol_scale
    for unit_index in np.flatnonzero(_get_alive_mask(scene) & frame["flies"] & (unit_alphas > 0)):
        x, y = pixels[unit_index]
        outline = frame["outline"][unit_index]
        heading = headings[unit_index]
        alpha = unit_alphas[unit_index]
        if not canvas.is_thumbnail:
            if frame["burning"][unit_index]:
                flicker_scale = 1 + 0.15 * math.sin(7 * scene.time + unit_index)
                _draw_afterburner(canvas, positions[unit_index], heading, flicker_scale, alpha)
            shadow = render_aircraft_sprite(outline, colors.BACKGROUND, 0.85 * size, heading)
            shadow.set_alpha(int(80 * alpha))
            canvas.draw_sprite(shadow, (x + 0.45 * size, y + 0.55 * size))

        color = colors.TEAM_COLORS[frame["team"][unit_index]]
        sprite = render_aircraft_sprite(outline, color, size, heading)
        sprite.set_alpha(int(255 * alpha))
        canvas.draw_sprite(sprite, (x, y))

        if frame["taken"][unit_index] > 0 and not scene.is_after_last_frame:
            spark_offset = cmath.rect(0.5 * size, 2.4 * (scene.frame_index + unit_index))
            spark_pixel = (x + spark_offset.real, y + spark_offset.imag)
            canvas.draw_glow(spark_pixel, 0.4 * size, colors.WHITE, alpha=scene.blend_fraction)


def _draw_afterburner(
    canvas: Canvas, position: complex, heading: complex, flicker_scale: float, alpha: float
) -> None:
    size = AIRCRAFT_SIZE * canvas.symbol_scale
    for layer in FLAME_LAYERS:
        center = position - heading * layer.distance * flicker_scale * size / canvas.scale
        canvas.draw_glow(canvas.to_pixels(center), layer.radius * size, layer.color, alpha)


def draw_unit_markers(canvas: Canvas, scene: Scene, unit_alphas: np.ndarray) -> None:
    """Draw the health bars of damaged units, the lock brackets and the selection ring."""
    frame = scene.frame
    positions = scene.interpolate_points()
    pixels = canvas.to_pixels(positions)
    size = AIRCRAFT_SIZE * canvas.symbol_scale
    is_visible = _get_alive_mask(scene) & (unit_alphas > 0)

    health_fractions = frame["health"] / np.maximum(frame["hit_points"], 1)
    for unit_index in np.flatnonzero(is_visible & (health_fractions < 1)):
        _draw_health_bar(canvas, pixels[unit_index], health_fractions[unit_index])

    lock_targets = np.where(frame["alive"] & (unit_alphas > 0), frame["lock"], -1)
    for target_index in np.unique(lock_targets[(lock_targets >= 0) & is_visible[lock_targets]]):
        brackets = positions[target_index] + LOCK_BRACKETS * 1.35 * size / canvas.scale
        attacker_color = colors.TEAM_COLORS[1 - frame["team"][target_index]]
        for bracket in canvas.to_pixels(brackets):
            if target_index == lock_targets[scene.selected_index]:
                canvas.draw_path(bracket, colors.GOLD, is_bold=True)
            else:
                canvas.draw_path(bracket, attacker_color, alpha=0.7)

    if SELECTION_OVERLAY in scene.overlays and is_visible[scene.selected_index]:
        canvas.draw_ring(positions[scene.selected_index], 2.1 * size, colors.WHITE, alpha=0.8)


def _draw_health_bar(canvas: Canvas, unit_pixel: Pixel, health_fraction: float) -> None:
    x, y = unit_pixel
    size = AIRCRAFT_SIZE * canvas.symbol_scale
    bar = pygame.Rect(x - size, y + 1.55 * size, 2 * size, max(size / 6, 2))
    canvas.surface.fill(colors.BACKGROUND, bar.inflate(2, 2).clip(canvas.surface.get_rect()))
    bar.width = math.ceil(bar.width * health_fraction)
    color = colors.WHITE if health_fraction > LOW_HEALTH_FRACTION else colors.GOLD
    pygame.draw.rect(canvas.surface, color, bar)
