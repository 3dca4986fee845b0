"""The precomputed visibility between cells."""

import numpy as np
import pytest

from furball.core import make
from furball.core.air.maps import MAPS
from furball.core.air.terrain import generate_terrain
from furball.kernels.air.rules import CELL_COUNT, GRID_SIZE, SENSOR_HEIGHT

SYMMETRIC_MAP_NAMES = [name for name in MAPS.list_names() if MAPS[name].symmetric]


def load_visibility(map_name):
    """Return variant 0's visibility as booleans `[source cell, target cell]`."""
    words = make("air", map=map_name, variant=0).compiled_scenario.static_data.visibility[0]
    bits = np.unpackbits(words.view(np.uint8), bitorder="little")
    return bits.reshape(CELL_COUNT, CELL_COUNT).astype(bool)


def is_reference_ray_clear(terrain, source_cell, target_cell):
    """Sample the ray at 300 points, ignoring the cells next to its ends as the rules do."""
    start = np.array(divmod(source_cell, GRID_SIZE))
    end = np.array(divmod(target_cell, GRID_SIZE))
    fractions = np.linspace(0, 1, 300)
    cells = np.round(start + fractions[:, None] * (end - start)).astype(int)
    is_interior = (np.abs(cells - start).max(1) > 1) & (np.abs(cells - end).max(1) > 1)
    end_heights = [terrain.ground[*start], terrain.ground[*end]]
    ray_heights = np.interp(fractions, [0, 1], end_heights) + SENSOR_HEIGHT
    return not (is_interior & (terrain.obstacles[*cells.T] > ray_heights)).any()


@pytest.mark.parametrize("map_name", MAPS.list_names())
def test_visibility_matches_finely_sampled_ray(map_name):
    visibility = load_visibility(map_name)
    terrain = generate_terrain(MAPS[map_name], 0)
    cell_pairs = np.random.default_rng(0).integers(0, CELL_COUNT, (400, 2))

    matches = [visibility[*pair] == is_reference_ray_clear(terrain, *pair) for pair in cell_pairs]

    # The kernel takes one sample per cell, so it misses some rays that clip a corner.
    assert np.mean(matches) > 0.93


@pytest.mark.parametrize("map_name", MAPS.list_names())
def test_visibility_is_mutual(map_name):
    visibility = load_visibility(map_name)

    assert (visibility == visibility.T).all()


@pytest.mark.parametrize("map_name", SYMMETRIC_MAP_NAMES)
def test_symmetric_map_has_symmetric_visibility(map_name):
    visibility = load_visibility(map_name)

    assert (visibility == visibility[::-1, ::-1]).all()


def test_flat_map_blocks_no_ray():
    assert load_visibility("range").all()


def test_urban_map_blocks_most_rays():
    assert load_visibility("urban").mean() < 0.25
