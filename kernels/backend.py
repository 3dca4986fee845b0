"""The interface between a game's rules and the hardware that runs them.

A game declares its buffers and a function for one block of envs. A backend allocates the buffers
and owns the loop over the blocks.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

from .records import Array


class Block(NamedTuple):
    """The first argument of a `BlockKernel`."""

    index: int  # pyright: ignore[reportIncompatibleMethodOverride]
    scratch_index: int  # the row of a scratch array that no concurrent block uses


class OutputStream(NamedTuple):
    """A `StreamingKernel`'s large output, with the buffers that the backend needs to write it."""

    output: Array  # float32 [env, agent, feature]
    staging: Array  # float32 [thread, lane, agent, feature]; no rows if `output` fits the cache
    cycle_counts: Array  # int64 [thread, phase]; no rows unless profiling


class BlockKernel:
    """Decorates `function(block, *arguments) -> None`, which processes one block of envs."""

    def __init__(self, function: Callable[..., None]) -> None:
        self.function = function


class StreamingKernel(BlockKernel):
    """A `function(block, output_rows, prefetch, *arguments)` that is limited by memory traffic.

    It is launched with an `OutputStream` before `arguments`, and writes its block's part of that
    into `output_rows`. On every path, it must call `end_phase` once for each part of `prefetch`.
    `list_prefetch_ranges(block_index, *arguments)` returns the byte ranges to load meanwhile.
    """

    def __init__(
        self, function: Callable[..., None], list_prefetch_ranges: Callable[..., Any]
    ) -> None:
        super().__init__(function)
        self.list_prefetch_ranges = list_prefetch_ranges


def streaming_kernel(
    list_prefetch_ranges: Callable[..., Any],
) -> Callable[[Callable[..., None]], StreamingKernel]:
    """Return the decorator that declares a `StreamingKernel`."""
    return lambda function: StreamingKernel(function, list_prefetch_ranges)


class Backend(Protocol):
    vector_width: int  # lanes in a value; a block in memory holds `LANES` on every backend
    scratch_count: int  # rows that a scratch array needs, for `Block.scratch_index`

    def allocate_array(self, shape: tuple[int, ...], dtype: Any) -> Array:
        """Return contiguous zeros that kernels may write."""
        ...

    def allocate_output(self, shape: tuple[int, ...], dtype: Any) -> Array:
        """Return zeros `[env, ...]` that kernels access only by rows, in any memory layout."""
        ...

    def upload_array(self, array: Array) -> None:
        """Make the host's changes to the whole of `array` visible to kernels."""
        ...

    def create_output_stream(self, output: Array) -> OutputStream: ...

    def launch_kernel(self, kernel: BlockKernel, block_count: int, *arguments: Any) -> None:
        """Call `kernel` for each of `block_count` blocks, in any order."""
        ...
