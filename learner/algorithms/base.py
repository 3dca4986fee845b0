"""The interface between the runner and the learner of any algorithm."""

from dataclasses import dataclass, field
from typing import Protocol

from ...core.common.state import Stateful
from ...core.envs.episode_stats import EpisodeStats
from ..common.device import DeviceSpec
from ..common.phase_timer import PhaseTimer
from ..networks.base import ExportedPolicy


@dataclass(frozen=True, kw_only=True)
class IterationResult:
    """What one iteration of collection and learning did."""

    sample_count: int  # the agent steps that were learned from
    env_step_count: int
    metrics: dict[str, float]  # the losses, and the other scalars to log
    episode_stats: dict[str, EpisodeStats]  # of the episodes that ended, by task name
    # The curriculum stages that ended, each with the reason. The policy is saved under each name.
    promotions: dict[str, str] = field(default_factory=dict)
    worker_metrics: dict[int, dict[str, float]] = field(default_factory=dict)  # by worker index


class Learner(Stateful, Protocol):
    """An algorithm together with its source of experience."""

    @property
    def device_spec(self) -> DeviceSpec: ...

    @property
    def timer(self) -> PhaseTimer: ...

    @property
    def env_count(self) -> int: ...

    @property
    def thread_count(self) -> int: ...

    def run_iteration(self, progress: float) -> IterationResult:
        """Collect experience and learn from it. `progress` is the fraction of the budget spent."""
        ...

    def export_policy(self) -> ExportedPolicy:
        """Return a frozen copy of the current policy."""
        ...
