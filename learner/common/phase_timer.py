"""Times the phases of a training iteration, for the profiler."""

from collections.abc import Callable
from time import perf_counter
from typing import NamedTuple


class PhaseRecord(NamedTuple):
    """One run of a phase. `start` and `end` are `perf_counter` readings, in seconds."""

    name: str
    start: float
    end: float


class PhaseTimer:
    """Divides time into consecutive phases. It keeps `records` only after `start` is called.

    `last_phase_end` is always updated, because it is also a Ray worker's heartbeat.
    """

    def __init__(self) -> None:
        self.records: list[PhaseRecord] = []
        self.last_phase_end = 0.0
        self._synchronize: Callable[[], None] | None = None

    def start(self, synchronize: Callable[[], None]) -> None:
        """Start recording. `synchronize` blocks until the device has finished its queued work."""
        self._synchronize = synchronize
        self.last_phase_end = perf_counter()

    def end_phase(self, name: str) -> None:
        """Attribute the time since the previous call to the phase `name`."""
        if self._synchronize is None:
            self.last_phase_end = perf_counter()
            return
        self._synchronize()
        record = PhaseRecord(name, start=self.last_phase_end, end=perf_counter())
        self.records.append(record)
        self.last_phase_end = record.end
