"""The drones' observations, against geometry computed with numpy."""

from typing import NamedTuple

import numpy as np
import pytest

from furball.core import load_policy, make
from furball.core.drones import GAME
from furball.core.drones.layout import FEATURES, GOALS, NEIGHBORS
from furball.kernels.drones.state import (
    GOAL_RADIUS,
    HORIZONTAL_RAY_COUNT,
    NEIGHBOR_RANGE,
    SENSOR_RANGE,
)

DRONE_COUNT = 12
RAY_MARCH_STEP = 0.01  # meters


class Scene(NamedTuple):
    obs: np.ndarray  # [drone, feature]
    drone_positions: np.ndarray  # [drone, axis]
    goal_positions: np.ndarray
    pillar_positions: np.ndarray  # z is the height
    pillar_radii: np.ndarray


@pytest.fixture(scope="module")
def scenes():
    """One env at every 15th step of a flight through the pillars to the goals."""
    env = make("drones", 3, drones=DRONE_COUNT, pillars=40)
    env_index = 2
    policy = load_policy("drones/seeker")
    step = env.reset()
    scenes = []
    for _ in range(5):
        for _ in range(15):
            step = env.step(policy.act(step.obs, step.mask))
        snapshot = env.snapshot(env_index)
        positions = np.column_stack([snapshot[axis] for axis in "xyz"])
        drones, goals, pillars = np.split(positions, [DRONE_COUNT, 2 * DRONE_COUNT])
        pillar_radii = snapshot["radius"][2 * DRONE_COUNT :]
        scenes.append(Scene(step.obs[env_index].copy(), drones, goals, pillars, pillar_radii))
    return scenes


def march_rays(scene, drone_position):
    """Return the distance along each horizontal ray to the first point inside a pillar."""
    x, y, z = drone_position
    directions = np.exp(2j * np.pi * np.arange(HORIZONTAL_RAY_COUNT) / HORIZONTAL_RAY_COUNT)
    distances = np.arange(0, SENSOR_RANGE, RAY_MARCH_STEP)
    points = x + 1j * y + directions[:, None] * distances  # [ray, point]
    pillar_x, pillar_y, pillar_heights = scene.pillar_positions.T
    center_distances = abs(points[..., None] - (pillar_x + 1j * pillar_y))
    is_inside = ((center_distances < scene.pillar_radii) & (z < pillar_heights)).any(axis=2)
    return np.where(is_inside.any(axis=1), distances[is_inside.argmax(axis=1)], SENSOR_RANGE)


def compute_distances(first_positions, second_positions):
    return np.linalg.norm(first_positions[:, None] - second_positions, axis=2)


def test_ranges_match_ray_marching(scenes):
    hit_count = 0
    for scene in scenes:
        expected = np.array([march_rays(scene, position) for position in scene.drone_positions])
        actual = SENSOR_RANGE * (
            1 - scene.obs[:, FEATURES.index("range.0") :][:, :HORIZONTAL_RAY_COUNT]
        )

        np.testing.assert_allclose(actual, expected, atol=1.1 * RAY_MARCH_STEP)
        hit_count += (expected < SENSOR_RANGE).sum()
    assert hit_count > 50


def test_neighbors_are_the_nearest_drones_in_range(scenes):
    for scene in scenes:
        all_distances = np.sort(compute_distances(scene.drone_positions, scene.drone_positions))
        distances = all_distances[:, 1 : 1 + NEIGHBORS.entity_count]  # the first is to itself
        expected = np.where(distances < NEIGHBOR_RANGE, 2 / (1 + distances), 0)

        actual = NEIGHBORS.get_view(scene.obs)[..., NEIGHBORS.presence_index]

        np.testing.assert_allclose(actual, expected, atol=1e-4)


def test_goals_are_the_nearest_that_no_other_drone_covers(scenes):
    covered_goal_count = 0
    for scene in scenes:
        distances = compute_distances(scene.drone_positions, scene.goal_positions)
        is_covered = distances.min(axis=0) < GOAL_RADIUS
        is_nearest_drone = np.arange(DRONE_COUNT)[:, None] == distances.argmin(axis=0)
        free_distances = np.where(~is_covered | is_nearest_drone, distances, np.inf)
        expected = 4 / (2 + np.sort(free_distances)[:, : GOALS.entity_count])

        actual = GOALS.get_view(scene.obs)[..., GOALS.presence_index]

        np.testing.assert_allclose(actual, expected, atol=1e-4)
        covered_goal_count += is_covered.sum()
    assert covered_goal_count > 0


def test_entity_groups_locate_their_features():
    layout = GAME.layouts[0]
    feature_names = np.array(layout.features)

    presence_names = {
        group.name: group.get_view(feature_names)[:, group.presence_index].tolist()
        for group in GAME.get_entity_groups(layout)
    }

    assert presence_names == {
        "neighbors": [f"neighbour.{index}.nearness" for index in range(4)],
        "goals": [f"goal.{index}.nearness" for index in range(3)],
    }
