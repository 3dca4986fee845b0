import numpy as np
import pygame
import pytest

from furball.core.live.session import LiveSession
from furball.kernels.air import heads
from furball.viewer.graphics.scene import get_points
from furball.viewer.screens.camera import CameraMode
from furball.viewer.screens.manual_control import ManualControlScreen
from furball.viewer.screens.simulation_worker import SimulationWorker

PLAYER = 0  # the unit index of the human's aircraft
NO_LOCK = -1
BOMB_TEST_DISTANCE = 110  # meters; within bombing range, also after one more step


def start_flight(viewer, opponent="evader", **options):
    worker = SimulationWorker(
        lambda: LiveSession("air", "ace", opponent, 1, is_human_controlled=True, **options)
    )
    screen = viewer.open_screen(ManualControlScreen(worker))
    viewer.wait_for_session()
    return screen


def get_heading(frame):
    return np.arctan2(frame["dy"][PLAYER], frame["dx"][PLAYER])


def get_offset(frame, target_index):
    positions = get_points(frame)
    return positions[target_index] - positions[PLAYER]


def tap_key_then_step(viewer, key):
    viewer.tap_keys(key)
    return viewer.advance_steps()


def steer_until(viewer, target_index, condition):
    """Turn toward a unit in every step, until `condition(frame)` is true."""
    frame = viewer.screen.clock.replay[-1]
    while not condition(frame):
        assert not frame["over"]
        bearing = np.angle(get_offset(frame, target_index) * np.exp(-1j * get_heading(frame)))
        frame = tap_key_then_step(viewer, "a" if bearing > 0 else "d")


def steer_until_legal(viewer, target_index, fire_choice):
    mask_index = heads.HEAD_OFFSETS[heads.FIRE] + fire_choice
    steer_until(viewer, target_index, lambda frame: frame["legal"][PLAYER, mask_index])


def test_each_tap_between_steps_acts_once(viewer):
    start_flight(viewer)
    headings = [get_heading(viewer.frame)]

    viewer.tap_keys("a", "a", "d")
    headings += [get_heading(viewer.advance_steps()) for _ in range(4)]

    assert np.sign(np.diff(headings).round(3)).tolist() == [1, 1, -1, 0]  # left is positive


@pytest.mark.parametrize(("key", "expected_sign"), [("w", 1), ("s", -1)])
def test_held_throttle_key_acts_in_every_step(viewer, key, expected_sign):
    start_flight(viewer)

    viewer.post_key_down(key)
    viewer.post_key_down(key)  # the keyboard's auto-repeat
    speeds = [viewer.advance_steps()["speed"][PLAYER] for _ in range(4)]

    np.testing.assert_array_equal(np.sign(np.diff(speeds)), expected_sign)


def test_releasing_key_ends_afterburner(viewer):
    start_flight(viewer)
    viewer.post_key_down("w")
    assert viewer.advance_steps(2)["burning"][PLAYER]

    viewer.post_key_up("w")

    assert not viewer.advance_steps()["burning"][PLAYER]


@pytest.mark.parametrize(("key", "expected_look_left"), [("q", 1), ("e", -1)])
def test_two_look_taps_turn_radar_sideways(viewer, key, expected_look_left):
    start_flight(viewer)

    viewer.tap_keys(key, key)

    assert viewer.advance_steps()["look_left"][PLAYER] == expected_look_left


@pytest.mark.parametrize("key_code", [0, ord("ф")], ids=["input method", "cyrillic"])
def test_key_without_latin_label_is_identified_by_scancode(viewer, key_code):
    start_flight(viewer)
    initial_heading = get_heading(viewer.frame)

    viewer.post_event(pygame.KEYDOWN, key=key_code, scancode=pygame.KSCAN_A)
    viewer.post_event(pygame.KEYUP, key=key_code, scancode=pygame.KSCAN_A)

    turned_heading = get_heading(viewer.advance_steps())
    assert turned_heading > initial_heading
    assert get_heading(viewer.advance_steps()) == pytest.approx(turned_heading)  # it was released


