"""Renders a snapshot's terrain: shaded relief, forest, water and buildings.

The image is built as a float32 array `rgb[channel, y, x]`, with y pointing north.
"""

import zlib
from dataclasses import dataclass, field
from functools import cache, lru_cache

import numpy as np
import pygame
from PIL import Image, ImageFilter

from ....core.envs.base import Snapshot
from ...graphics.colors import Color

IMAGE_SIZE = 1152  # pixels
THUMBNAIL_IMAGE_SIZE = 288  # pixels
TERRAIN_LAYERS = ("map_ground", "map_buildings", "map_water", "map_forest")
CHECKSUM_ROW_STRIDE = 7  # the cache key is computed for every frame, so it samples the rows

# From the lowest elevation to the highest. They are dark, so that the units stand out.
ELEVATION_COLORS = {
    "temperate": [(46, 66, 48), (64, 82, 54), (96, 96, 68), (116, 106, 94), (178, 180, 186)],
    "desert": [(88, 76, 56), (100, 84, 60), (108, 86, 64), (122, 100, 76), (146, 124, 96)],
}
FOREST_COLOR = (24, 48, 34)
SAND_COLOR = (122, 116, 84)
SHALLOW_WATER_COLOR = (34, 82, 104)
DEEP_WATER_COLOR = (16, 36, 66)
STREET_COLOR = (40, 43, 50)
ROOF_COLOR = (112, 117, 128)

MAX_FOREST_ELEVATION = 0.4
HILLSHADE_STRENGTH = 0.05
CONTOUR_COUNT = 8
ROOF_CELL_COUNT = 96  # along a side of the map; each cell has its own brightness
NOISE_OCTAVE_COUNT = 5
NOISE_BASE_CELL_COUNT = 14


@dataclass(frozen=True)
class _TerrainCacheKey:
    checksum: int
    arrays: Snapshot = field(compare=False)


def render_terrain(snapshot: Snapshot, *, is_thumbnail: bool = False) -> pygame.Surface:
    """Return a square image of the terrain. The surface is cached; do not modify it."""
    samples = [snapshot[name][::CHECKSUM_ROW_STRIDE] for name in TERRAIN_LAYERS]
    samples.append(snapshot["climate"])
    checksum = zlib.crc32(b"".join(sample.tobytes() for sample in samples))
    arrays = {name: snapshot[name] for name in (*TERRAIN_LAYERS, "climate")}
    size = THUMBNAIL_IMAGE_SIZE if is_thumbnail else IMAGE_SIZE
    return _render_terrain_image(_TerrainCacheKey(checksum, arrays), size)


