"""Runs block kernels on the CPU. Each thread processes a contiguous range of blocks."""

from collections.abc import Callable
from functools import cache
from types import FunctionType
from typing import Any

import numpy as np

from ..backend import Block, BlockKernel, OutputStream, StreamingKernel
from ..blocks import get_env_slice
from ..jit import jit_inline
from ..lanes import get_byte_range, stream_copy
from ..records import LANES, Array, allocate_aligned
from .inspection import compile_uncached
from .prefetch import PrefetchState, start_cycle_count
from .threads import ParallelKernel, choose_thread_count, partition_range

MIN_STAGED_AGENTS = 16_384  # per thread; from this size, observations do not stay in the cache

# `_create_thread_loop` binds these names to one kernel's functions, in a copy of a loop below.
_process_block: Any = None
_list_prefetch_ranges: Any = None


class CpuBackend:
    vector_width = LANES

    def __init__(self, thread_count: int) -> None:
        self.thread_count = thread_count
        self.scratch_count = thread_count

    def allocate_array(self, shape: tuple[int, ...], dtype: Any) -> np.ndarray:
        return allocate_aligned(shape, dtype)

    def allocate_output(self, shape: tuple[int, ...], dtype: Any) -> np.ndarray:
        return allocate_aligned(shape, dtype)

    def upload_array(self, array: np.ndarray) -> None:
        """Do nothing, since kernels access the host's memory."""

    def create_output_stream(self, output: Array) -> OutputStream:
        env_count, agent_count = output.shape[:2]
        is_staged = env_count * agent_count >= MIN_STAGED_AGENTS * self.thread_count
        staging_shape = (self.thread_count if is_staged else 0, LANES, *output.shape[1:])
        return OutputStream(
            output=output,
            staging=allocate_aligned(staging_shape, output.dtype),
            cycle_counts=allocate_aligned((0, 1), np.int64),
        )

    def add_cycle_counts(
        self, stream: OutputStream, phase_count: int
    ) -> tuple[OutputStream, np.ndarray]:
        """Return a copy of `stream` that profiles its kernel, and its counts `[thread, phase]`."""
        # Rows are twice as wide as needed, so that no two threads share a cache line.
        cycle_counts = allocate_aligned((self.thread_count, 2 * phase_count), np.int64)
        return stream._replace(cycle_counts=cycle_counts), cycle_counts[:, :phase_count]

    def launch_kernel(self, kernel: BlockKernel, block_count: int, *arguments: Any) -> None:
        loop = _create_thread_loop(kernel)
        if self.thread_count == 1:  # one Python call less is 5% of a small batch's step
            loop.dispatcher(0, 1, block_count, arguments)
        else:
            loop(self.thread_count, block_count, arguments)

    def compile_uncached(self, kernel: BlockKernel, *arguments: Any) -> None:
        """Compile `kernel` and its callees in this process, so that they can be inspected."""
        compile_uncached(_create_thread_loop(kernel).function, 0, 1, 0, arguments)


def create_cpu_backend(env_count: int, agent_count: int, thread_count: int | None) -> CpuBackend:
    """Return a backend with `thread_count` threads, or with one for a batch too small to share."""
    if env_count <= LANES:
        return CpuBackend(1)
    return CpuBackend(choose_thread_count(env_count * agent_count, thread_count))


def _process_blocks(
    thread_index: int, thread_count: int, block_count: int, arguments: tuple[Any, ...]
) -> int:
    for block_index in partition_range(block_count, thread_index, thread_count):
        _process_block(Block(block_index, thread_index), *arguments)
    return 0


def _process_streaming_blocks(
    thread_index: int, thread_count: int, block_count: int, arguments: tuple[Any, ...]
) -> int:
    stream = arguments[0]
    cycle_counts = stream.cycle_counts[thread_index : thread_index + 1]
    no_rows = stream.output[:0]
    staged_rows = no_rows
    pending_output = no_rows
    start_cycle_count(cycle_counts)
    for block_index in partition_range(block_count, thread_index, thread_count):
        env_slice = get_env_slice(block_index)
        is_staged = len(stream.staging) > 0 and env_slice.stop <= len(stream.output)
        rows = stream.staging[thread_index] if is_staged else stream.output[env_slice]
        byte_ranges = (get_byte_range(rows), *_list_prefetch_ranges(block_index, *arguments[1:]))
        prefetch = PrefetchState(cycle_counts, byte_ranges, staged_rows, pending_output)
        _process_block(Block(block_index, thread_index), rows, prefetch, *arguments[1:])
        staged_rows = rows
        pending_output = stream.output[env_slice] if is_staged else no_rows
    stream_copy(pending_output, staged_rows, 0, 1)
    return 0


@cache
def _create_thread_loop(kernel: BlockKernel) -> ParallelKernel:
    """Return the loop for `kernel`. It binds globals, since numba cannot cache such a closure."""
    bindings: dict[str, Callable[..., Any]] = {"_process_block": jit_inline(kernel.function)}
    template = _process_blocks
    if isinstance(kernel, StreamingKernel):
        bindings["_list_prefetch_ranges"] = kernel.list_prefetch_ranges
        template = _process_streaming_blocks
    loop = FunctionType(template.__code__, globals() | bindings)
    # The module selects the cache directory, and the qualified name the file in it.
    loop.__module__ = kernel.function.__module__
    loop.__qualname__ = f"{loop.__module__.rpartition('.')[2]}.{kernel.function.__name__}_loop"
    return ParallelKernel(loop)
