"""Detection and the data link."""

import cmath
import math

import pytest
from support.air_test_env import (
    BLUE,
    FEATURE_INDEX,
    RED,
    AirTestEnv,
    create_action,
    create_base_attack,
    create_tail_chase,
)


# The probability is `2 - 2 * distance / range`. Against `standard`, the range is 1,500 m in the
# beam and 525 m outside it. The enemy's signature scales the range.
@pytest.mark.parametrize(
    ("enemy_type", "distance", "bearing", "look", "expected_probability"),
    [
        ("standard", 700, 0, "ahead", 1),
        ("standard", 1125, 0, "ahead", 0.5),
        ("standard", 1510, 0, "ahead", 0),
        ("standard", 1125, 90, "left", 0.5),
        ("standard", 1125, -135, "behind right", 0.5),
        ("standard", 600, 90, "ahead", 0),
        ("standard", 420, 180, "ahead", 0.4),
        ("bomber", 1125, 0, "ahead", 1),
        ("advanced_attacker", 1125, 0, "ahead", 0),
    ],
)
def test_detection_probability(enemy_type, distance, bearing, look, expected_probability):
    test_env = AirTestEnv(4096, blue=enemy_type)
    test_env.set_stationary_unit(RED, position=0, heading=0)
    test_env.set_stationary_unit(BLUE, position=cmath.rect(distance, math.radians(bearing)))

    step = test_env.step(create_action(look=look))

    is_detected = step.obs[:, 0, FEATURE_INDEX["contacts.0.fresh"]]
    assert is_detected.mean() == pytest.approx(expected_probability, abs=0.03)


@pytest.mark.parametrize(
    ("share", "expected_freshness"), [("nothing", 0), ("locked target", 1), ("contact 0", 1)]
)
def test_shared_contact_reaches_wingman(share, expected_freshness):
    test_env = create_tail_chase(500, red="2x standard")
    test_env.set_stationary_unit(RED, 1, position=1400j, heading=90)
    test_env.acquire_lock()

    test_env.step(create_action(share=share))

    assert test_env.get_feature("contacts.0.fresh", agent_index=1) == expected_freshness


def test_radar_station_shares_its_detections(tmp_path):
    test_env = create_base_attack(tmp_path, "radar")
    test_env.set_unit(BLUE, 1, position=-1000)
    test_env.set_stationary_unit(RED, position=-1300)

    test_env.step()

    assert test_env.get_feature("contacts.0.fresh", agent_index=1) == 1
