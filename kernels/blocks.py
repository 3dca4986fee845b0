"""Helpers that the games' kernels share, for reading and writing one block of envs."""

from typing import Any

from .jit import jit_inline
from .lanes import copy_record, gather_values, get_lane_indices, mask_writes, view_table
from .records import LANES, Array, Bools, Floats


@jit_inline
def get_env_slice(block_index: int) -> slice:
    return slice(block_index * LANES, (block_index + 1) * LANES)


@jit_inline
def load_action(actions: Array, block_index: int, agent_index: int, head_index: int) -> Floats:
    """Return the block's part of the 32-bit array `actions[env, agent_index, head_index]`."""
    env_indices = block_index * LANES + get_lane_indices()
    row_indices = env_indices * actions.shape[1] + agent_index
    return gather_values(actions, row_indices * actions.shape[2] + head_index)


@jit_inline
def compute_squared_distance(first: Any, second: Any) -> Floats:
    """Take two records that have the fields `x` and `y`."""
    delta_x = first.x - second.x
    delta_y = first.y - second.y
    return delta_x * delta_x + delta_y * delta_y


@jit_inline
def copy_records(target: Array, source: Array, condition: Bools) -> None:
    """Copy one block's lane records, in the lanes where `condition` holds."""
    for index, record in enumerate(view_table(source)):
        copy_record(mask_writes(view_table(target)[index], condition), record)
