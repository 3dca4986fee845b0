import threading
from pathlib import Path

import numpy as np
import pygame
import pytest
from support.viewer_driver import STEP_SECONDS

from furball.core.live.session import LiveSession
from furball.core.storage.replay import Replay
from furball.viewer.screens.camera import CameraMode
from furball.viewer.screens.playback import PlaybackScreen
from furball.viewer.screens.simulation_worker import NO_WINNER, SimulationWorker

SAVED_STEP_COUNT = 20


def assert_replay_matches_env(replay, env_index, env_count):
    """Check that `replay` has consecutive frames of that env in a batch that nobody watched."""
    expected_replay = LiveSession("air", "champion", "ace", env_count).record_episode(env_index)
    steps = replay.get_column("step")
    np.testing.assert_array_equal(np.diff(steps), 1)
    np.testing.assert_array_equal(replay.get_column("x"), expected_replay.get_column("x")[steps])


def test_playback_controls_do_not_change_episode(viewer):
    clock = viewer.open_live_session(env_count=3000, env_index=2345).clock

    for keys in (["up"], ["space", ".", "p"], ["=", "down"], ["left"], ["-", "-"], ["g"], ["g"]):
        viewer.tap_keys(*keys)
        viewer.wait_for_session()
        viewer.advance_steps(3)

    assert clock.speed == 0.5  # doubled twice, and halved three times
    assert_replay_matches_env(clock.replay, env_index=2345, env_count=3000)


def test_pause_stops_clock(viewer):
    clock = viewer.open_live_session().clock

    viewer.tap_keys("space")
    viewer.window.run_frame(STEP_SECONDS)

    assert clock.time == 0


def test_step_keys_move_paused_clock_by_whole_frames(viewer):
    clock = viewer.open_live_session().clock
    viewer.advance_steps(12)
    viewer.tap_keys("space")
    # The last two moves go past the 12 recorded steps, so they step the session.
    moves = [("home", 0), (".", 1), ("right", 11), (",", 10), ("left", 0), ("end", 12)]
    moves += [(".", 13), ("right", 23)]

    for key, expected_time in moves:
        viewer.tap_keys(key)
        viewer.wait_until(lambda time=expected_time: clock.time == time)
        assert viewer.frame["step"] == expected_time
        assert clock.is_paused


def test_env_keys_change_selected_env(viewer):
    clock = viewer.open_live_session(env_count=250).clock
    moves = [("n", 1), ("]", 2), ("page down", 102), ("b", 101), ("[", 100), ("page up", 0)]
    moves += [("b", 249)]  # wraps around

    for key, expected_env_index in moves:
        viewer.tap_keys(key)
        viewer.wait_for_session()
        viewer.advance_steps(2)
        assert clock.worker.env_index == expected_env_index

    assert_replay_matches_env(clock.replay, env_index=249, env_count=250)


@pytest.fixture
def grid_screen(viewer):
    """The grid on the last page of a batch of 250 envs."""
    screen = viewer.open_live_session(env_count=250, env_index=249)
    viewer.tap_keys("g")
    viewer.wait_for_session()
    viewer.advance_steps(2)
    return screen


def test_grid_records_every_env_of_its_page(grid_screen):
    assert list(grid_screen.clock.worker.replays) == list(range(240, 250))  # pages hold 20 envs


def test_click_on_grid_tile_opens_its_env(viewer, grid_screen):
    viewer.click_pixel(grid_screen.grid.tile_rects[243].center)
    viewer.wait_for_session()

    assert grid_screen.grid is None
    assert_replay_matches_env(grid_screen.clock.replay, env_index=243, env_count=250)


def test_opening_grid_ends_timeline_drag(viewer):
    screen = viewer.open_live_session()
    timeline_center = screen.timeline_rect.center
    viewer.post_event(pygame.MOUSEBUTTONDOWN, pos=timeline_center, button=pygame.BUTTON_LEFT)

    viewer.tap_keys("g")
    viewer.wait_for_session()
    viewer.post_event(pygame.MOUSEMOTION, pos=(9, 9), rel=(5, 5), buttons=(1, 0, 0))
    viewer.advance_steps()

    assert screen.grid is not None
    assert screen.clock.time > 0  # a drag on the timeline freezes the clock


@pytest.mark.parametrize("view_keys", [[], ["g"]], ids=["single env", "grid"])
def test_score_counts_consecutive_episodes(viewer, view_keys):
    worker = viewer.open_live_session(env_count=3, time_limit=4).clock.worker

    viewer.tap_keys("up", "up", *view_keys)
    viewer.wait_until(lambda: viewer.frame["episode"] == 3, STEP_SECONDS)

    assert worker.win_counts == {NO_WINNER: 3}  # every episode reaches the time limit


@pytest.mark.parametrize("view_keys", [[], ["g"]], ids=["single env", "grid"])
def test_restart_key_starts_next_episode(viewer, view_keys):
    viewer.open_live_session(env_count=3, time_limit=4)
    viewer.tap_keys("up", "up", *view_keys)
    viewer.wait_until(lambda: viewer.frame["episode"] == 1, STEP_SECONDS)

    viewer.tap_keys("r")
    viewer.wait_for_session()

    assert viewer.frame["episode"] >= 2
    assert viewer.frame["step"] == 0


