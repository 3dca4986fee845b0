"""Missile guidance, the warning, and the ways to defeat a missile."""

import pytest
from support.air_test_env import BLUE, RED, create_action, create_locked_tail_chase

from furball.core.air.units import AIRCRAFT_TYPES
from furball.kernels.air import rules
from furball.kernels.air.features import THREAT_TIME_SCALE

STANDARD = AIRCRAFT_TYPES["standard"]
NOOP = create_action()


def launch_missile(distance):
    """Return a tail chase in which red has just launched at blue, which is agent 1."""
    test_env = create_locked_tail_chase(distance)
    test_env.step(create_action(fire="release"))
    assert test_env.get_field("missile_count", RED) == STANDARD.missiles - 1
    return test_env


def test_target_observes_missile_bearing():
    test_env = launch_missile(400)

    assert test_env.get_feature("picture.missile_ahead", agent_index=1) == pytest.approx(-1)


def test_target_observes_time_to_impact():
    test_env = launch_missile(400)

    urgency = test_env.get_feature("picture.missile_urgency", agent_index=1)
    expected_time = 400 / (rules.MISSILE_SPEED - STANDARD.cruise) - rules.STEP_DURATION
    assert THREAT_TIME_SCALE * (1 - urgency) == pytest.approx(expected_time, abs=0.02)


def test_release_is_masked_while_reloading():
    assert not launch_missile(400).is_legal("fire", "release")


def test_missile_hits_once():
    test_env = launch_missile(400)

    test_env.step(step_count=30)

    assert test_env.get_damage(BLUE) == STANDARD.missile_damage
    assert test_env.get_feature("picture.missile_urgency", agent_index=1) == 0


def test_missile_runs_out_of_fuel():
    test_env = launch_missile(720)

    test_env.step(step_count=40)

    assert test_env.get_damage(BLUE) == 0


@pytest.mark.parametrize(
    ("delay_steps", "throttle", "expected_damage"),
    [
        pytest.param(9, "cruise", 0, id="within_decoy_range"),
        pytest.param(0, "cruise", STANDARD.missile_damage, id="too_early"),
        pytest.param(9, "afterburner", STANDARD.missile_damage, id="afterburner_on"),
    ],
)
def test_decoy_defeats_near_missile_without_afterburner(delay_steps, throttle, expected_damage):
    test_env = launch_missile(450)
    test_env.step(step_count=delay_steps)

    test_env.step(NOOP, create_action(fire="decoy", throttle=throttle))
    test_env.step(NOOP, create_action(throttle=throttle), step_count=rules.DECOY_DURATION)
    test_env.step(step_count=20)

    assert test_env.get_field("decoy_count", BLUE) == STANDARD.decoys - 1
    assert test_env.get_damage(BLUE) == expected_damage


@pytest.mark.parametrize(
    ("turn", "expected_damage"), [("straight", STANDARD.missile_damage), ("left", 0)]
)
def test_turn_evades_missile_with_little_fuel(turn, expected_damage):
    test_env = launch_missile(540)
    test_env.step(step_count=8)

    test_env.step(NOOP, create_action(turn=turn), step_count=20)

    assert test_env.get_damage(BLUE) == expected_damage


def test_missile_loses_target_without_line_of_sight():
    test_env = launch_missile(500)
    test_env.block_lines_of_sight()

    test_env.step(step_count=30)

    assert test_env.get_damage(BLUE) == 0
