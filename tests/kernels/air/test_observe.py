"""The contents of observations."""

import cmath
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.air_test_env import BLUE, FEATURE_INDEX, RED, AirTestEnv, create_action

from furball.core import load_policy
from furball.kernels.air.features import DISTANCE_SCALE, HEALTH_SCALE
from furball.kernels.air.rules import MAX_AIRCRAFT_CONTACTS


def get_contact_values(test_env, name):
    ranks = range(MAX_AIRCRAFT_CONTACTS)
    return np.array([test_env.get_feature(f"contacts.{rank}.{name}") for rank in ranks])


@given(st.integers(0, 10**6))
def test_contacts_are_nearest_enemies_in_body_frame(seed):
    rng = np.random.default_rng(seed)
    heading = rng.uniform(0, 360)
    distances = rng.permutation(np.linspace(40, 250, 12))  # all close enough to be detected
    offsets = distances * np.exp(2j * np.pi * rng.random(12))
    test_env = AirTestEnv(blue="12x standard")
    test_env.set_stationary_unit(RED, position=100j, heading=heading)
    # Each enemy's health identifies it.
    test_env.set_stationary_unit(
        BLUE, slot=np.arange(12), position=100j + offsets, health=np.arange(12) + 1
    )

    test_env.step()

    nearest_slots = np.argsort(distances)[:MAX_AIRCRAFT_CONTACTS]
    expected_offsets = offsets[nearest_slots] * cmath.rect(1, -math.radians(heading))
    ahead = get_contact_values(test_env, "at.ahead")
    left = get_contact_values(test_env, "at.left")
    actual_distances = get_contact_values(test_env, "at.distance") * DISTANCE_SCALE
    actual_health = get_contact_values(test_env, "health") * HEALTH_SCALE
    np.testing.assert_allclose((ahead + 1j * left) * actual_distances, expected_offsets, atol=0.01)
    np.testing.assert_allclose(actual_health, nearest_slots + 1, atol=1e-3)


def test_teammate_position_is_always_observed():
    test_env = AirTestEnv(red="2x standard")
    test_env.set_stationary_unit(RED, 0, position=-1000, heading=180)
    test_env.set_stationary_unit(RED, 1, position=1400j)

    test_env.step()

    expected_distance = math.hypot(1000, 1400) / DISTANCE_SCALE
    assert test_env.get_feature("picture.friends.0.distance") == pytest.approx(expected_distance)


def step_with_undetected_enemy(**fields):
    test_env = AirTestEnv(blue="2x standard")
    test_env.set_unit(RED, position=0, heading=0)
    test_env.set_unit(BLUE, 0, position=500, heading=90)
    test_env.set_unit(BLUE, 1, **fields)
    return test_env.step(step_count=3)


def test_undetected_enemy_does_not_affect_agent():
    policy = load_policy("ace")

    first = step_with_undetected_enemy(position=-900, heading=0)
    second = step_with_undetected_enemy(
        position=-700 + 900j, heading=200, health=5, missile_count=0
    )

    assert first.obs[0, 0, FEATURE_INDEX["contacts.0.fresh"]] == 1
    np.testing.assert_array_equal(first.obs[0, 0], second.obs[0, 0])
    np.testing.assert_array_equal(first.mask[0, 0], second.mask[0, 0])
    np.testing.assert_array_equal(
        policy.act(first.obs, first.mask)[0, 0], policy.act(second.obs, second.mask)[0, 0]
    )


@pytest.mark.parametrize("map_name", ["duel", "urban", "mountain_corridor"])
def test_teams_observe_alike_in_point_symmetric_position(map_name):
    test_env = AirTestEnv(map=map_name)
    test_env.set_unit(RED, position=-83 + 37j, heading=20)
    test_env.set_unit(BLUE, position=83 - 37j, heading=200)
    state = test_env.env.state_dict()
    for name in ("teams.home_x", "teams.home_y"):
        state[name][:, BLUE] = -state[name][:, RED]
    test_env.env.load_state_dict(state)
    action = create_action(turn="right", target="nearest aircraft", fire="gun")

    step = test_env.step(action, action, step_count=4)

    assert test_env.get_feature("lock.status") == 1
    np.testing.assert_allclose(step.obs[0, 0], step.obs[0, 1], atol=1e-5)
    np.testing.assert_array_equal(step.mask[0, 0], step.mask[0, 1])
