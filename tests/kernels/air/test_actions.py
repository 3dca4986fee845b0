"""Action masks, and the automatic actions of ground units."""

import cmath
import math

import pytest
from support.air_test_env import BLUE, RED, create_action, create_base_attack, create_tail_chase


@pytest.fixture
def distant_chase():
    """Red has detected blue beyond gun range, and has no lock, no threat and no teammate."""
    test_env = create_tail_chase(700)
    test_env.step(step_count=2)
    return test_env


@pytest.mark.parametrize(
    ("head", "choice"),
    [("fire", "gun"), ("fire", "release"), ("fire", "decoy"), ("share", "contact 0")],
)
def test_mask_forbids_choice_that_cannot_have_effect(distant_chase, head, choice):
    assert not distant_chase.is_legal(head, choice)


@pytest.mark.parametrize(
    ("choice", "field_name"),
    [("gun", "round_count"), ("release", "missile_count"), ("decoy", "decoy_count")],
)
def test_masked_choice_uses_no_ammunition(distant_chase, choice, field_name):
    initial_count = distant_chase.get_field(field_name, RED)

    distant_chase.step(create_action(fire=choice))

    assert distant_chase.get_field(field_name, RED) == initial_count > 0


@pytest.mark.parametrize(("type_name", "distance"), [("gun_site", 300), ("missile_site", 520)])
def test_armed_ground_unit_fires_at_aircraft(tmp_path, type_name, distance):
    test_env = create_base_attack(tmp_path, type_name)
    test_env.set_unit(BLUE, 1, position=0)
    test_env.set_stationary_unit(RED, position=cmath.rect(distance, math.radians(100)))

    test_env.step(step_count=25)

    assert test_env.get_damage(RED) > 10
