"""The profiler's timer, for an env whose step phases are called from Python in sequence."""

import numpy as np

from .base import BatchedEnv


class PhaseTimingMixin(BatchedEnv):
    """`step` calls `_begin_phases` once, and then `_end_phase` after each of `phases`."""

    _cycle_counts: np.ndarray | None = None  # [1, phase]; None unless profiling
    _phase_start_cycle = 0

    def start_phase_timer(self) -> np.ndarray:
        from ...kernels.cpu.inspection import read_cycles  # numba is slow to import

        self._read_cycles = read_cycles
        self._cycle_counts = np.zeros((1, len(self.phases)), np.int64)
        return self._cycle_counts

    def _begin_phases(self) -> None:
        if self._cycle_counts is not None:
            self._phase_start_cycle = self._read_cycles()

    def _end_phase(self, phase_index: int) -> None:
        if self._cycle_counts is not None:
            current_cycle = self._read_cycles()
            self._cycle_counts[0, phase_index] += current_cycle - self._phase_start_cycle
            self._phase_start_cycle = current_cycle
