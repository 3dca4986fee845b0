"""The constants and records of predator-prey. This module does not import numba."""

from typing import NamedTuple

from ..records import Bools, Floats

DOWN, LEFT, UP, RIGHT, STAY = range(5)
TIME_LIMIT = 100  # steps
VIEW_SIZE = 5  # the side length, in cells, of the square that a predator observes
VIEW_RADIUS = VIEW_SIZE // 2
FEATURE_COUNT = 2 + VIEW_SIZE * VIEW_SIZE + 1  # the position, the view and the time

STEP_REWARD = -0.01
FAILED_CAPTURE_REWARD = -0.5  # for each prey with exactly one adjacent predator
CAPTURE_REWARD = 5.0
PREY_MOVE_PROBABILITY = 0.175  # of each direction
PREY_MOVE_ATTEMPTS = 5


class GridEntity:
    """A predator or a prey. A block stores the predators first."""

    row: Floats
    column: Floats
    is_alive: Bools
    failed_capture_count: Floats  # of a prey: the steps with exactly one adjacent predator
    shaping_return: Floats  # of a predator: the sum of its shaping rewards in this episode


class Rules(NamedTuple):
    grid_size: int
    predator_count: int
    prey_move_probability: float  # of each direction
    shaping_coef: float
    shaping_gamma: float  # the discount factor of the potential
