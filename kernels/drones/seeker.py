"""The scripted policy `seeker`, a potential field.

A goal attracts the drone. Pillars, the ground, the arena's boundary and its neighbors repel it.
"""

import math
from typing import Annotated

from ..backend import Block, BlockKernel
from ..blocks import get_env_slice
from ..jit import jit_inline
from ..lanes import create_scratch_allocator, load_rows, store_column, to_floats, to_ints, where
from ..records import Array, Cell, Floats, Ints, Table
from .state import (
    HORIZONTAL_RAY_COUNT,
    MAX_SPEED,
    OBSERVED_GOAL_COUNT,
    OBSERVED_NEIGHBOR_COUNT,
    RAY_COUNT,
    RAY_X,
    RAY_Y,
    SPEED_FRACTIONS,
)

GOAL_GAIN = 0.8
CONTESTED_GOAL_PENALTY = 0.8
NEIGHBOR_GAIN = 5
NEIGHBOR_VELOCITY_GAIN = 0.5
PILLAR_GAIN = 0.7
GROUND_GAIN = 2
BOUNDARY_GAIN = 4
DAMPING_GAIN = 0.4
# On each axis, in normalized coordinates: where the boundary starts to repel, and over what length.
BOUNDARY_THRESHOLDS = (0.93, 0.85, 0.65)
BOUNDARY_SCALES = (0.15, 0.3, 0.7)
AXIS_COUNT = 3

Vector = Annotated[Table[Cell], AXIS_COUNT]


class _Neighbor:
    position: Vector
    velocity: Vector
    proximity: Floats


class _Goal:
    position: Vector
    proximity: Floats
    contention: Floats


class _Observation:
    position: Vector
    velocity: Vector
    is_covering: Floats
    ranges: Annotated[Table[Cell], RAY_COUNT]  # 1 at contact, and 0 at the sensor's maximum range
    neighbors: Annotated[Table[_Neighbor], OBSERVED_NEIGHBOR_COUNT]
    goals: Annotated[Table[_Goal], OBSERVED_GOAL_COUNT]


_allocate_observation = create_scratch_allocator(_Observation, is_zeroed=False)


@jit_inline
def _square(value: Floats) -> Floats:
    return value * value


@jit_inline
def _compute_attraction(obs: _Observation, axis: int) -> Floats:
    """Return the force toward a goal that is near and to which no other drone is nearer."""
    max_score = to_floats(-math.inf)
    offset = to_floats(0)
    for goal in obs.goals:
        score = goal.proximity * (1 - CONTESTED_GOAL_PENALTY * goal.contention)
        offset = where(score > max_score, goal.position[axis].value, offset)
        max_score = max(max_score, score)
    return GOAL_GAIN * offset


@jit_inline
def _compute_terrain_gradient(obs: _Observation) -> tuple[Floats, Floats, Floats]:
    """Return the direction toward pillars and the ground. High powers limit their range."""
    pillar_x = to_floats(0)
    pillar_y = to_floats(0)
    for ray_index in range(HORIZONTAL_RAY_COUNT):
        proximity = obs.ranges[ray_index].value
        weight = _square(_square(proximity)) * proximity
        pillar_x += weight * RAY_X[ray_index]
        pillar_y += weight * RAY_Y[ray_index]
    # A pillar to the east also deflects the drone sideways, so that it flies around.
    deflection = where(pillar_y < 0, -1.0, 1.0) * max(pillar_x, 0)
    ground_weight = _square(_square(_square(obs.ranges[HORIZONTAL_RAY_COUNT].value)))
    return PILLAR_GAIN * pillar_x, PILLAR_GAIN * pillar_y + deflection, -GROUND_GAIN * ground_weight


@jit_inline
def _compute_neighbor_gradient(obs: _Observation, axis: int) -> Floats:
    gradient = to_floats(0)
    for neighbor in obs.neighbors:
        squared_proximity = _square(neighbor.proximity)
        weight = _square(squared_proximity) * neighbor.proximity
        gradient += NEIGHBOR_GAIN * weight * neighbor.position[axis].value
        # Matching the neighbors' velocities makes the drone yield to them.
        gradient -= NEIGHBOR_VELOCITY_GAIN * squared_proximity * neighbor.velocity[axis].value
    return gradient


@jit_inline
def _compute_speed_fraction(obs: _Observation, axis: int, terrain_gradient: Floats) -> Floats:
    position = obs.position[axis].value
    overshoot = max(abs(position) - BOUNDARY_THRESHOLDS[axis], 0)
    boundary_gradient = BOUNDARY_GAIN * position * overshoot / BOUNDARY_SCALES[axis]
    gradient = _compute_neighbor_gradient(obs, axis) + terrain_gradient + boundary_gradient
    force = _compute_attraction(obs, axis) - gradient - DAMPING_GAIN * obs.velocity[axis].value
    return min(max(force, -1), 1)


@jit_inline
def _compute_speed_fractions(obs_rows: Array) -> tuple[Floats, Floats, Floats]:
    """Return the target velocity on each axis, as a fraction of MAX_SPEED."""
    obs = _allocate_observation()
    load_rows(obs, obs_rows)
    gradient_x, gradient_y, gradient_z = _compute_terrain_gradient(obs)
    return (
        _compute_speed_fraction(obs, 0, gradient_x),
        _compute_speed_fraction(obs, 1, gradient_y),
        _compute_speed_fraction(obs, 2, gradient_z),
    )


@jit_inline
def _select_nearest_choice(speed_fraction: Floats) -> Ints:
    nearest_choice = to_ints(0)
    min_error = to_floats(math.inf)
    for choice in range(len(SPEED_FRACTIONS)):
        error = abs(speed_fraction - SPEED_FRACTIONS[choice])
        nearest_choice = where(error < min_error, choice, nearest_choice)
        min_error = min(min_error, error)
    return nearest_choice


@BlockKernel
def compute_discrete_actions(block: Block, obs: Array, actions: Array) -> None:
    row_slice = get_env_slice(block.index)
    for axis, speed_fraction in enumerate(_compute_speed_fractions(obs[row_slice])):
        store_column(_select_nearest_choice(speed_fraction), actions[row_slice, axis])


@BlockKernel
def compute_continuous_actions(block: Block, obs: Array, actions: Array) -> None:
    row_slice = get_env_slice(block.index)
    for axis, speed_fraction in enumerate(_compute_speed_fractions(obs[row_slice])):
        store_column(MAX_SPEED * speed_fraction, actions[row_slice, axis])
