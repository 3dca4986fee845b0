from itertools import combinations
from pathlib import Path

import numpy as np
import pygame
import pytest

from furball.core.air.maps import MAPS
from furball.core.air.units import AIRCRAFT_TYPES
from furball.core.live.session import LiveSession
from furball.core.storage.replay import Replay
from furball.viewer.graphics import colors
from furball.viewer.graphics.canvas import Camera
from furball.viewer.graphics.scene import Scene
from furball.viewer.renderers.air.effects import EXPLOSION_STEPS, TRAIL_STEPS
from furball.viewer.renderers.air.sprites import render_aircraft_sprite
from furball.viewer.renderers.registry import render_scene

FORMAT_1_REPLAY_PATH = Path(__file__).parents[2] / "data" / "format1" / "fight.replay"
OVERLAYS = ("radar", "sight", "link", "knowledge")
IMAGE_SIZE = 800
METERS_PER_PIXEL = 4  # at zoom 1: the map is 3,200 m wide
BLUE_CHANNEL = 2


def render_pixels(replay, time, overlays=(), camera=None):
    """Return the image as `[x, y, channel]`."""
    surface = pygame.Surface((IMAGE_SIZE, IMAGE_SIZE), depth=32)
    render_scene(surface, Scene(replay, time, overlays=overlays), camera)
    return pygame.surfarray.array3d(surface).astype(int)


def find_color_pixels(pixels, color):
    """Return the `[pixel, (x, y)]` coordinates of the pixels whose color is close to `color`."""
    return np.argwhere(np.abs(pixels - color).max(axis=2) < 50)


def test_maps_render_differently():
    replays = {
        name: LiveSession("air", "ace", map=name).start_replay(0) for name in MAPS.list_names()
    }
    images = {name: render_pixels(replay, 0)[::8, ::8] for name, replay in replays.items()}

    for first, second in combinations(images, 2):
        assert np.abs(images[first] - images[second]).mean() > 3, (first, second)


def test_ten_aircraft_types_have_distinct_sprites():
    images = set()
    for name in AIRCRAFT_TYPES.list_names():
        outline = np.array(AIRCRAFT_TYPES[name].outline)
        sprite = render_aircraft_sprite(outline, colors.RED_TEAM, size=12, heading=1)
        images.add(pygame.image.tobytes(sprite, "RGBA"))

    assert len(images) == 10


def test_aircraft_position_is_interpolated_between_steps(duel_replay):
    times = (0, 0.5, 1)
    camera = Camera(center=complex(duel_replay[0]["x"][0] + 500, 0), zoom=2)
    x = np.interp(times, [0, 1], duel_replay.get_column("x")[:2, 0])
    y = np.interp(times, [0, 1], duel_replay.get_column("y")[:2, 0])
    offsets = np.column_stack([x - camera.center.real, -y])
    expected_centers = IMAGE_SIZE / 2 + offsets * camera.zoom / METERS_PER_PIXEL

    actual_centers = []
    for time in times:
        left_pixels = render_pixels(duel_replay, time, camera=camera)[:300]
        actual_centers.append(find_color_pixels(left_pixels, colors.RED_TEAM).mean(axis=0))

    # A sprite's centroid is slightly behind its center, so the error is small and constant.
    errors = np.array(actual_centers) - expected_centers
    assert np.abs(errors).max() < 7
    assert np.ptp(errors, axis=0).max() < 1.5


def test_knowledge_overlay_dims_undetected_enemy(duel_replay):
    assert not duel_replay[0]["known"].any()
    enemy_side = np.s_[600:]

    normal = render_pixels(duel_replay, 0)[enemy_side]
    dimmed = render_pixels(duel_replay, 0, ["knowledge"])[enemy_side]

    assert len(find_color_pixels(normal, colors.BLUE_TEAM)) > 0
    assert len(find_color_pixels(dimmed, colors.BLUE_TEAM)) == 0
    assert normal[..., BLUE_CHANNEL].max() > dimmed[..., BLUE_CHANNEL].max()


def test_fog_overlay_hides_undetected_enemy(duel_replay):
    enemy_region = np.s_[640:700, :, BLUE_CHANNEL]  # excludes the boundary line that fog adds

    dimmed = render_pixels(duel_replay, 0, ["knowledge"])[enemy_region]
    hidden = render_pixels(duel_replay, 0, ["fog"])[enemy_region]

    assert dimmed.max() > hidden.max()


