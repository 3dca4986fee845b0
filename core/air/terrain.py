"""Generates the terrain of each seeded variant of a map. Positions are complex numbers, x + iy."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ...kernels.air.rules import GRID_SIZE, MAP_HALF_SIZE
from ..envs.base import Snapshot
from .heightmap import decode_heightmap
from .maps import HeightmapSpec, MapSpec, TerrainFeature

TERRAIN_CACHE_SIZE = 128
SNAPSHOT_GRID_SIZE = 384  # cells per axis
LOWLAND_HEIGHT = 0.06
SEABED_HEIGHT = -0.1
RADIUS_SCALE_RANGE = (0.75, 1.25)  # of the copies of a feature whose `count` is above 1
EDGE_STEEPNESS = 3  # of a plateau, pass or lake, relative to a hill

NOISE_WAVELENGTHS = (1500, 900, 560, 340, 210, 130)  # meters
NOISE_AMPLITUDE_EXPONENT = 1.3
NOISE_AMPLITUDE_DIVISOR = 200

CITY_BLOCK_PITCH = 300.0  # meters
STREET_WIDTH = 100.0
MIN_BUILDING_HEIGHT_FRACTION = 0.6
EMPTY_BLOCK_FRACTION = 0.15


class Terrain(NamedTuple):
    """Arrays `[y, x]` that start at the southwest corner. Heights are in [0, 1]."""

    ground: np.ndarray  # heights
    buildings: np.ndarray  # heights
    water: np.ndarray  # bool
    forest: np.ndarray  # bool

    @property
    def obstacles(self) -> np.ndarray:
        return np.maximum(self.ground, self.buildings)

    @property
    def cover(self) -> np.ndarray:
        return self.forest | (self.buildings > 0)


def compute_cell_centers(size: int) -> np.ndarray:
    """Return the position of each cell `[y, x]` of a grid with `size` cells per axis."""
    axis = (np.arange(size) + 0.5 - size / 2) * (2 * MAP_HALF_SIZE / size)
    return axis + 1j * axis[:, None]


@lru_cache(maxsize=TERRAIN_CACHE_SIZE)
def generate_terrain(map_spec: MapSpec, variant: int, size: int = GRID_SIZE) -> Terrain:
    """Return the terrain of the seed `variant`. `size` changes only its resolution."""
    rng = np.random.default_rng(variant)
    centers = compute_cell_centers(size)
    warped_centers = centers + _sample_noise(centers, rng) + 1j * _sample_noise(centers, rng)
    ground = _create_base_heights(map_spec, size)
    buildings = np.zeros(centers.shape)
    forest = np.zeros(centers.shape, bool)
    for feature in map_spec.features:
        points = centers if feature.kind == "city" else warped_centers
        for _ in range(feature.count):
            coverage = _sample_coverage(points, feature, map_spec.symmetric, rng)
            if feature.kind == "forest":
                forest |= coverage > 0
            elif feature.kind == "city":
                heights = feature.height * _sample_city_blocks(centers, map_spec.symmetric, rng)
                buildings = np.where(coverage > 0, heights, buildings)
            else:
                ground = _blend_heights(ground, coverage, feature)
    water = ground < 0
    terrain = Terrain(
        ground=np.clip(ground, 0, 1).astype(np.float32),
        buildings=np.where(water, 0, buildings).astype(np.float32),
        water=water,
        forest=forest & ~water,
    )
    for layer in terrain:
        layer.setflags(write=False)  # the cache returns the same arrays to every caller
    return terrain


def get_terrain_snapshot(
    map_spec: MapSpec, variant: int, size: int = SNAPSHOT_GRID_SIZE
) -> Snapshot:
    """Return the entries of a snapshot that describe the terrain."""
    terrain = generate_terrain(map_spec, variant, size)
    return {
        "map_ground": terrain.ground,
        "map_buildings": terrain.buildings,
        "map_water": terrain.water,
        "map_forest": terrain.forest,
        "variant": np.array(variant),
        "climate": np.array(map_spec.climate),
    }


def _create_base_heights(map_spec: MapSpec, size: int) -> np.ndarray:
    if not isinstance(map_spec, HeightmapSpec):
        return np.full((size, size), SEABED_HEIGHT if map_spec.sea else LOWLAND_HEIGHT)
    heights = decode_heightmap(map_spec.heightmap, size)
    heights = (heights - map_spec.sea_level) / (1 - map_spec.sea_level)
    return np.maximum(heights, heights[::-1, ::-1]) if map_spec.symmetric else heights


def _sample_noise(points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return displacements that roughen outlines. Sines are odd, so they preserve symmetry."""
    wavelengths = np.array(NOISE_WAVELENGTHS)
    wave_vectors = 2 * np.pi / wavelengths * np.exp(2j * np.pi * rng.random(len(wavelengths)))
    amplitudes = wavelengths**NOISE_AMPLITUDE_EXPONENT / NOISE_AMPLITUDE_DIVISOR
    return np.sin((points[..., None] * wave_vectors).real) @ amplitudes


