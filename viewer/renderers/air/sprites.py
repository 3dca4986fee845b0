"""Renders an aircraft's sprite from its outline."""

import cmath
import math
from functools import lru_cache

import numpy as np
import pygame

from ...graphics import colors
from ...graphics.colors import Color, blend_colors

SUPERSAMPLING_FACTOR = 3
CANOPY_VERTICES = np.array([0.26, 0.07j, -0.14, -0.07j])  # from a point half a unit behind the nose


def render_aircraft_sprite(
    outline: np.ndarray, color: Color, size: float, heading: complex
) -> pygame.Surface:
    """Render an aircraft that faces `heading`, `size` pixels from its center to its nose.

    `outline` is the left half of its shape, as `[vertex, (ahead, left)]`, starting at the nose.
    """
    vertices = tuple((outline @ [1, 1j]).tolist())
    image = _render_east_facing_sprite(vertices, color, math.ceil(size))
    return pygame.transform.rotozoom(image, math.degrees(cmath.phase(heading)), 1)


@lru_cache(maxsize=256)
def _render_east_facing_sprite(
    vertices: tuple[complex, ...], color: Color, size: int
) -> pygame.Surface:
    left_half = np.array(vertices).conj()  # an image's y axis points down
    right_half = left_half[::-1].conj()
    canopy = left_half[0].real - 0.5 + CANOPY_VERTICES
    side_length = 2 * math.ceil(size * max(np.abs(left_half)) + 2)
    image = pygame.Surface((side_length * SUPERSAMPLING_FACTOR,) * 2, pygame.SRCALPHA)

    def to_pixels(points: np.ndarray) -> list[list[float]]:
        pixels = points * (size * SUPERSAMPLING_FACTOR) + complex(*image.size) / 2
        return np.column_stack([pixels.real, pixels.imag]).tolist()

    silhouette = to_pixels(np.concatenate([left_half, right_half]))
    pygame.draw.polygon(image, colors.BACKGROUND, silhouette, 2 * SUPERSAMPLING_FACTOR)
    pygame.draw.polygon(image, blend_colors(color, colors.BACKGROUND, 0.16), silhouette)
    pygame.draw.polygon(image, color, to_pixels(left_half))
    pygame.draw.polygon(image, blend_colors(color, colors.WHITE, 0.85), to_pixels(canopy))
    return pygame.transform.smoothscale(image, (side_length, side_length))
