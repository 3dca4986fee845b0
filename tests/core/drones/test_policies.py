"""The skill of the drones' pretrained, scripted and random policies."""

import pytest

from furball.core import evaluate


@pytest.mark.parametrize(("is_continuous", "max_crash_fraction"), [(False, 0.05), (True, 0.07)])
@pytest.mark.parametrize("drone_count", [5, 20, 32])
def test_champion_controls_any_swarm_size(drone_count, is_continuous, max_crash_fraction):
    result = evaluate("drones", "champion", games=100, drones=drone_count, continuous=is_continuous)

    assert result["goals_reached"] > 0.9
    assert result["crashed"] < max_crash_fraction


def test_seeker_reaches_most_goals():
    assert evaluate("drones", "seeker", games=50)["goals_reached"] > 0.7


def test_random_policy_fails_the_task():
    result = evaluate("drones", "random", games=50)

    assert result["goals_reached"] < 0.05
    assert result["crashed"] > 0.05
