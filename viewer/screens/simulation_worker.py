"""Steps a live session on a background thread, and records a replay of each visible env."""

from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait

import numpy as np

from ...core.envs.base import Snapshot
from ...core.live.session import LiveSession
from ...core.storage.replay import Replay

POLL_TIMEOUT = 0.006  # seconds that the UI thread waits for a result; a small batch needs less
NO_WINNER = -1  # the snapshot's `winner` after a draw

# By env index: the frame after a step and, if it ended the episode, the next episode's replay.
StepResults = dict[int, tuple[Snapshot, Replay | None]]

# This thread makes every kernel call, so the window never blocks on compilation or a large batch.
_executor = ThreadPoolExecutor(1, "furball-simulation")


class SimulationWorker:
    """Call its methods from the UI thread. Errors from the background are raised when polling.

    Attributes:
        env_index: The selected env.
        replays: The current episode of each visible env, by env index.
        win_counts: The selected env's finished episodes, by winning team or NO_WINNER.
        get_human_action: If set, it maps the latest frame to the first agent's action.
    """

    def __init__(self, create_session: Callable[[], LiveSession], env_index: int = 0) -> None:
        self.env_index = env_index
        self.replays: dict[int, Replay] = {}
        self.win_counts: Counter[int] = Counter()
        self.get_human_action: Callable[[Snapshot], np.ndarray] | None = None
        self._session = _executor.submit(create_session)
        self._next_episodes: dict[int, Replay] = {}
        self._pending_step: Future[StepResults] | None = None
        self._pending_replays: Future[dict[int, Replay]] | None = None
        self.select_env(env_index, [env_index])

    @property
    def session(self) -> LiveSession:
        """Blocks until the session has been created."""
        return self._session.result()

    def poll_replays(self) -> bool:
        """Return whether `replays` reflects the last call of `select_env`."""
        if self._pending_replays is None:
            return True
        if not wait([self._pending_replays], POLL_TIMEOUT).done:
            return False
        new_replays = self._pending_replays.result()
        self._pending_replays = None
        self._record_pending_step()
        self.replays = {
            env_index: self.replays.get(env_index, new_replay)
            for env_index, new_replay in new_replays.items()
        }
        return True

    def select_env(self, env_index: int, visible_env_indices: Sequence[int]) -> None:
        """Select one of `visible_env_indices`. An env that stays visible keeps its replay."""
        if env_index != self.env_index:
            self.win_counts.clear()
        self.env_index = env_index
        self._pending_replays = _executor.submit(self._start_replays, visible_env_indices)

    def reset_envs(self) -> None:
        """Start a new episode in every env. It does nothing while the worker is not ready."""
        if not self.poll_replays():
            return
        _executor.submit(self.session.reset_envs)
        self.select_env(self.env_index, list(self.replays))
        self.replays = {}
        self._pending_step = None
        self._next_episodes.clear()

    def start_next_episode(self, env_index: int) -> None:
        """Replace the env's replay, whose episode must have ended, with that of the next one."""
        self.replays[env_index] = self._next_episodes.pop(env_index)

    def poll_frame(self) -> bool:
        """Append the next frame to each replay. Return False if the step is still running."""
        if self._pending_step is None:
            self._pending_step = self._submit_step()
        if not wait([self._pending_step], POLL_TIMEOUT).done:
            return False
        self._record_pending_step()
        # A human's action is read as late as possible, so only other sessions step in advance.
        if self.get_human_action is None:
            self._pending_step = self._submit_step()
        return True

    def _submit_step(self) -> Future[StepResults]:
        human_action = None
        if self.get_human_action is not None:
            human_action = self.get_human_action(self.replays[self.env_index][-1])
        return _executor.submit(
            self._step_session, self.env_index, list(self.replays), human_action
        )

    def _record_pending_step(self) -> None:
        if self._pending_step is None:
            return
        results = self._pending_step.result()
        self._pending_step = None
        for env_index, (frame, next_episode) in results.items():
            if self.replays[env_index].is_over:
                self.start_next_episode(env_index)
            self.replays[env_index].append(frame)
            if next_episode is not None:
                self._next_episodes[env_index] = next_episode
                if env_index == self.env_index:
                    self.win_counts[int(frame["winner"])] += 1

    # These two methods run on the background thread.

    def _start_replays(self, env_indices: Sequence[int]) -> dict[int, Replay]:
        return {env_index: self.session.start_replay(env_index) for env_index in env_indices}

    def _step_session(
        self, selected_env_index: int, env_indices: Sequence[int], human_action: np.ndarray | None
    ) -> StepResults:
        self.session.step_envs(selected_env_index, human_action)
        return {env_index: self.session.get_latest_frame(env_index) for env_index in env_indices}