def _sample_coverage(
    points: np.ndarray, feature: TerrainFeature, is_symmetric: bool, rng: np.random.Generator
) -> np.ndarray:
    """Position one copy of `feature`. Return 1 on its center line, falling to 0 at its edge."""
    displacement = complex(*rng.uniform(-1, 1, 2) * feature.scatter)
    radius_scale = rng.uniform(*RADIUS_SCALE_RANGE) if feature.count > 1 else 1
    distance = _compute_segment_distance(points - displacement, feature)
    if is_symmetric:
        distance = np.minimum(distance, _compute_segment_distance(-points - displacement, feature))
    return np.clip(1 - distance / (feature.radius * radius_scale), 0, 1)


def _compute_segment_distance(points: np.ndarray, feature: TerrainFeature) -> np.ndarray:
    start = complex(*feature.at)
    segment = complex(*feature.to or feature.at) - start
    projection = ((points - start) * segment.conjugate()).real / max(abs(segment) ** 2, 1)
    return np.abs(points - start - np.clip(projection, 0, 1) * segment)


def _blend_heights(ground: np.ndarray, coverage: np.ndarray, feature: TerrainFeature) -> np.ndarray:
    """Move `ground` toward the feature's height. A hill or plateau never lowers it."""
    steepness = 1 if feature.kind == "hill" else EDGE_STEEPNESS
    ramp = np.minimum(coverage * steepness, 1)
    smoothstep = ramp * ramp * (3 - 2 * ramp)
    height = {"pass": LOWLAND_HEIGHT, "water": SEABED_HEIGHT}.get(feature.kind, feature.height)
    blended = ground + (height - ground) * smoothstep
    return np.maximum(ground, blended) if feature.kind in ("hill", "plateau") else blended


def _sample_city_blocks(
    points: np.ndarray, is_symmetric: bool, rng: np.random.Generator
) -> np.ndarray:
    """Return relative heights of a grid of blocks between streets, with some blocks left empty."""
    center_index = int(MAP_HALF_SIZE / CITY_BLOCK_PITCH) + 1
    block_count = 2 * center_index + 1
    heights = rng.uniform(MIN_BUILDING_HEIGHT_FRACTION, 1, (block_count, block_count))
    heights *= rng.random((block_count, block_count)) > EMPTY_BLOCK_FRACTION
    if is_symmetric:
        heights = np.where(np.tri(block_count, dtype=bool), heights, heights[::-1, ::-1])
        np.fill_diagonal(heights, 0)
    coordinates = np.stack([np.imag(points), np.real(points)])
    nearest_block = np.round(coordinates / CITY_BLOCK_PITCH)
    offsets = np.abs(coordinates - nearest_block * CITY_BLOCK_PITCH)
    is_in_block = (offsets < (CITY_BLOCK_PITCH - STREET_WIDTH) / 2).all(axis=0)
    row_indices, column_indices = nearest_block.astype(int) + center_index
    return heights[row_indices, column_indices] * is_in_block
