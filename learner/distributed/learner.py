"""Adds the workers' metrics to the results of a learner whose experience comes from Ray."""

from collections.abc import Callable
from dataclasses import replace

from ...core.common.state import StateDict
from ..algorithms.base import ExportedPolicy, IterationResult, Learner

WorkerMetrics = dict[int, dict[str, float]]  # by worker index


def add_worker_metrics(result: IterationResult, worker_metrics: WorkerMetrics) -> IterationResult:
    """Return `result` with each worker's metrics, and their count as the metric "workers"."""
    metrics = result.metrics | {"workers": len(worker_metrics)}
    return replace(result, metrics=metrics, worker_metrics=worker_metrics)


class DistributedLearner:
    """A `Learner` that wraps the driver's. It reports the `thread_count` of each worker."""

    def __init__(
        self, learner: Learner, pop_worker_metrics: Callable[[], WorkerMetrics], thread_count: int
    ) -> None:
        self.device_spec = learner.device_spec
        self.timer = learner.timer
        self.env_count = learner.env_count
        self.thread_count = thread_count
        self._learner = learner
        self._pop_worker_metrics = pop_worker_metrics

    def run_iteration(self, progress: float) -> IterationResult:
        result = self._learner.run_iteration(progress)
        return add_worker_metrics(result, self._pop_worker_metrics())

    def export_policy(self) -> ExportedPolicy:
        return self._learner.export_policy()

    def state_dict(self) -> StateDict:
        return self._learner.state_dict()

    def load_state_dict(self, state: StateDict) -> None:
        self._learner.load_state_dict(state)
