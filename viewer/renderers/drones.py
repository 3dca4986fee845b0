"""Renders the drone swarm in two projections: from above, and below that from the south.

The snapshot's units are the drones, then as many goals, then the obstacles.
"""

import numpy as np
import pygame

from ..graphics import colors
from ..graphics.canvas import Canvas, compute_unit_circle
from ..graphics.colors import blend_colors
from ..graphics.scene import GameRenderer, Scene
from ..graphics.text import render_text

TRAIL_STEPS = 12
CRASH_FLASH_STEPS = 4
CRASH_FLASH_RADIUS = 1.3  # world units
PROJECTION_GAP = 1  # world units between the two projections
GOAL_SEGMENT_COUNT = 24
ROTOR_DIRECTIONS = np.exp(0.25j * np.pi) * 1j ** np.arange(4)


def draw_scene(canvas: Canvas, scene: Scene) -> None:
    drone_count = int((scene.frame["team"] == 0).sum())
    half_length, half_width, ceiling = scene.frame["fence"]
    ground_y = -half_width - PROJECTION_GAP - ceiling  # the y of altitude 0 in the side view
    canvas.surface.fill(colors.BACKGROUND)
    top_view = _to_pixel_rect(
        canvas, complex(-half_length, -half_width), complex(half_length, half_width)
    )
    side_view = _to_pixel_rect(
        canvas, complex(-half_length, ground_y), complex(half_length, ground_y + ceiling)
    )
    _draw_view_background(canvas, top_view, "from above")
    _draw_view_background(canvas, side_view, "from the south")
    _draw_obstacles(canvas, scene, drone_count, ground_y, ceiling)

    top_trails = scene.get_point_history(TRAIL_STEPS)
    altitudes = scene.get_history("z", TRAIL_STEPS)
    side_trails = scene.get_history("x", TRAIL_STEPS) + 1j * (ground_y + altitudes)
    for trails in (top_trails, side_trails):
        _draw_swarm(canvas, scene, trails, drone_count)


def _to_pixel_rect(canvas: Canvas, bottom_left: complex, top_right: complex) -> pygame.Rect:
    (left, bottom), (right, top) = canvas.to_pixels([bottom_left, top_right])
    return pygame.Rect(left, top, right - left, bottom - top)


def _draw_view_background(canvas: Canvas, rect: pygame.Rect, title: str) -> None:
    pygame.draw.rect(canvas.surface, colors.PANEL, rect)
    pygame.draw.rect(canvas.surface, colors.BORDER, rect, 1)
    label = render_text(title, round(13 * canvas.symbol_scale), colors.LIGHT_GRAY)
    canvas.surface.blit(label, (rect.left + 6, rect.top + 4))


def _draw_obstacles(
    canvas: Canvas, scene: Scene, drone_count: int, ground_y: float, ceiling: float
) -> None:
    """Draw the cylinders from north to south. Those above `ceiling` have a lighter color."""
    frame = scene.frame
    low_obstacle_color = blend_colors(colors.RAISED_PANEL, colors.BORDER, 0.6)
    obstacle_indices = range(2 * drone_count, len(frame["x"]))
    for unit_index in sorted(obstacle_indices, key=lambda index: -frame["y"][index]):
        x, y = float(frame["x"][unit_index]), float(frame["y"][unit_index])
        height = float(frame["z"][unit_index])
        radius = float(frame["radius"][unit_index])
        color = colors.DARK_GRAY if height > ceiling else low_obstacle_color
        center = canvas.to_pixels(complex(x, y))
        pygame.draw.aacircle(canvas.surface, color, center, radius * canvas.scale)
        top_y = ground_y + min(height, ceiling)
        rect = _to_pixel_rect(canvas, complex(x - radius, ground_y), complex(x + radius, top_y))
        pygame.draw.rect(canvas.surface, blend_colors(color, colors.PANEL, 0.5), rect)
        pygame.draw.rect(canvas.surface, colors.PANEL, rect, 1)


def _draw_swarm(canvas: Canvas, scene: Scene, trails: np.ndarray, drone_count: int) -> None:
    """Draw the goals and the drones in one projection, from `[frame, unit]` positions."""
    has_crashed = scene.get_history("crashed", TRAIL_STEPS) != 0
    # A crash resets a drone to its start, and that jump is not interpolated.
    blend_fractions = np.where(has_crashed[-1], scene.has_reached_frame, scene.blend_fraction)
    previous_positions = trails[max(len(trails) - 2, 0)]
    positions = previous_positions + (trails[-1] - previous_positions) * blend_fractions

    _draw_goals(canvas, scene, positions, drone_count)
    for drone_index in range(drone_count):
        if has_crashed[-1, drone_index] and scene.has_reached_frame:
            continue
        last_crash_index = max(np.flatnonzero(has_crashed[:-1, drone_index]), default=0)
        trail = [*trails[last_crash_index:-1, drone_index], positions[drone_index]]
        canvas.draw_path(canvas.to_pixels(trail), colors.BLUE_TEAM, alpha=0.45)
    canvas.composite_overlay()

    for crash in scene.list_events(has_crashed):
        if crash.age < CRASH_FLASH_STEPS and crash.history_index > 0:
            pixel = canvas.to_pixels(trails[crash.history_index - 1, crash.unit_index])
            alpha = 1 - crash.age / CRASH_FLASH_STEPS
            canvas.draw_glow(pixel, CRASH_FLASH_RADIUS * canvas.scale, colors.RED_TEAM, alpha)
    _draw_drones(canvas, scene, positions, drone_count)


def _draw_goals(canvas: Canvas, scene: Scene, positions: np.ndarray, drone_count: int) -> None:
    _, goal_radius = scene.frame["radii"]
    for goal_index in range(drone_count, 2 * drone_count):
        position = positions[goal_index]
        if scene.last_reached_frame["holder"][goal_index] >= 0:
            outline = position + goal_radius * compute_unit_circle(GOAL_SEGMENT_COUNT)
            canvas.fill_polygon(outline, colors.GOLD, alpha=0.22)
        canvas.draw_ring(position, goal_radius * canvas.scale, colors.GOLD, alpha=0.8)


def _draw_drones(canvas: Canvas, scene: Scene, positions: np.ndarray, drone_count: int) -> None:
    drone_radius, _ = scene.frame["radii"]
    rotor_offsets = 0.7 * drone_radius * ROTOR_DIRECTIONS
    rotor_radius = max(0.42 * drone_radius * canvas.scale, 1)
    body_radius = max(0.3 * drone_radius * canvas.scale, 1)
    pixels = canvas.to_pixels(positions)
    for drone_index in range(drone_count):
        color = colors.WHITE if scene.is_unit_highlighted(drone_index) else colors.BLUE_TEAM
        for rotor_pixel in canvas.to_pixels(positions[drone_index] + rotor_offsets):
            pygame.draw.aacircle(canvas.surface, color, rotor_pixel, rotor_radius)
        pygame.draw.aacircle(canvas.surface, color, pixels[drone_index], body_radius)


RENDERER = GameRenderer(draw_scene, win_messages=("All covered", "Out of time"))
