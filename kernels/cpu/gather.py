"""Copies selected agents' observations and masks out of a batch, on the threads that wrote them."""

import numpy as np

from ..jit import jit_inline
from ..records import Array
from .threads import ParallelKernel, choose_thread_count, partition_range


@jit_inline
def _copy_row(target: Array, source: Array) -> None:
    for index in range(len(target)):
        target[index] = source[index]


@jit_inline
def _round_to_bfloat16(target: Array, float_bits: Array) -> None:
    """Store the upper 16 bits of each float32, rounded to nearest with ties to even."""
    for index in range(len(target)):
        target[index] = (float_bits[index] + 0x7FFF + ((float_bits[index] >> 16) & 1)) >> 16


@ParallelKernel
def _gather_rows(
    thread_index: int,
    thread_count: int,
    row_indices: Array,
    obs: Array,
    mask: Array,
    obs_output: Array,
    mask_output: Array,
) -> int:
    for output_index in partition_range(len(row_indices), thread_index, thread_count):
        row_index = row_indices[output_index]
        if obs_output.itemsize == obs.itemsize:
            _copy_row(obs_output[output_index], obs[row_index])
        else:
            _round_to_bfloat16(obs_output[output_index], obs[row_index])
        _copy_row(mask_output[output_index], mask[row_index])
    return 0


def gather_rows(
    row_indices: np.ndarray,
    obs: np.ndarray,
    mask: np.ndarray,
    obs_output: np.ndarray,
    mask_output: np.ndarray,
    thread_count: int,
) -> None:
    """Copy the rows `row_indices`, which ascend. `obs_output` is float32, or bfloat16 as int16."""
    obs = np.ascontiguousarray(obs, np.float32)
    mask = np.ascontiguousarray(mask, bool)
    row_count = len(row_indices)
    if (
        obs_output.shape != (row_count, obs.shape[1])
        or mask_output.shape != (row_count, mask.shape[1])
        or row_indices[-1] >= min(len(obs), len(mask))
    ):
        raise ValueError(
            f"cannot gather {row_count} rows, up to index {row_indices[-1]}, from obs {obs.shape} "
            f"and mask {mask.shape} into {obs_output.shape} and {mask_output.shape}"
        )
    _gather_rows(
        choose_thread_count(row_count, thread_count),
        row_indices,
        obs.view(np.uint32),
        mask,
        obs_output.view(f"u{obs_output.itemsize}"),
        mask_output,
    )
