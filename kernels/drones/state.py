"""The constants and records of the drones game. This module does not import numba."""

from typing import NamedTuple

import numpy as np

from ..records import Array, Bools, Floats, Ints

STEP_DURATION = 0.2
TICKS_PER_STEP = 4

# The flight model, on each axis.
MAX_SPEED = 4.0
MAX_ACCELERATION = 8.0
VELOCITY_TIME_CONSTANT = 0.4
SPEED_FRACTIONS = (0.0, 0.4, 1.0, -0.4, -1.0)  # of MAX_SPEED, for each discrete action

DRONE_RADIUS = 0.35
GOAL_RADIUS = 1.0  # a drone within this distance covers the goal

# The arena.
HALF_LENGTH = 22.0
HALF_WIDTH = 14.0
CEILING = 8.0
MAX_PILLAR_X = 8.0  # pillars have |x| below this; spawn points and goals lie beyond it

# The range sensors: horizontal rays counterclockwise from east, followed by one downward ray.
HORIZONTAL_RAY_COUNT = 16
RAY_COUNT = HORIZONTAL_RAY_COUNT + 1
SENSOR_RANGE = 6.0
_RAY_ANGLES = 2 * np.pi * np.arange(HORIZONTAL_RAY_COUNT) / HORIZONTAL_RAY_COUNT
RAY_X = np.cos(_RAY_ANGLES)
RAY_Y = np.sin(_RAY_ANGLES)

OBSERVED_NEIGHBOR_COUNT = 4
OBSERVED_GOAL_COUNT = 3
NEIGHBOR_RANGE = 8.0

UNCOVERED_REWARD = -0.03  # for each step in which a drone covers no goal
CRASH_REWARD = -3.0


class Entity:
    """A drone, a goal or a pillar. A block stores N drones, then N goals, then the pillars."""

    x: Floats
    y: Floats
    z: Floats  # for a pillar, its height
    vx: Floats
    vy: Floats
    vz: Floats
    target_vx: Floats  # a drone's commanded velocity
    target_vy: Floats
    target_vz: Floats
    radius: Floats  # of a pillar
    distance: Floats  # from a drone to its nearest free goal, or from a goal to its nearest drone
    previous_distance: Floats
    covering_drone_index: Ints  # of a goal; -1 if no drone covers it
    is_covering: Bools
    has_crashed: Bools  # in the last step
    crash_count: Floats  # in this episode
    shaping_return: Floats  # the sum of the progress rewards in this episode


class Rules(NamedTuple):
    drone_count: int
    is_continuous: bool
    time_limit: int
    # float32 [1]: the reward per meter of progress toward a goal. A CUDA graph would fix a scalar.
    progress_coef: Array
    # float32 [drone, ray]: the readings of an external simulator. No rows with the embedded one.
    external_ranges: Array
