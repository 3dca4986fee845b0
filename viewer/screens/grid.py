"""A grid that shows several envs of a batch at once."""

import math

import pygame
from pygame import FRect

from ...core.live.session import DEFAULT_ENV_COUNT
from ..graphics import colors
from ..graphics.scene import Scene
from ..graphics.ui_painter import UiPainter
from ..renderers.registry import render_scene
from .simulation_worker import SimulationWorker

ENVS_PER_PAGE = DEFAULT_ENV_COUNT
TILE_GAP = 4


class EnvGrid:
    """The page that contains `env_index`, in a batch of `env_count` envs."""

    def __init__(self, env_index: int, env_count: int) -> None:
        first_index = env_index // ENVS_PER_PAGE * ENVS_PER_PAGE
        self.env_indices = range(first_index, min(first_index + ENVS_PER_PAGE, env_count))
        self.tile_rects: dict[int, pygame.Rect] = {}  # in pixels, by env index; set by `draw`

    def find_env_index(self, pixel: tuple[int, int]) -> int | None:
        for env_index, rect in self.tile_rects.items():
            if rect.collidepoint(pixel):
                return env_index
        return None

    def draw(
        self, painter: UiPainter, viewport: FRect, worker: SimulationWorker, lag_steps: float
    ) -> None:
        """Draw each env as it was `lag_steps` before its latest frame."""
        tiles = _compute_tile_layout(viewport, len(self.env_indices))
        for env_index, tile in zip(self.env_indices, tiles, strict=True):
            self.tile_rects[env_index] = painter.to_pixel_rect(tile)
            replay = worker.replays.get(env_index)
            if replay is not None:
                scene = Scene(replay, len(replay) - 1 - lag_steps)
                render_scene(painter.get_subsurface(tile), scene)
            is_selected = env_index == worker.env_index
            color = colors.GOLD if is_selected else colors.WHITE
            label_position = (tile.left + 7, tile.top + 13)
            painter.draw_text(f"{env_index:,}", label_position, 13, color, is_bold=True)
            if is_selected:
                painter.draw_box(tile, colors.GOLD, border_width=2, radius=0)


def _compute_tile_layout(viewport: FRect, tile_count: int) -> list[FRect]:
    """Return the largest equal squares that fit in `viewport`, centered, in row-major order."""

    def compute_tile_size(column_count: int) -> float:
        row_count = math.ceil(tile_count / column_count)
        return min(viewport.width / column_count, viewport.height / row_count)

    column_count = max(range(tile_count, 0, -1), key=compute_tile_size)  # ties favor more columns
    tile_size = compute_tile_size(column_count)
    left = viewport.centerx - tile_size * column_count / 2
    top = viewport.centery - tile_size * math.ceil(tile_count / column_count) / 2
    tiles = []
    for tile_index in range(tile_count):
        row, column = divmod(tile_index, column_count)
        cell = FRect(left + column * tile_size, top + row * tile_size, tile_size, tile_size)
        tiles.append(cell.inflate(-TILE_GAP, -TILE_GAP))
    return tiles
