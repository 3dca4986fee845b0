"""A replay at one point in time, and the interface of the renderers that draw it."""

import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ...core.envs.base import Snapshot
from ...core.storage.replay import Replay
from .canvas import Canvas
from .text import TEAM_NAMES
from .ui_painter import UiPainter

END_HOLD_SECONDS = 2.0  # how long an episode's last frame stays on screen
SELECTION_OVERLAY = "selection"  # marks the selected unit, in every game


class UnitEvent(NamedTuple):
    age: float  # env steps from the event to the scene's time
    history_index: int  # into the first axis of the array from `Scene.get_history`
    unit_index: int


class Scene:
    """A replay at `time`, in env steps. It may lie between two frames, or after the last one.

    Positions are interpolated from `previous_frame` to `frame` by `blend_fraction`.
    """

    def __init__(
        self, replay: Replay, time: float, selected_index: int = 0, overlays: Collection[str] = ()
    ) -> None:
        self.replay = replay
        self.time = max(time, 0)
        self.overlays = overlays
        self.frame_index = min(math.ceil(self.time), len(replay) - 1)
        self.frame = replay[self.frame_index]
        self.previous_frame = replay[max(self.frame_index - 1, 0)]
        self.blend_fraction = min(1 - (self.frame_index - self.time), 1)
        self.selected_index = min(selected_index, len(self.frame["team"]) - 1)

    @property
    def agent_count(self) -> int:
        """The number of agents, which come first among the units."""
        return len(self.frame["legal"])

    @property
    def has_reached_frame(self) -> bool:
        return self.blend_fraction == 1

    @property
    def last_reached_frame(self) -> Snapshot:
        """The last frame at or before `time`, for state that cannot be interpolated."""
        return self.frame if self.has_reached_frame else self.previous_frame

    @property
    def is_after_last_frame(self) -> bool:
        return self.time > self.frame_index

    @property
    def has_winner(self) -> bool:
        """Whether the game ranks teams by wins instead of by return."""
        return bool(self.frame.get("has_winner", True))

    @property
    def has_episode_ended(self) -> bool:
        return bool(self.frame["over"]) and self.has_reached_frame

    def is_unit_highlighted(self, unit_index: int) -> bool:
        return SELECTION_OVERLAY in self.overlays and unit_index == self.selected_index

    def interpolate_points(self, prefix: str = "") -> np.ndarray:
        """Return the arrays `{prefix}x` and `{prefix}y` at `time`, as complex points."""
        start = get_points(self.previous_frame, prefix)
        end = get_points(self.frame, prefix)
        return start + (end - start) * self.blend_fraction

    def get_history(self, name: str, step_count: int) -> np.ndarray:
        """Return array `name` for `frame` and up to `step_count` earlier frames, oldest first."""
        start_index = max(self.frame_index - step_count, 0)
        return self.replay.get_column(name)[start_index : self.frame_index + 1]

    def get_point_history(self, step_count: int, prefix: str = "") -> np.ndarray:
        """Return the history of `{prefix}x` and `{prefix}y`, as a new array of complex points."""
        x = self.get_history(prefix + "x", step_count)
        y = self.get_history(prefix + "y", step_count)
        return x + 1j * y

    def list_events(self, event_history: np.ndarray) -> list[UnitEvent]:
        """List the nonzero entries of a `[frame, unit]` history that occur at or before `time`."""
        start_index = self.frame_index + 1 - len(event_history)
        events = []
        for history_index, unit_index in np.argwhere(event_history).tolist():
            age = self.time - start_index - history_index
            if age >= 0:
                events.append(UnitEvent(age, history_index, unit_index))
        return events


def get_points(frame: Snapshot, prefix: str = "") -> np.ndarray:
    """Return the arrays `{prefix}x` and `{prefix}y` of `frame` as complex points."""
    return frame[prefix + "x"] + 1j * frame[prefix + "y"]


def get_unit_point(frame: Snapshot, unit_index: int, prefix: str = "") -> complex:
    return complex(frame[prefix + "x"][unit_index], frame[prefix + "y"][unit_index])


@dataclass(frozen=True)
class GameRenderer:
    """The type of `RENDERER` in `viewer/renderers/GAME`.

    Attributes:
        draw_scene: Draws the world.
        overlay_descriptions: The help text of each optional overlay, by name, in key order.
        draw_unit_panel: Draws the selected unit's part of the side panel, and returns its height.
        win_messages: The banner at the end of an episode, by index of the winning team.
    """

    draw_scene: Callable[[Canvas, Scene], None]
    overlay_descriptions: Mapping[str, str] = field(default_factory=dict)
    draw_unit_panel: Callable[[UiPainter, Scene], float] | None = None
    win_messages: tuple[str, ...] = tuple(f"{name} wins" for name in TEAM_NAMES)
