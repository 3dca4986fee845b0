"""Locks, and the expiry of contacts."""

import pytest
from support.air_test_env import (
    BLUE,
    FEATURE_INDEX,
    RED,
    AirTestEnv,
    create_action,
    create_locked_tail_chase,
)

from furball.kernels.air import rules

CONTACT_FEATURES = [index for name, index in FEATURE_INDEX.items() if name.startswith("contacts.")]


def test_locked_enemy_is_tracked_outside_beam():
    test_env = create_locked_tail_chase(600)

    test_env.step(create_action(look="behind"), step_count=20)

    assert test_env.get_feature("lock.status") == 1
    assert test_env.get_feature("contacts.0.fresh") == 1


@pytest.fixture
def occluded_chase():
    test_env = create_locked_tail_chase(600)
    test_env.block_lines_of_sight()
    return test_env


def test_lock_is_extrapolated_during_grace_period(occluded_chase):
    occluded_chase.step(step_count=rules.LOCK_GRACE_PERIOD - 1)

    assert occluded_chase.get_feature("lock.status") == 1
    assert occluded_chase.get_feature("lock.ahead") == pytest.approx(600 / 1600, abs=1e-3)


def test_lock_expires_before_contact(occluded_chase):
    occluded_chase.step(step_count=rules.LOCK_GRACE_PERIOD)

    assert occluded_chase.get_feature("lock.status") == 0
    assert occluded_chase.get_feature("contacts.0.fresh") > 0


def test_contact_expires_after_track_lifetime(occluded_chase):
    step = occluded_chase.step(step_count=rules.TRACK_LIFETIME)

    assert not step.obs[0, 0, CONTACT_FEATURES].any()


def test_next_contact_cycles_by_distance():
    test_env = AirTestEnv(blue="3x standard")
    test_env.set_stationary_unit(RED, position=0, heading=0)
    for slot, distance in enumerate((500, 300, 400)):
        test_env.set_stationary_unit(BLUE, slot, position=distance)
    test_env.step()
    lock_indices = []

    for _ in range(4):
        test_env.step(create_action(target="next contact"))
        lock_indices.append(test_env.get_field("lock_index", RED))

    assert lock_indices == [1, 2, 0, 1]  # at 300, 400, 500 and again 300 m


def test_unlock_releases_lock():
    test_env = create_locked_tail_chase(600)

    test_env.step(create_action(target="unlock"))

    assert test_env.get_feature("lock.status") == 0


def test_lock_persists_when_contact_list_overflows():
    test_env = AirTestEnv(blue="10x standard")
    test_env.set_stationary_unit(RED, position=0, heading=0)
    for slot in range(10):
        test_env.set_stationary_unit(BLUE, slot, position=600 + slot)
    test_env.acquire_lock()
    for slot in range(1, 10):
        test_env.set_stationary_unit(BLUE, slot, position=100 + slot)

    test_env.step(step_count=3)

    assert test_env.get_feature("lock.ahead") == pytest.approx(600 / 1600)