def test_fog_image_does_not_depend_on_undetected_enemies():
    replay = LiveSession("air", "rookie", "ace", 1, stage=7, map="urban").record_episode(0)
    is_enemy = replay[0]["team"] == 1
    is_hidden = is_enemy & (replay.get_column("known")[:, 0] == 0) & replay.get_column("alive")
    is_incoming = replay.get_column("missile_target") == 0
    replay.save(Path("copy.replay"))
    shifted_replay = Replay.load(Path("copy.replay"))
    shifted_replay.get_column("x")[is_hidden] += 99
    shifted_replay.get_column("missile_x")[is_hidden[..., None] & ~is_incoming] += 99

    # Smoke and explosions show past positions, so compare only where visibility has not changed.
    times = []
    for time in range(TRAIL_STEPS + 2, len(replay) - 1, 5):
        is_steady = (is_hidden[time - EXPLOSION_STEPS - 1 : time + 1] == is_hidden[time]).all()
        if replay[time]["alive"][0] and is_steady and not is_incoming[time - 1 : time + 1].any():
            times.append(time)

    assert is_hidden[times].any()
    for time in times:
        np.testing.assert_array_equal(
            render_pixels(shifted_replay, time, ["fog"]), render_pixels(replay, time, ["fog"])
        )


@pytest.fixture(scope="module")
def raid_replay():
    return LiveSession("air", "ace", "ace", 1, stage=6, map="urban", time_limit=70).record_episode(
        0
    )


@pytest.mark.parametrize("overlay", OVERLAYS)
def test_overlay_changes_image(raid_replay, overlay):
    assert any(
        (render_pixels(raid_replay, time, [overlay]) != render_pixels(raid_replay, time)).any()
        for time in (20, 40, 60)
    )


@pytest.fixture
def format_1_replay(monkeypatch):
    """A recorded 2v2 episode. The env class is disabled, since a replay must not need it."""
    monkeypatch.setattr("furball.core.air.env.AirEnv", None)
    return Replay.load(FORMAT_1_REPLAY_PATH)


# The positions are in meters, read from the file's arrays with numpy alone.
@pytest.mark.parametrize(
    ("time", "red_positions", "blue_positions"),
    [
        (0, [(-1050, 305), (-1160, 415)], [(1050, 190), (1160, 80)]),
        (84, [(53, -6), (-160, 27)], [(-193, 695), (-196, -49)]),
        (168, [(576, -158), (696, 118)], [(534, -523)]),
    ],
)
def test_format_1_replay_renders_aircraft_at_recorded_positions(
    format_1_replay, time, red_positions, blue_positions
):
    pixels = render_pixels(format_1_replay, time)

    for color, positions in ((colors.RED_TEAM, red_positions), (colors.BLUE_TEAM, blue_positions)):
        color_pixels = find_color_pixels(pixels, color)
        for x, y in positions:
            expected_center = IMAGE_SIZE / 2 + np.array([x, -y]) / METERS_PER_PIXEL
            distances = np.linalg.norm(color_pixels - expected_center, axis=1)
            # A sprite covers about 60 of these pixels, and a trail or a wreck under 30.
            assert np.count_nonzero(distances < 6) > 40, (x, y)


def test_format_1_replay_renders_wreck_after_recorded_kill(format_1_replay):
    """The second blue aircraft is destroyed in frame 104, at (155, -221)."""
    x = round(IMAGE_SIZE / 2 + 155 / METERS_PER_PIXEL)
    y = round(IMAGE_SIZE / 2 + 221 / METERS_PER_PIXEL)
    region = np.s_[x - 6 : x + 7, y - 6 : y + 7]

    before = find_color_pixels(render_pixels(format_1_replay, 0)[region], colors.BLUE_TEAM)
    after = find_color_pixels(render_pixels(format_1_replay, 168)[region], colors.BLUE_TEAM)

    assert len(before) == 0
    assert 0 < len(after) < 30  # a cross, not a sprite


def test_format_1_replay_has_arrays_of_every_overlay(format_1_replay):
    for time in range(0, len(format_1_replay) - 1, 18):
        with_overlays = render_pixels(format_1_replay, time, OVERLAYS)
        assert (with_overlays != render_pixels(format_1_replay, time)).any(), time
