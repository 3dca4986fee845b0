"""The menu's preview images: a map, and a team in its formation."""

from functools import lru_cache

import numpy as np
import pygame
from pygame import FRect

from ...core.air.formations import compute_formation_offsets
from ...core.air.maps import MapSpec
from ...core.air.terrain import SNAPSHOT_GRID_SIZE, get_terrain_snapshot
from ...core.air.units import AIRCRAFT_TYPES, AircraftType
from ..graphics import colors
from ..graphics.ui_painter import UiPainter
from ..renderers.air.sprites import render_aircraft_sprite
from ..renderers.air.terrain import render_terrain
from .assets import get_aircraft_error

THUMBNAIL_GRID_SIZE = 192  # terrain cells along a side
FORMATION_WIDTH = 190  # layout units
FORMATION_PADDING = 110  # meters, which leave space for the sprites
MAX_FORMATION_SCALE = 1.1  # layout units per meter


def draw_map_preview(painter: UiPainter, rect: FRect, map_spec: MapSpec, variant: int) -> None:
    pixel_rect = painter.to_pixel_rect(rect)
    painter.surface.blit(_render_map_preview(map_spec, variant, pixel_rect.size), pixel_rect)


@lru_cache(maxsize=64)
def _render_map_preview(map_spec: MapSpec, variant: int, size: tuple[int, int]) -> pygame.Surface:
    is_thumbnail = size[0] < 2 * THUMBNAIL_GRID_SIZE
    grid_size = THUMBNAIL_GRID_SIZE if is_thumbnail else SNAPSHOT_GRID_SIZE
    snapshot = get_terrain_snapshot(map_spec, variant, grid_size)
    return pygame.transform.smoothscale(render_terrain(snapshot, is_thumbnail=is_thumbnail), size)


def draw_team_preview(
    painter: UiPainter,
    rect: FRect,
    *,
    team_index: int,
    type_name: str,
    aircraft_count: int,
    formation: str,
) -> None:
    """Draw a team's formation on the left of `rect`, and its aircraft's data on the right."""
    painter.draw_box(rect, colors.PANEL)
    if get_aircraft_error(type_name):
        return
    aircraft = AIRCRAFT_TYPES[type_name]
    heading = 1 if team_index == 0 else -1  # the teams face each other
    offsets = compute_formation_offsets(formation, aircraft_count)[:, :2] @ [1, -1j] * heading
    x, y = np.real(offsets), np.imag(offsets)
    centered_offsets = offsets - complex(x.min() + x.max(), y.min() + y.max()) / 2
    scale = min(
        FORMATION_WIDTH / (np.ptp(x) + FORMATION_PADDING),
        (rect.height - 20) / (np.ptp(y) + FORMATION_PADDING),
        MAX_FORMATION_SCALE,
    )
    sprite_size = max(38 * scale, 6) * painter.scale
    color = colors.TEAM_COLORS[team_index]
    sprite = render_aircraft_sprite(np.array(aircraft.outline), color, sprite_size, heading)
    for point in centered_offsets * scale + complex(rect.left + 120, rect.centery):
        painter.draw_image(sprite, center=(point.real, point.imag))
    _draw_aircraft_data(painter, rect, aircraft)


def _draw_aircraft_data(painter: UiPainter, rect: FRect, aircraft: AircraftType) -> None:
    left = rect.left + 250
    role = aircraft.role[:1].upper() + aircraft.role[1:]
    role_rect = painter.draw_paragraph(role, (left, rect.top + 16), rect.width - 266, 15)
    lines = (
        f"{aircraft.hit_points:.0f} hit points",
        f"{aircraft.cruise:.0f} m/s, turns {aircraft.turn_rate:.0f}°/s",
        f"{aircraft.missiles} missiles, {aircraft.bombs} bombs, {aircraft.decoys} decoys",
    )
    for line_number, line in enumerate(lines, start=1):
        painter.draw_text(line, (left, role_rect.bottom + 22 * line_number), 14, colors.LIGHT_GRAY)
