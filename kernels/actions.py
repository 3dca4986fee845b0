"""Validates discrete actions, and packs each agent's heads into one word for a game's kernels."""

from .backend import Block, BlockKernel
from .blocks import get_env_slice
from .jit import jit_inline
from .lanes import (
    any_lane,
    gather_values,
    get_byte_range,
    get_lane_indices,
    prefetch_range,
    store_column,
    to_ints,
    where,
)
from .records import Array, Ints

BITS_PER_HEAD = 4
PREFETCH_DISTANCE = 4  # blocks


@jit_inline
def unpack_action(packed: Ints, head_index: int) -> Ints:
    return (packed >> (BITS_PER_HEAD * head_index)) & (2**BITS_PER_HEAD - 1)


@BlockKernel
def pack_actions(
    block: Block, actions: Array, heads: tuple[int, ...], packed: Array, invalid_flag: Array
) -> None:
    """Fill `packed[block, agent, lane]`. An out-of-range choice becomes 0 and sets `invalid_flag`.

    `actions` is int32 `[env, agent, head]`, or int64 viewed as pairs of int32.
    """
    agent_count, row_size = actions.shape[1:]
    words_per_choice = row_size // len(heads)
    rows = actions[get_env_slice(block.index)]
    address, size = get_byte_range(actions[get_env_slice(block.index + PREFETCH_DISTANCE)])
    prefetch_range(address, size, 0, 1)
    has_invalid_choice = False
    for agent_index in range(agent_count):
        row_offset = (get_lane_indices() * agent_count + agent_index) * row_size
        word = to_ints(0)
        for head_index in range(len(heads)):
            offset = row_offset + head_index * words_per_choice
            choice = gather_values(rows, offset)
            is_invalid = (choice < 0) | (choice >= heads[head_index])
            if words_per_choice > 1:
                is_invalid |= gather_values(rows, offset + 1) != 0
            has_invalid_choice |= is_invalid
            word |= where(is_invalid, 0, choice) << (BITS_PER_HEAD * head_index)
        store_column(word, packed[block.index, agent_index])
    if any_lane(has_invalid_choice):
        invalid_flag[0] = 1
