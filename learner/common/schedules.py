"""Anneals the learning rate and other hyperparameters. `progress` is the budget fraction spent."""

import math
from collections.abc import Iterable
from dataclasses import asdict

from ...core.common.state import StateDict
from ...core.envs.episode_stats import EpisodeStats
from .return_window import ReturnWindow

ADAPTIVE_DECAY = 0.7
MIN_ADAPTIVE_SCALE = 0.05


def get_schedule_factor(kind: str, progress: float) -> float:
    """Return a factor that falls from 1 to 0 over the budget, or stays 1 if `kind` is constant."""
    if kind == "constant":
        return 1.0
    if kind == "cosine":
        return (1 + math.cos(math.pi * progress)) / 2
    return 1 - progress


class Schedule:
    """`kind` is "linear", "cosine", "constant" or "adaptive".

    An adaptive schedule sets the learning rate from the returns, and anneals the rest linearly.
    """

    def __init__(self, kind: str) -> None:
        self.kind = kind
        self._adaptive_scale = 1.0
        self._recent_mean_return = -math.inf
        self._window = ReturnWindow()

    def interpolate_value(self, start: float, end: float | None, progress: float) -> float:
        """Anneal from `start` to `end`. If `end` is None, the value stays at `start`."""
        if end is None:
            return start
        return end + get_schedule_factor(self.kind, progress) * (start - end)

    def get_learning_rate_scale(self, progress: float) -> float:
        """Return the factor on the configured learning rates, in [0, 1]."""
        if self.kind == "adaptive":
            return self._adaptive_scale
        return float(get_schedule_factor(self.kind, progress))

    def record_episodes(self, stats: Iterable[EpisodeStats], progress: float) -> None:
        """Raise the adaptive scale if a window's mean return exceeds the recent one, else lower it.

        Returns are only compared with one another, so their sign and magnitude do not matter.
        """
        self._window.record_episodes(stats)
        mean_return = self._window.pop_mean_return(progress)
        if mean_return is None:
            return
        if mean_return <= self._recent_mean_return:
            self._adaptive_scale = max(self._adaptive_scale * ADAPTIVE_DECAY, MIN_ADAPTIVE_SCALE)
        else:
            self._adaptive_scale = min(self._adaptive_scale / ADAPTIVE_DECAY, 1.0)
        if math.isfinite(self._recent_mean_return):
            self._recent_mean_return = (self._recent_mean_return + mean_return) / 2
        else:
            self._recent_mean_return = mean_return

    def state_dict(self) -> StateDict:
        return {
            "adaptive_scale": self._adaptive_scale,
            "recent_mean_return": self._recent_mean_return,
            "window": asdict(self._window),
        }

    def load_state_dict(self, state: StateDict) -> None:
        self._adaptive_scale = state["adaptive_scale"]
        self._recent_mean_return = state["recent_mean_return"]
        self._window = ReturnWindow(**state["window"])
