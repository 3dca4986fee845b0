"""SMAX's heuristic policy. It reads only a unit's observation and its hidden state."""

import math
from typing import Annotated

from ..backend import Block, BlockKernel
from ..blocks import get_env_slice
from ..feature_rows import load_feature, store_features
from ..jit import jit_inline
from ..lanes import (
    any_lane,
    create_scratch_allocator,
    load_rows,
    sqrt,
    store_column,
    to_floats,
    to_ints,
    view_table,
    where,
)
from ..records import LANES, Array, Bools, Cell, Floats, Ints, Table
from .state import (
    ATTACK,
    EAST,
    FIELD_SIZE,
    FRIEND_COUNT,
    GOAL_X,
    GOAL_Y,
    NORTH,
    OTHER_FEATURE_COUNT,
    OWN_FEATURE_COUNT,
    SOUTH,
    TARGET,
    WEST,
    OtherUnitFeatures,
    OwnFeatures,
    UnitSpec,
)

CURRENT_TARGET_COST = -1.0  # below every distance, so the current target is preferred


# `load_rows` reads `LANES` features or more, so these records include adjacent features.


class _SlotWindow:
    unit: OtherUnitFeatures
    following: Annotated[Table[Cell], LANES - OTHER_FEATURE_COUNT]


class _OwnWindow:
    preceding: Annotated[Table[Cell], LANES - OWN_FEATURE_COUNT]
    unit: OwnFeatures


_allocate_slot_window = create_scratch_allocator(_SlotWindow)
_allocate_own_window = create_scratch_allocator(_OwnWindow)


@jit_inline
def _count_slots(obs_rows: Array) -> int:
    return (obs_rows.shape[1] - OWN_FEATURE_COUNT) // OTHER_FEATURE_COUNT


@jit_inline
def _load_slot(obs_rows: Array, slot_index: int) -> tuple[Bools, Floats, Floats]:
    """Return whether the unit in slot `slot_index` is visible, and its relative position."""
    window = _allocate_slot_window()
    load_rows(window, obs_rows[:, slot_index * OTHER_FEATURE_COUNT :])
    return window.unit.health > 0, window.unit.x, window.unit.y


@jit_inline
def _decode_type_index(own: OwnFeatures) -> Ints:
    """Return the index of the one-hot unit type, or 0 for a dead unit."""
    decoded_index = to_ints(0)
    for type_index, cell in enumerate(own.type_one_hot):
        decoded_index = where(cell.value > 0, type_index, decoded_index)
    return decoded_index


@jit_inline
def _infer_friend_count(obs_rows: Array, min_team_size: int) -> Floats:
    """At its spawn position a unit sees only friends, and friends fill the first slots."""
    slot_count = _count_slots(obs_rows)
    friend_count = to_floats(min_team_size - 1)
    for slot_index in range(min_team_size - 1, slot_count):
        is_visible, _, _ = _load_slot(obs_rows, slot_index)
        friend_count = where(is_visible, slot_count - min_team_size, friend_count)
    return friend_count


@jit_inline
def _select_target(
    obs_rows: Array, slot_indices: range, friend_count: Floats, spec: UnitSpec, target: Floats
) -> tuple[Floats, Ints]:
    """Return the new value of the hidden state's `target`, and the number of visible enemies."""
    sight_range = spec.sight_range
    attack_range = spec.attack_range
    new_target = to_floats(0)
    min_cost = to_floats(math.inf)
    visible_count = to_ints(0)
    for slot_index in slot_indices:
        is_visible, x, y = _load_slot(obs_rows, slot_index)
        candidate = slot_index + 1 - friend_count
        is_visible &= candidate > 0
        visible_count += is_visible
        distance = sqrt(x * x + y * y) * sight_range
        cost = where(candidate == target, CURRENT_TARGET_COST, distance)
        is_better = is_visible & (distance < attack_range) & (cost < min_cost)
        new_target = where(is_better, candidate, new_target)
        min_cost = where(is_better, cost, min_cost)
    return new_target, visible_count


@jit_inline
def _select_move(x: Floats, y: Floats) -> Ints:
    """Return the move closest to the direction (`x`, `y`). Ties resolve clockwise from north."""
    return where(y >= abs(x), NORTH, where(x >= abs(y), EAST, where(-y >= abs(x), SOUTH, WEST)))


@jit_inline
def _approach_enemy(
    obs_rows: Array, slot_indices: range, friend_count: Floats, enemy_rank: Ints
) -> Ints:
    """Return the move toward the visible enemy that `enemy_rank` visible enemies precede."""
    enemy_x = to_floats(0)
    enemy_y = to_floats(0)
    for slot_index in slot_indices:
        is_visible, x, y = _load_slot(obs_rows, slot_index)
        is_visible &= slot_index >= friend_count
        is_selected = is_visible & (enemy_rank == 0)
        enemy_x = where(is_selected, x, enemy_x)
        enemy_y = where(is_selected, y, enemy_y)
        enemy_rank -= is_visible
    return _select_move(enemy_x, enemy_y)


@BlockKernel
def compute_heuristic_actions(
    block: Block,
    type_specs: Array,
    min_team_size: int,
    obs: Array,
    hidden_state: Array,
    noise: Array,
    actions: Array,
) -> None:
    """Fill `actions[row, 0]` and update `hidden_state`. `type_specs` is a UnitSpec per type.

    A unit takes the first action that applies:

    1. Attack the current target, if it is in range.
    2. Attack the nearest enemy in range.
    3. Move toward a visible enemy, which `noise[row, 0]` selects.
    4. Move toward the goal, which is opposite the spawn position.
    """
    row_slice = get_env_slice(block.index)
    obs_rows = obs[row_slice]
    hidden_rows = hidden_state[row_slice]
    window = _allocate_own_window()
    load_rows(window, obs_rows[:, -LANES:])
    own = window.unit

    goal_x = load_feature(hidden_rows, GOAL_X)
    goal_y = load_feature(hidden_rows, GOAL_Y)
    friend_count = load_feature(hidden_rows, FRIEND_COUNT)
    is_first = goal_x == 0
    if any_lane(is_first):
        goal_x = where(is_first, (1 - own.x) * FIELD_SIZE, goal_x)
        goal_y = where(is_first, (1 - own.y) * FIELD_SIZE, goal_y)
        friend_count = where(is_first, _infer_friend_count(obs_rows, min_team_size), friend_count)

    slot_indices = range(min_team_size - 1, _count_slots(obs_rows))  # those that may be enemies
    spec = view_table(type_specs)[_decode_type_index(own)]
    target = load_feature(hidden_rows, TARGET)
    target, visible_count = _select_target(obs_rows, slot_indices, friend_count, spec, target)
    store_features((goal_x, goal_y, target, friend_count), hidden_rows)

    move = _select_move(goal_x - own.x * FIELD_SIZE, goal_y - own.y * FIELD_SIZE)
    is_approaching = (target == 0) & (visible_count > 0)
    if any_lane(is_approaching):
        sample = load_feature(noise[row_slice], 0)
        enemy_rank = min(to_ints(sample * visible_count), visible_count - 1)
        approach_move = _approach_enemy(obs_rows, slot_indices, friend_count, enemy_rank)
        move = where(is_approaching, approach_move, move)
    store_column(where(target > 0, ATTACK - 1 + to_ints(target), move), actions[row_slice, 0])