@pytest.mark.parametrize(
    ("key", "expected_message"),
    [
        ("m", "Missile: no lock"),
        ("f", "Decoy: no missile warning"),
        ("space", "Gun: no target in reach"),
        ("b", "Bomb: no ground lock"),
    ],
)
def test_rejected_command_shows_reason(viewer, key, expected_message):
    screen = start_flight(viewer, red="heavy")

    tap_key_then_step(viewer, key)

    assert screen.rejection_message == expected_message


@pytest.fixture
def dogfight_screen(viewer):
    """A flight in which both enemy aircraft, units 1 and 2, have just been detected."""
    screen = start_flight(viewer, "rookie", red="heavy", blue="2x standard", map="range")
    viewer.advance_steps(3)
    steer_until(viewer, 1, lambda frame: (frame["known"][PLAYER, 1:] > 0.9).all())
    return screen


def test_lock_keys_cycle_through_targets(viewer, dogfight_screen):
    first_lock = tap_key_then_step(viewer, "tab")["lock"][PLAYER]
    next_lock = tap_key_then_step(viewer, "u")["lock"][PLAYER]
    cleared_lock = tap_key_then_step(viewer, "c")["lock"][PLAYER]

    assert {first_lock, next_lock} == {1, 2}
    assert cleared_lock == NO_LOCK


def test_bomb_key_does_not_launch_missile(viewer, dogfight_screen):
    target_index = tap_key_then_step(viewer, "tab")["lock"][PLAYER]
    steer_until_legal(viewer, target_index, heads.RELEASE)

    frame = tap_key_then_step(viewer, "b")

    assert not frame["launched"][PLAYER]
    assert dogfight_screen.rejection_message.startswith("Bomb: no")


def test_weapon_keys_fire_when_legal(viewer, dogfight_screen):
    target_index = tap_key_then_step(viewer, "tab")["lock"][PLAYER]

    # In the order in which they become legal as the aircraft approach.
    for key, fire_choice, event_name in (
        ("m", heads.RELEASE, "launched"),
        ("f", heads.DECOY, "decoyed"),
        ("space", heads.GUN, "fired"),
    ):
        steer_until_legal(viewer, target_index, fire_choice)
        assert tap_key_then_step(viewer, key)[event_name][PLAYER], key


def test_only_bomb_key_releases_over_locked_ground_target(viewer):
    screen = start_flight(viewer, stage=1)
    target_index = 1
    steer_until(viewer, target_index, lambda frame: frame["known"][PLAYER, target_index] > 0)
    assert tap_key_then_step(viewer, "y")["lock"][PLAYER] == target_index
    steer_until(
        viewer,
        target_index,
        lambda frame: abs(get_offset(frame, target_index)) < BOMB_TEST_DISTANCE,
    )

    assert not tap_key_then_step(viewer, "m")["bombed"][PLAYER]
    assert screen.rejection_message == "Missile: too close; bomb it"
    assert tap_key_then_step(viewer, "b")["bombed"][PLAYER]


def test_clock_keys_control_flight(viewer):
    clock = start_flight(viewer).clock

    viewer.tap_keys("=", "-", "-", "p")

    assert clock.speed == 0.5
    assert clock.is_paused


def test_camera_key_skips_action_mode(viewer):
    camera_controller = start_flight(viewer).camera_controller

    for expected_mode in (CameraMode.WHOLE_MAP, CameraMode.FOLLOW):
        viewer.tap_keys("v")
        assert camera_controller.mode == expected_mode


def test_restart_key_starts_next_episode(viewer):
    start_flight(viewer)
    viewer.advance_steps(3)

    viewer.tap_keys("r")
    viewer.wait_for_session()

    assert viewer.frame["episode"] == 1
    assert viewer.frame["step"] == 0
