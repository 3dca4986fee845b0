"""Draws in a game's world coordinates, through a camera.

A world point is the complex number x + iy, with y pointing north. A pixel is `[x, y]`, with y
pointing down.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import pygame
from numpy.typing import ArrayLike

from . import colors
from .colors import Color
from .ui_painter import LAYOUT_HEIGHT, UiPainter, draw_antialiased_polyline

MAX_ZOOM = 8.0
MIN_DETAILED_SIZE = 400  # pixels; a smaller canvas is a thumbnail, which omits fine detail
MIN_SYMBOL_SCALE = 0.45
# Symbols are far larger than the units they represent, so they grow more slowly than the zoom.
SYMBOL_ZOOM_EXPONENT = 0.6
# A background is cropped at multiples of this many of its pixels, so that a moving camera can
# reuse the cached crop.
CROP_ALIGNMENT = 48
BOLD_LINE_OFFSET = 0.7  # pixels between the two strokes of a bold line
DASH_PERIOD = 12  # pixels
MAX_DASH_COUNT = 61
RING_SEGMENT_COUNT = 40
GLOW_ALPHA_LEVELS = 16  # a glow's alpha is quantized, so that its sprite can be cached

Pixel = Sequence[float]


@dataclass
class Camera:
    center: complex = 0j
    zoom: float = 1.0  # 1 fits the whole world


class Canvas:
    """A view of the square world from `-extent` to `extent`, drawn on `surface`.

    Paths, dashed lines, polygons and rings are translucent. They are drawn on an overlay surface,
    and appear at the next call of `composite_overlay`.
    """

    def __init__(self, surface: pygame.Surface, extent: float, camera: Camera) -> None:
        self.surface = surface
        self.extent = extent
        self.zoom = camera.zoom
        side_length = max(min(surface.size), 1)
        self.is_thumbnail = side_length < MIN_DETAILED_SIZE
        self.scale = side_length * camera.zoom / (2 * extent)  # pixels per world unit
        ui_scale = side_length / LAYOUT_HEIGHT
        self.painter = UiPainter(surface, ui_scale)  # for elements that ignore the camera
        self.symbol_scale = max(ui_scale, MIN_SYMBOL_SCALE) * camera.zoom**SYMBOL_ZOOM_EXPONENT
        self._center_pixel = complex(*surface.size) / 2
        max_offset = complex(extent, extent) - self._center_pixel / self.scale
        self.center = complex(
            _clamp_offset(camera.center.real, max_offset.real),
            _clamp_offset(camera.center.imag, max_offset.imag),
        )
        self._overlay: pygame.Surface | None = None

    def to_pixels(self, points: ArrayLike) -> list[Any]:
        """Convert world points of any shape to nested lists of that shape with `[x, y]` leaves."""
        offsets = np.conj(np.asarray(points, complex) - self.center) * self.scale
        pixels = self._center_pixel + offsets
        return np.stack([pixels.real, pixels.imag], axis=-1).tolist()

    def to_world_point(self, pixel: tuple[float, float]) -> complex:
        return self.center + (complex(*pixel) - self._center_pixel).conjugate() / self.scale

    def draw_background(self, image: pygame.Surface) -> None:
        """Stretch a square `image` over the world."""
        world_left, world_top = self.to_pixels(complex(-self.extent, self.extent))
        image_scale = 2 * self.extent * self.scale / image.width
        viewport = pygame.FRect(-world_left, -world_top, *self.surface.size)
        left, top = (
            max(math.floor(edge / image_scale / CROP_ALIGNMENT) * CROP_ALIGNMENT, 0)
            for edge in viewport.topleft
        )
        right, bottom = (
            min(math.ceil(edge / image_scale / CROP_ALIGNMENT) * CROP_ALIGNMENT, image.width)
            for edge in viewport.bottomright
        )
        width, height = right - left, bottom - top
        scaled_size = (round(width * image_scale), round(height * image_scale))
        cropped_image = _crop_and_scale_image(image, (left, top, width, height), scaled_size)
        top_left = (round(world_left + left * image_scale), round(world_top + top * image_scale))
        self.surface.fill(colors.BACKGROUND)
        self.surface.blit(cropped_image, top_left)

    def draw_path(
        self, pixels: Sequence[Pixel], color: Color, alpha: float = 1, *, is_bold: bool = False
    ) -> None:
        """Draw an antialiased polyline through `pixels`."""
        if len(pixels) < 2:
            return
        rgba = _premultiply_alpha(color, alpha)
        draw_antialiased_polyline(self._get_overlay(), rgba, pixels)
        if is_bold and not self.is_thumbnail:
            shifted_pixels = [(x + BOLD_LINE_OFFSET, y + BOLD_LINE_OFFSET) for x, y in pixels]
            draw_antialiased_polyline(self._get_overlay(), rgba, shifted_pixels)

    def draw_dashed_line(self, start: complex, end: complex, color: Color, alpha: float) -> None:
        dash_count = min(int(abs(end - start) * self.scale / DASH_PERIOD) + 1, MAX_DASH_COUNT)
        for dash in self.to_pixels(np.linspace(start, end, 2 * dash_count).reshape(-1, 2)):
            self.draw_path(dash, color, alpha)

    def fill_polygon(self, points: np.ndarray, color: Color, alpha: float) -> None:
        rgba = _premultiply_alpha(color, alpha)
        pygame.draw.polygon(self._get_overlay(), rgba, self.to_pixels(points))

    def draw_ring(
        self, center: complex, pixel_radius: float, color: Color, alpha: float = 1
    ) -> None:
        points = center + pixel_radius / self.scale * compute_unit_circle(RING_SEGMENT_COUNT)
        self.draw_path(self.to_pixels(points), color, alpha)

    def composite_overlay(self) -> None:
        """Blend the translucent shapes drawn since the last call onto the surface."""
        if self._overlay is not None:
            self.surface.blit(self._overlay, special_flags=pygame.BLEND_PREMULTIPLIED)
        self._overlay = None

    def draw_sprite(self, image: pygame.Surface, center: Pixel) -> None:
        top_left = (round(center[0] - image.width / 2), round(center[1] - image.height / 2))
        self.surface.blit(image, top_left)

    def draw_glow(self, center: Pixel, pixel_radius: float, color: Color, alpha: float = 1) -> None:
        """Draw a disc that fades toward its edge, for light or smoke."""
        alpha_level = round(GLOW_ALPHA_LEVELS * min(alpha, 1))
        self.draw_sprite(_render_glow(max(round(pixel_radius), 1), color, alpha_level), center)

    def _get_overlay(self) -> pygame.Surface:
        if self._overlay is None:
            self._overlay = _get_overlay_buffer(self.surface.size)
            self._overlay.fill((0, 0, 0, 0))
        return self._overlay


def compute_unit_circle(segment_count: int) -> np.ndarray:
    """Return the `segment_count + 1` vertices of a closed polygon on the unit circle."""
    return np.exp(1j * np.linspace(0, 2 * np.pi, segment_count + 1))


def _clamp_offset(offset: float, max_offset: float) -> float:
    """Keep the view inside the world, or center it on an axis where it is larger than the world."""
    return min(max(offset, -max_offset), max_offset) if max_offset > 0 else 0


def _premultiply_alpha(color: Color, alpha: float) -> tuple[int, int, int, int]:
    red, green, blue = color
    alpha = min(max(float(alpha), 0), 1)
    return int(red * alpha), int(green * alpha), int(blue * alpha), int(255 * alpha)


@lru_cache(maxsize=4)
def _get_overlay_buffer(size: tuple[int, int]) -> pygame.Surface:
    return pygame.Surface(size, pygame.SRCALPHA)


@lru_cache(maxsize=32)
def _crop_and_scale_image(
    image: pygame.Surface, crop_rect: tuple[int, int, int, int], size: tuple[int, int]
) -> pygame.Surface:
    return pygame.transform.smoothscale(image.subsurface(crop_rect), size)


@lru_cache(maxsize=1024)
def _render_glow(radius: int, color: Color, alpha_level: int) -> pygame.Surface:
    offsets = np.linspace(-1, 1, 2 * radius + 1) * radius / (radius + 0.5)
    distances = np.hypot(offsets, offsets[:, None])
    falloff = np.clip(1.6 * (1 - distances), 0, 1) ** 1.5
    alphas = falloff * max(alpha_level, 0) * (255 / GLOW_ALPHA_LEVELS)
    image = pygame.Surface(falloff.shape, pygame.SRCALPHA)
    image.fill(color)
    pygame.surfarray.pixels_alpha(image)[:] = alphas
    return image
