"""What the CPU does between the phases of a step: cycle counting and memory traffic.

A batch that exceeds the cache would stall on memory. So the end of each phase prefetches a part
of the next block, and streams out a part of the previous block's observations.
"""

from typing import NamedTuple

from ..jit import jit_inline
from ..lanes import has_avx512, prefetch_range, read_cycle_counter, stream_copy
from ..records import VECTOR_WIDTH, Array

ByteRange = tuple[int, int]  # an address and a size

# With vectors narrower than AVX-512, prefetching slows a batch that fits in the last-level cache.
ALWAYS_PREFETCHES = has_avx512()


class PrefetchState(NamedTuple):
    cycle_counts: Array  # int64 [1, phase], then the last counter value; no rows unless profiling
    byte_ranges: tuple[ByteRange, ...]  # to prefetch
    staged_output: Array  # the previous block's observations
    pending_output: Array  # their destination; no rows if they are not staged


@jit_inline
def start_cycle_count(cycle_counts: Array) -> None:
    if len(cycle_counts):
        cycle_counts[0, -1] = read_cycle_counter()


@jit_inline
def record_cycles(prefetch: PrefetchState, phase_index: int) -> None:
    """Add the cycles since the previous call to phase `phase_index`, if profiling."""
    cycle_counts = prefetch.cycle_counts
    if VECTOR_WIDTH > 1 and len(cycle_counts):
        counter = read_cycle_counter()
        cycle_counts[0, phase_index] += counter - cycle_counts[0, -1]
        cycle_counts[0, -1] = counter


@jit_inline
def end_phase(prefetch: PrefetchState, phase_index: int, part_index: int, part_count: int) -> None:
    """Do part `part_index` of `part_count` of the block's memory traffic, and record the phase."""
    if VECTOR_WIDTH == 1:  # a GPU hides latency with other threads instead
        return
    stream_copy(prefetch.pending_output, prefetch.staged_output, part_index, part_count)
    if ALWAYS_PREFETCHES or len(prefetch.pending_output):
        for address, size in prefetch.byte_ranges:
            prefetch_range(address, size, part_index, part_count)
    record_cycles(prefetch, phase_index)
