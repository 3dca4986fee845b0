"""The playback time of a replay or a live session.

Speed, pausing and seeking change only when frames are requested, never what an episode contains.
"""

import math

from ...core.storage.replay import Replay
from ..graphics.scene import END_HOLD_SECONDS
from .simulation_worker import SimulationWorker

MIN_SPEED = 0.125
MAX_SPEED = 16.0


class PlaybackClock:
    """Times are in env steps from the start of `replay`, which is None until a worker is ready."""

    def __init__(self, source: SimulationWorker | Replay, speed: float = 1.0) -> None:
        self.worker = source if isinstance(source, SimulationWorker) else None
        self.replay = source if isinstance(source, Replay) else None
        self.time = 0.0
        self.speed = speed
        self.is_paused = False
        self.is_end_hold_enabled = True  # whether an episode's last frame stays on screen
        self._target_time: float | None = None  # of a forward skip that is still being simulated

    @property
    def last_frame_index(self) -> int:
        return len(self.replay) - 1 if self.replay else 0

    def multiply_speed(self, factor: float) -> None:
        self.speed = min(max(self.speed * factor, MIN_SPEED), MAX_SPEED)

    def toggle_pause(self) -> None:
        """Pause or resume. Resuming at the end of a saved replay rewinds it."""
        self.is_paused = not self.is_paused
        if self.worker is None and self.time >= self.last_frame_index and not self.is_paused:
            self.time = 0

    def seek_time(self, time: float) -> None:
        self.time = min(max(time, 0), self.last_frame_index)
        self._target_time = None

    def seek_last_frame(self) -> None:
        self.seek_time(self.last_frame_index)

    def skip_steps(self, step_count: int) -> None:
        """Move by `step_count` to a whole frame. A live session is stepped as far as needed."""
        if step_count > 0:
            self._target_time = math.floor(self._target_time or self.time) + step_count
        else:
            self.seek_time(math.ceil(min(self.time, self.last_frame_index)) + step_count)

    def step_frame(self, direction: int) -> None:
        """Pause, and move one frame forward (`direction` is 1) or backward (-1)."""
        self.is_paused = True
        self.skip_steps(direction)

    def update(self, elapsed_seconds: float) -> None:
        if self.worker and not self._sync_replay(self.worker):
            return
        assert self.replay is not None
        step_seconds = float(self.replay.get_column("decision")[0])
        if self._target_time is not None:
            # A skip stops at the episode's end. A skip from there starts the next episode.
            is_at_end = self.replay.is_over and self.time >= self.last_frame_index
            if self._advance_time(self._target_time, hold_steps=0 if is_at_end else math.inf):
                self.seek_time(self.time)
        elif not self.is_paused:
            hold_steps = 0.0
            if self.is_end_hold_enabled:
                hold_steps = END_HOLD_SECONDS / step_seconds * max(self.speed, 1)
            self._advance_time(self.time + elapsed_seconds * self.speed / step_seconds, hold_steps)

    def _sync_replay(self, worker: SimulationWorker) -> bool:
        """Switch to the replay of the worker's selected env. Return False if it is not ready."""
        if not worker.poll_replays():
            return False
        if self.replay is not worker.replays[worker.env_index]:
            self.replay = worker.replays[worker.env_index]
            self.seek_last_frame()
        return True

    def _advance_time(self, time: float, hold_steps: float) -> bool:
        """Move to `time`. Return False if the worker has not yet simulated that far.

        At `hold_steps` after the last frame, the next episode starts or a saved replay pauses.
        """
        assert self.replay is not None
        while time > self.last_frame_index and self.worker and not self.replay.is_over:
            if not self.worker.poll_frame():
                self.time = self.last_frame_index
                return False
        end_time = self.last_frame_index + hold_steps
        self.time = min(time, end_time)
        if time > end_time:
            if self.worker:
                self.worker.start_next_episode(self.worker.env_index)
                self._sync_replay(self.worker)
            else:
                self.is_paused = True
        return True
