"""The variants of the built-in maps."""

import numpy as np
import pytest

from furball.core import make
from furball.core.air.maps import MAPS
from furball.core.air.terrain import generate_terrain
from furball.kernels.air.rules import CELL_SIZE, MAP_HALF_SIZE

MAPS_WITH_FEATURES = [name for name in MAPS.list_names() if name != "range"]


@pytest.mark.parametrize("map_name", MAPS_WITH_FEATURES)
def test_variants_differ(map_name):
    first_terrain = generate_terrain(MAPS[map_name], variant=0)
    second_terrain = generate_terrain(MAPS[map_name], variant=1)

    assert not np.array_equal(first_terrain.obstacles, second_terrain.obstacles)


@pytest.mark.parametrize("map_name", MAPS_WITH_FEATURES)
def test_ground_units_are_placed_on_land(map_name):
    compiled_scenario = make("air", stage=6, map=map_name).compiled_scenario

    for variant_index, map_variant in enumerate(compiled_scenario.map_variants):
        sites = compiled_scenario.static_data.ground_sites[:, :, variant_index]
        row_indices = ((sites["y"] + MAP_HALF_SIZE) // CELL_SIZE).astype(int)
        column_indices = ((sites["x"] + MAP_HALF_SIZE) // CELL_SIZE).astype(int)
        assert not map_variant.terrain.water[row_indices, column_indices].any()