@lru_cache(maxsize=48)
def _render_terrain_image(key: _TerrainCacheKey, size: int) -> pygame.Surface:
    arrays = key.arrays
    noise = _generate_fractal_noise(size)
    elevation = _resize_layer(arrays["map_ground"], size)
    rough_elevation = elevation + noise * (0.006 + 0.035 * elevation)
    rgb = _colorize_elevation(rough_elevation, str(arrays["climate"]))
    rgb *= 1 + 0.07 * noise.T

    is_forest = arrays["map_forest"] & (arrays["map_ground"] < MAX_FOREST_ELEVATION)
    forest_density = 0.7 + 0.3 * _generate_value_noise(size, size // 4)
    _blend_color(rgb, FOREST_COLOR, _resize_layer(is_forest, size) * forest_density)

    rgb *= _compute_hillshade(rough_elevation) * _compute_contour_shade(elevation)
    if arrays["map_buildings"].any():
        _draw_buildings(rgb, arrays["map_buildings"])
    if arrays["map_water"].any():
        _draw_water(rgb, arrays["map_water"])

    image = pygame.Surface((size, size), depth=32)
    pygame.surfarray.blit_array(image, rgb.clip(0, 255).astype(np.uint8)[:, ::-1].T)
    return image


def _colorize_elevation(elevation: np.ndarray, climate: str) -> np.ndarray:
    color_stops = np.array(ELEVATION_COLORS[climate])
    stop_count = len(color_stops)
    levels = np.linspace(0, stop_count - 1, 256)
    lookup_table = np.stack(
        [np.interp(levels, range(stop_count), channel) for channel in color_stops.T]
    )
    return lookup_table.astype(np.float32)[:, (elevation.clip(0, 1) * 255).astype(np.uint8)]


def _resize_layer(layer: np.ndarray, size: int, *, is_smooth: bool = True) -> np.ndarray:
    method = Image.Resampling.BICUBIC if is_smooth else Image.Resampling.NEAREST
    return np.asarray(Image.fromarray(layer.astype(np.float32)).resize((size, size), method))


def _blur_mask(mask: np.ndarray, size: int, radius_fraction: float) -> np.ndarray:
    """Blur a boolean `mask` by `radius_fraction` of its width, and resize it to `size`."""
    blur = ImageFilter.GaussianBlur(radius_fraction * len(mask))
    blurred_image = Image.fromarray(mask * np.uint8(255)).filter(blur)
    return _resize_layer(np.asarray(blurred_image) / 255, size)


@cache
def _generate_value_noise(size: int, cell_count: int, *, is_smooth: bool = True) -> np.ndarray:
    """Return a fixed grid of `cell_count` x `cell_count` values in [-1, 1], resized to `size`."""
    values = np.random.default_rng(cell_count).uniform(-1, 1, (cell_count, cell_count))
    return _resize_layer(values, size, is_smooth=is_smooth)


@cache
def _generate_fractal_noise(size: int) -> np.ndarray:
    octaves = [
        _generate_value_noise(size, NOISE_BASE_CELL_COUNT * 2**octave) * 0.5**octave
        for octave in range(NOISE_OCTAVE_COUNT)
    ]
    return np.sum(octaves, axis=0)


def _blend_color(rgb: np.ndarray, color: Color, alphas: np.ndarray) -> None:
    rgb += (np.array(color, np.float32)[:, None, None] - rgb) * alphas.clip(0, 1)


def _compute_hillshade(elevation: np.ndarray) -> np.ndarray:
    """Return a brightness factor for each pixel, for light from the northwest."""
    north_slope, east_slope = np.gradient(elevation)
    return (1 + (east_slope - north_slope) * (HILLSHADE_STRENGTH * len(elevation))).clip(0.55, 1.4)


def _compute_contour_shade(elevation: np.ndarray) -> np.ndarray:
    """Return a brightness factor for each pixel, which darkens the contour lines."""
    levels = (elevation * CONTOUR_COUNT + 0.1).astype(np.int8)
    is_contour = (levels != np.roll(levels, 1, 0)) | (levels != np.roll(levels, 1, 1))
    return np.where(is_contour, np.float32(0.9), np.float32(1))


def _draw_buildings(rgb: np.ndarray, building_heights: np.ndarray) -> None:
    size = rgb.shape[-1]
    _blend_color(rgb, STREET_COLOR, 40 * _blur_mask(building_heights > 0, size, 0.014))
    roof_variation = 0.7 + 0.3 * _generate_value_noise(size, ROOF_CELL_COUNT, is_smooth=False)
    roof_heights = _resize_layer(building_heights, size, is_smooth=False) * roof_variation
    shadow_length = max(size // 280, 1)  # pixels
    shifted_heights = np.roll(roof_heights, (-shadow_length, shadow_length), (0, 1))
    shadow_depths = (shifted_heights - roof_heights).clip(0, 1)
    _blend_color(rgb, ROOF_COLOR, 1.05 * roof_heights)
    rgb *= 1 - 0.75 * np.sqrt(shadow_depths)


def _draw_water(rgb: np.ndarray, is_water: np.ndarray) -> None:
    size = rgb.shape[-1]
    water_fractions = _blur_mask(is_water, size, 0.003)
    water_alphas = (8 * (water_fractions - 0.5)).clip(0, 1)
    depths = 2.2 * _blur_mask(is_water, size, 0.022) - 1.25 + 0.05 * _generate_fractal_noise(size)
    _blend_color(rgb, SAND_COLOR, 2 * water_fractions)
    _blend_color(rgb, SHALLOW_WATER_COLOR, water_alphas)
    _blend_color(rgb, DEEP_WATER_COLOR, water_alphas * depths)
