"""Guns and bombs, and how damage is applied and credited."""

import pytest
from support.air_test_env import (
    BLUE,
    RED,
    AirTestEnv,
    create_action,
    create_base_attack,
    create_locked_tail_chase,
    create_tail_chase,
)

from furball.core.air.units import AIRCRAFT_TYPES
from furball.kernels.air import rules

STANDARD = AIRCRAFT_TYPES["standard"]
GUN = create_action(fire="gun")
RELEASE = create_action(fire="release")


# At half range a burst deals 75% of its 5 hit points, and head-on 20% of that.
@pytest.mark.parametrize(("heading", "expected_damage"), [(0, 3.75), (180, 0.75)])
def test_gun_damage_depends_on_aspect(heading, expected_damage):
    test_env = create_locked_tail_chase(240)
    test_env.set_unit(RED, position=0, lock_index=rules.NO_UNIT)
    test_env.set_unit(BLUE, position=240, heading=heading)

    test_env.step(GUN)

    assert test_env.get_damage(BLUE) == pytest.approx(expected_damage, abs=0.01)
    assert test_env.get_field("round_count", RED) == STANDARD.rounds - 1


@pytest.mark.parametrize(("target", "expected_hit"), [("keep", False), ("nearest aircraft", True)])
def test_gun_leads_crossing_target_only_with_lock(target, expected_hit):
    test_env = AirTestEnv()
    test_env.set_stationary_unit(RED, position=0, heading=0)
    test_env.set_unit(BLUE, position=300 - 40j, heading=90)
    test_env.step()
    test_env.step(create_action(target=target))

    test_env.step(GUN)

    assert test_env.get_field("round_count", RED) == STANDARD.rounds - 1
    assert (test_env.get_damage(BLUE) > 0) == expected_hit


def test_burst_hits_only_nearest_enemy():
    test_env = create_tail_chase(300, blue="2x standard")
    test_env.set_unit(BLUE, 1, position=-850, heading=0)
    test_env.acquire_lock()

    test_env.step(GUN)

    assert test_env.get_damage(BLUE, slot=1) > 0
    assert test_env.get_damage(BLUE, slot=0) == 0


@pytest.mark.parametrize(
    ("type_name", "expected_hit"), [("attacker_rear", True), ("attacker", False)]
)
def test_only_tail_gun_fires_backward(type_name, expected_hit):
    test_env = AirTestEnv(red=type_name)
    test_env.set_unit(RED, position=0, heading=0)
    test_env.set_unit(BLUE, position=-200, heading=0)
    test_env.acquire_lock()

    test_env.step(create_action(fire="gun", look="behind"))

    assert (test_env.get_damage(BLUE) > 0) == expected_hit


def test_simultaneous_kills_are_a_draw():
    test_env = AirTestEnv()
    test_env.set_unit(RED, position=0, heading=0, health=0.1)
    test_env.set_unit(BLUE, position=300, heading=180, health=0.1)
    test_env.step()

    step = test_env.step(GUN, GUN)

    assert step.terminated[0]
    assert step.winner[0] == rules.NO_WINNER
    assert step.reward[0, 0] == pytest.approx(step.reward[0, 1], abs=1e-6)


@pytest.fixture
def bomb_release(tmp_path):
    """Red has just released a bomb on slot 1. Slot 2 is 90 m from there, and slot 3 is 400 m."""
    test_env = create_base_attack(tmp_path, "building", "building", "building")
    for slot, position in enumerate((0, 90j, 400j), start=1):
        test_env.set_unit(BLUE, slot, position=position)
    test_env.set_stationary_unit(RED, position=-50, heading=0)
    test_env.acquire_lock("nearest ground target")
    test_env.step(RELEASE)
    return test_env


def test_release_over_ground_target_drops_bomb(bomb_release):
    assert bomb_release.get_field("bomb_count", RED) == STANDARD.bombs - 1
    assert bomb_release.get_field("missile_count", RED) == STANDARD.missiles


def test_bomb_deals_no_damage_while_falling(bomb_release):
    assert bomb_release.get_damage(BLUE, slot=1) == 0


def test_bomb_damage_decreases_linearly_with_distance(bomb_release):
    bomb_release.step(step_count=rules.BOMB_FALL_DURATION)

    damages = [bomb_release.get_damage(BLUE, slot) for slot in (1, 2, 3)]
    assert damages == [rules.BOMB_DAMAGE, rules.BOMB_DAMAGE / 2, 0]


def test_release_far_from_ground_target_launches_missile(tmp_path):
    test_env = create_base_attack(tmp_path, "building")
    test_env.set_unit(BLUE, 1, position=0)
    test_env.set_stationary_unit(RED, position=-400, heading=0)
    test_env.acquire_lock("nearest ground target")

    test_env.step(RELEASE)
    test_env.step(step_count=15)

    assert test_env.get_field("bomb_count", RED) == STANDARD.bombs
    assert test_env.get_damage(BLUE, slot=1) == STANDARD.missile_damage


def test_credited_damage_is_limited_to_remaining_health():
    test_env = create_tail_chase(200, red="2x standard")
    test_env.set_unit(RED, 1, position=-1050, heading=0)
    test_env.acquire_lock()
    test_env.set_unit(BLUE, health=1)

    test_env.step(GUN, GUN)

    totals = test_env.env.totals([0])
    assert totals["hits"][0, RED] == 2
    assert totals["damage_dealt"][0, RED] == 1
    assert totals["damage_taken"][0, BLUE] == 1


def test_kill_is_credited_to_aircraft_before_ground_unit(tmp_path):
    test_env = create_base_attack(tmp_path, "gun_site")
    test_env.set_unit(BLUE, 1, position=100j)
    test_env.set_stationary_unit(RED, position=0, heading=0)
    test_env.set_stationary_unit(BLUE, position=-200, heading=0)
    test_env.step(step_count=3)
    assert test_env.get_damage(RED) > 0  # the gun site is already hitting
    test_env.set_unit(RED, health=0.5)

    test_env.step(create_action(), GUN)

    assert test_env.env.totals([0])["kills"][0, BLUE] == 1