def test_toggle_keys_change_image_reversibly(viewer):
    viewer.open_live_session(stage=6, map="urban")
    viewer.advance_steps(45)  # by then, every overlay has something to draw
    viewer.tap_keys("space")
    original_pixels = viewer.get_pixels()

    for key in ("1", "2", "3", "4", "h", "f1"):
        viewer.tap_keys(key)
        assert (viewer.get_pixels() != original_pixels).any(), key
        viewer.tap_keys(key)
        np.testing.assert_array_equal(viewer.get_pixels(), original_pixels, err_msg=key)


def test_tab_selects_next_agent(viewer):
    screen = viewer.open_live_session(stage=6)

    viewer.tap_keys("tab", "tab")

    assert screen.selected_index == 2


def test_click_selects_unit_under_pointer(viewer):
    screen = viewer.open_live_session(stage=6)

    viewer.click_pixel(screen.canvas.to_pixels(screen.scene.interpolate_points()[6]))

    assert screen.selected_index == 6


def test_escape_closes_help_before_screen(viewer):
    screen = viewer.open_live_session()

    viewer.tap_keys("h", "escape")
    assert not screen.is_help_visible
    assert viewer.window.screens == [screen]

    viewer.tap_keys("escape")
    assert viewer.window.screens == []


def test_wheel_zooms_around_pointer(viewer):
    screen = viewer.open_live_session()
    pointer = (300, 250)
    expected_point = screen.canvas.to_world_point(pointer)

    viewer.scroll_wheel(pointer, 6)

    assert screen.canvas.zoom == pytest.approx(1.2**6)
    assert screen.canvas.to_world_point(pointer) == pytest.approx(expected_point)


def test_drag_pans_world_with_pointer(viewer):
    screen = viewer.open_live_session()
    start, end = (300, 250), (340, 220)
    viewer.scroll_wheel(start, 6)
    expected_point = screen.canvas.to_world_point(start)

    viewer.drag_pointer(start, end)

    assert screen.canvas.to_world_point(end) == pytest.approx(expected_point)


def test_camera_key_cycles_modes_after_manual_zoom(viewer):
    screen = viewer.open_live_session()
    viewer.scroll_wheel((300, 250), 1)

    for expected_mode in (CameraMode.WHOLE_MAP, CameraMode.ACTION, CameraMode.FOLLOW):
        viewer.tap_keys("v")
        assert screen.camera_controller.mode == expected_mode


def test_follow_camera_centers_on_selected_unit(viewer):
    screen = viewer.open_live_session(red="4x any", blue="4x any")
    viewer.advance_steps(35)  # away from the map's edge, where the camera is clamped

    viewer.tap_keys("space", "v", "v")

    position = screen.scene.interpolate_points()[0]
    viewer.wait_until(lambda: abs(screen.canvas.center - position) < 5, STEP_SECONDS)


def test_save_key_does_not_overwrite_earlier_replay(viewer):
    viewer.open_live_session()

    viewer.tap_keys("k", "k")

    assert len(list(Path("replays").iterdir())) == 2


@pytest.fixture
def replay_screen(viewer):
    """A screen that shows a replay which the save key wrote after SAVED_STEP_COUNT steps."""
    viewer.open_live_session()
    viewer.advance_steps(SAVED_STEP_COUNT)
    viewer.tap_keys("k")
    (replay_path,) = Path("replays").iterdir()
    return viewer.open_screen(PlaybackScreen("air", Replay.load(replay_path)))


def test_timeline_drag_seeks_replay(viewer, replay_screen):
    viewer.drag_pointer(replay_screen.timeline_rect.midleft, replay_screen.timeline_rect.center)

    assert replay_screen.clock.time == pytest.approx(SAVED_STEP_COUNT / 2, abs=0.1)


def test_replay_pauses_at_its_end(viewer, replay_screen):
    viewer.wait_until(lambda: replay_screen.clock.is_paused, frame_seconds=1)

    assert viewer.frame["step"] == SAVED_STEP_COUNT


@pytest.mark.parametrize("key", ["space", "r"])
def test_key_rewinds_replay_that_is_paused_at_its_end(viewer, replay_screen, key):
    viewer.tap_keys("space", "end")
    assert replay_screen.clock.time == SAVED_STEP_COUNT

    viewer.tap_keys(key)

    assert replay_screen.clock.time == 0


def test_screen_handles_every_key_while_session_is_starting(viewer):
    compilation_done = threading.Event()

    def create_session():
        compilation_done.wait()
        return LiveSession("air", "ace")

    screen = viewer.open_screen(PlaybackScreen("air", SimulationWorker(create_session)))
    keys = [key for binding in screen.key_bindings for key in binding.keys]
    try:
        viewer.tap_keys(*(key for key in keys if key not in ("h", "f1", "escape")))
        assert viewer.get_pixels().max() > 200  # the loading indicator's text
        viewer.tap_keys("escape")
        assert viewer.window.screens == []
    finally:
        compilation_done.set()
