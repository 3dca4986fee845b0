"""Maps from grayscale images."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from furball.core import UserError, make
from furball.core.air.maps import MAPS
from furball.core.air.terrain import generate_terrain

# Cells of a snapshot's terrain, whose rows start in the south.
NORTHWEST = (-9, 9)
NORTHEAST = (-9, -9)
SOUTHWEST = (9, 9)


@pytest.fixture(
    params=[
        ("山 丘.PNG", np.uint8, 255, "L"),
        ("deep.png", np.uint16, 65_535, "I;16"),
        ("real.tif", np.float32, 1, "F"),
        ("rgb.bmp", np.uint8, 255, "RGB"),
    ],
    ids=["8_bit", "16_bit", "float", "rgb"],
)
def image_path(request):
    """An image that is white at the top left, 40% gray at the top right and black below."""
    path, dtype, white, mode = request.param
    heights = np.zeros((50, 80))
    heights[:25, :40] = 1
    heights[:25, 40:] = 0.4
    Image.fromarray((white * heights).astype(dtype)).convert(mode).save(path)
    return path


def create_snapshot(map_path):
    env = make("air", map=map_path)
    env.reset()
    return env.snapshot(0)


def get_corner_heights(snapshot):
    return [snapshot["map_ground"][cell] for cell in (NORTHWEST, NORTHEAST, SOUTHWEST)]


def test_pixel_values_become_heights_with_north_up(image_path):
    snapshot = create_snapshot(image_path)

    assert get_corner_heights(snapshot) == pytest.approx([1, 0.4, 0], abs=0.01)
    assert not snapshot["map_water"].any()


def test_pixels_below_sea_level_become_water(image_path):
    Path("coast.toml").write_text(f'heights = "{image_path}"\nsea_level = 0.2', encoding="utf-8")

    snapshot = create_snapshot("coast.toml")

    rescaled_gray = (0.4 - 0.2) / (1 - 0.2)
    assert get_corner_heights(snapshot) == pytest.approx([1, rescaled_gray, 0], abs=0.01)
    assert snapshot["map_water"][SOUTHWEST]
    assert not snapshot["map_water"][NORTHEAST]


def test_modified_image_is_reloaded():
    for pixel_value in (0, 255):
        Image.new("L", (8, 8), pixel_value).save("flat.png")

        assert generate_terrain(MAPS["flat.png"], 0).ground.mean() == pixel_value / 255


def write_truncated_image(path):
    Image.new("L", (8, 8)).save(path)
    path.write_bytes(path.read_bytes()[:45])


@pytest.mark.parametrize(
    "write_file",
    [
        pytest.param(write_truncated_image, id="truncated"),
        pytest.param(lambda path: path.write_text("hills"), id="text"),
        pytest.param(lambda path: None, id="missing"),
        pytest.param(lambda path: Image.new("1", (9000, 9000)).save(path), id="too_large"),
    ],
)
def test_unreadable_image_is_rejected(write_file):
    write_file(Path("map.png"))

    with pytest.raises(UserError, match=r"cannot read map\.png as a height image"):
        make("air", map="map.png")
