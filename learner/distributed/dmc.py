"""Deep Monte-Carlo on Ray: workers play the rollout requests, and the driver trains."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from ...core.game import Game
from ..algorithms.dmc.actor import EpisodeBatch, RolloutRequest
from ..algorithms.dmc.executor import PendingResult
from ..common.device import configure_device
from ..config.resolved import ResolvedDMCConfig
from ..off_policy_factory import DMCFactory
from .connection import start_worker_pool
from .learner import DistributedLearner, WorkerMetrics

if TYPE_CHECKING:
    from .worker_pool import RemoteCall, WorkerPool


class DMCWorker:
    def __init__(self, config: ResolvedDMCConfig, game: Game) -> None:
        factory = DMCFactory(config, game)
        configure_device(config.run, factory.thread_count)
        self.timer = factory.timer
        self._actor = factory.create_actor()

    def play_request(self, request: RolloutRequest) -> EpisodeBatch:
        return self._actor.play_request(request, self.timer)


class RemoteExecutor:
    """A `RequestExecutor` that gives requests to the workers in turn.

    A request alone determines its episodes, so one that a failed worker loses is submitted again.
    """

    def __init__(self, pool: WorkerPool) -> None:
        self._pool = pool
        self._submitted_count = 0
        self._worker_metrics: WorkerMetrics = {}

    def submit_request(self, request: RolloutRequest) -> PendingResult:
        return partial(self._wait_for_result, request, self._submit_to_next_worker(request))

    def pop_worker_metrics(self) -> WorkerMetrics:
        worker_metrics = self._worker_metrics
        self._worker_metrics = {}
        return worker_metrics

    def _submit_to_next_worker(self, request: RolloutRequest) -> RemoteCall[EpisodeBatch]:
        workers = self._pool.get_ready_workers()
        self._submitted_count += 1
        worker = workers[self._submitted_count % len(workers)]
        (call,) = self._pool.submit_calls([worker], DMCWorker.play_request, request)
        return call

    def _wait_for_result(
        self, request: RolloutRequest, call: RemoteCall[EpisodeBatch]
    ) -> EpisodeBatch:
        results = self._pool.gather_results([call])
        while not results:
            call = self._submit_to_next_worker(request)
            results = self._pool.gather_results([call])
        self._pool.reset_failure_count()
        batch = results[call.worker]
        self._worker_metrics[call.worker.worker_index] = {
            "landlord_win_rate": batch.landlord_win_count / batch.episode_count
        }
        return batch


@contextmanager
def create_distributed_dmc(
    config: ResolvedDMCConfig, game: Game, run_directory: Path | None
) -> Iterator[DistributedLearner]:
    factory = DMCFactory(config.replace_settings(threads=1), game)
    dmc = factory.create_dmc()  # reports an unusable --init policy before Ray starts
    with start_worker_pool(config, game, DMCWorker, run_directory) as pool:
        executor = RemoteExecutor(pool)
        learner = factory.create_learner(executor, dmc)
        yield DistributedLearner(learner, executor.pop_worker_metrics, pool.thread_count)
