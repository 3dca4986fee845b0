"""Renders an adapter's env to RGB arrays."""

import numpy as np

from ..core.common.errors import match_choice
from ..core.envs.base import Env, Snapshot
from ..core.storage.replay import Replay
from .common import RENDER_MODES

FRAME_SIZE = 640  # pixels per side
MAX_HISTORY_LENGTH = 2000  # snapshots per env, after which its motion trails restart


class FrameRenderer:
    """Renders envs of a batch, and keeps their consecutive snapshots to draw motion trails."""

    def __init__(self, env: Env, render_mode: str | None) -> None:
        self.render_mode = render_mode and match_choice(render_mode, RENDER_MODES, "render mode")
        self._env = env
        self._histories: dict[int, Replay] = {}

    def render_frame(
        self, env_index: int, action_mask: np.ndarray, final: bool = False
    ) -> np.ndarray | None:
        """Return `[height, width, 3]`, or None without a render mode.

        With `final`, it shows the last state of the episode that the previous step ended.
        """
        if not self.render_mode:
            return None
        from ..viewer.export import VideoClip

        snapshot = self._env.snapshot(env_index, final) | {"legal": action_mask.copy()}
        history = self._update_history(env_index, snapshot)
        return np.array(VideoClip(history).render_frame(len(history) - 1, FRAME_SIZE))

    def _update_history(self, env_index: int, snapshot: Snapshot) -> Replay:
        """Return a replay that ends at `snapshot`, extending the env's history if possible."""
        history = self._histories.get(env_index)
        if history is not None and len(history) < MAX_HISTORY_LENGTH:
            last_snapshot = history[-1]
            if snapshot["episode"] == last_snapshot["episode"]:
                if snapshot["step"] == last_snapshot["step"] + 1:
                    history.append(snapshot)
                    return history
                # After a reset with another seed, step 0 has equal counters but another state.
                if snapshot["step"] == last_snapshot["step"] != 0:
                    return history
        history = Replay(self._env.layout.game, ("red", "blue"), snapshot)
        self._histories[env_index] = history
        return history
