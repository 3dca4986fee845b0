"""The flight model, the map's boundary and rearming."""

import cmath
import math

import pytest
from support.air_test_env import BLUE, FAR_CORNER, RED, AirTestEnv, create_action, write_scenario

from furball.core.air.units import AIRCRAFT_TYPES
from furball.kernels.air import rules

STANDARD = AIRCRAFT_TYPES["standard"]
START_POSITION = -400 + 0j
MANEUVERS = (
    [("left", "afterburner")] * 12 + [("straight", "cruise")] * 6 + [("right", "airbrake")] * 12
)
THROTTLE_LIMITS = [
    ("afterburner", rules.AFTERBURNER_DURATION, rules.AFTERBURNER_COOLDOWN),
    ("airbrake", rules.AIRBRAKE_DURATION, rules.AIRBRAKE_COOLDOWN),
]
AIRFIELD_SLOT = 1


def create_solo_flight(type_name="standard"):
    test_env = AirTestEnv(red=type_name)
    test_env.set_unit(RED, position=START_POSITION, heading=0)
    test_env.set_stationary_unit(BLUE, position=FAR_CORNER)
    return test_env


def integrate_reference_flight(aircraft_type):
    """Return the position, heading and speed after MANEUVERS, using angles and 100 substeps."""
    substep_count = 100
    substep_duration = rules.STEP_DURATION / substep_count
    position = START_POSITION
    heading = 0.0
    speed = aircraft_type.cruise
    strain = 0.0
    for turn, throttle in MANEUVERS:
        turn_sign = {"left": 1, "straight": 0, "right": -1}[turn]
        thrust_scale = rules.AFTERBURNER_THRUST_SCALE if throttle == "afterburner" else 1
        drag_scale = rules.AIRBRAKE_DRAG_SCALE if throttle == "airbrake" else 1
        turn_rate = math.radians(aircraft_type.turn_rate) * (1 - rules.STRAIN_TURN_PENALTY * strain)
        for _ in range(substep_count):
            net_thrust_scale = thrust_scale - drag_scale * (speed / aircraft_type.cruise) ** 2
            speed += aircraft_type.thrust * net_thrust_scale * substep_duration
            speed_scale = 2 / (1 + speed / aircraft_type.cruise)
            heading += turn_sign * turn_rate * speed_scale * substep_duration
            position += cmath.rect(speed * substep_duration, heading)
        strain += (abs(turn_sign) - strain) / rules.STRAIN_TIME_CONSTANT
    return position, heading, speed


@pytest.mark.parametrize("type_name", AIRCRAFT_TYPES.list_names())
def test_flight_matches_reference_integration(type_name):
    test_env = create_solo_flight(type_name)

    for turn, throttle in MANEUVERS:
        test_env.step(create_action(turn=turn, throttle=throttle))

    position, heading, speed = integrate_reference_flight(AIRCRAFT_TYPES[type_name])
    actual_heading = math.atan2(test_env.get_field("dy", RED), test_env.get_field("dx", RED))
    assert test_env.get_field("speed", RED) == pytest.approx(speed, rel=0.02)
    assert actual_heading == pytest.approx(heading, abs=0.05)
    assert abs(test_env.get_position(RED) - position) < 15


def measure_turn_sine(**fields):
    test_env = create_solo_flight()
    test_env.set_unit(RED, **fields)
    test_env.step(create_action(turn="left"))
    return test_env.get_field("dy", RED)


@pytest.mark.parametrize("fields", [{"speed": 320}, {"strain": 0.8}, {"health": 20}], ids=str)
def test_condition_reduces_turn_rate(fields):
    assert 0 < measure_turn_sine(**fields) < 0.85 * measure_turn_sine()


@pytest.mark.parametrize(("throttle", "duration", "cooldown"), THROTTLE_LIMITS)
def test_exhausted_throttle_setting_is_masked_during_cooldown(throttle, duration, cooldown):
    test_env = create_solo_flight()
    is_legal_by_step = []

    for _ in range(duration + cooldown):
        test_env.step(create_action(throttle=throttle))
        is_legal_by_step.append(test_env.is_legal("throttle", throttle))

    assert is_legal_by_step == [True] * (duration - 1) + [False] * cooldown + [True]


@pytest.mark.parametrize(("throttle", "duration", "cooldown"), THROTTLE_LIMITS)
def test_speed_returns_to_cruise_during_cooldown(throttle, duration, cooldown):
    test_env = create_solo_flight()

    test_env.step(create_action(throttle=throttle), step_count=duration + cooldown)

    assert test_env.get_field("speed", RED) == pytest.approx(STANDARD.cruise, abs=8)


def test_boundary_turns_aircraft_back():
    test_env = create_solo_flight()
    test_env.set_unit(RED, position=1200, heading=0)
    max_x = 0

    for _ in range(60):
        test_env.step()
        max_x = max(max_x, test_env.get_field("x", RED))

    assert rules.TURN_BACK_DISTANCE < max_x <= rules.MAP_HALF_SIZE
    assert test_env.get_field("dx", RED) <= 0


@pytest.fixture
def airfield_env(tmp_path):
    text = '[red]\naircraft = "standard"\nground = [{type = "airfield"}]'
    return AirTestEnv(scenario=write_scenario(tmp_path, text))


@pytest.mark.parametrize(("team", "expected_count"), [(RED, STANDARD.missiles), (BLUE, 0)])
def test_only_friendly_airfield_rearms(airfield_env, team, expected_count):
    position = airfield_env.get_position(team, AIRFIELD_SLOT)
    airfield_env.set_unit(RED, position=position, missile_count=0)

    airfield_env.step()

    assert airfield_env.get_field("missile_count", RED) == expected_count


def test_destroyed_airfield_does_not_rearm(airfield_env):
    airfield_env.set_unit(RED, AIRFIELD_SLOT, health=0)
    airfield_env.step()
    position = airfield_env.get_position(RED, AIRFIELD_SLOT)
    airfield_env.set_unit(RED, position=position, missile_count=0)

    airfield_env.step()

    assert airfield_env.get_field("missile_count", RED) == 0
    assert airfield_env.get_feature("airfield.status") == 0


def test_duel_has_no_rearming():
    test_env = AirTestEnv(map="duel")
    test_env.set_unit(RED, missile_count=0)

    test_env.step(step_count=3)

    assert test_env.get_field("missile_count", RED) == 0
    assert test_env.get_feature("airfield.status") == 0


def test_remaining_airfield_replaces_destroyed_one(tmp_path):
    airfields = '[{type = "airfield"}, {type = "airfield", at = [400, 0]}]'
    text = f'[red]\naircraft = "jet"\nground = {airfields}'
    test_env = AirTestEnv(scenario=write_scenario(tmp_path, text))
    test_env.set_unit(RED, AIRFIELD_SLOT + 1, health=0)
    position = test_env.get_position(RED, AIRFIELD_SLOT) - 160
    test_env.set_stationary_unit(RED, position=position, heading=0)

    test_env.step()

    assert test_env.get_feature("airfield.status") == 1
    assert test_env.get_feature("airfield.ahead") == pytest.approx(160 / 1600)
