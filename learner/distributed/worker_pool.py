"""The driver's pool of workers: it starts them, monitors their heartbeats and replaces failures."""

import json
import logging
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np
import ray
from ray.exceptions import RayError, RayTaskError

from ...core.common.errors import UserError
from ...core.envs.base import is_external_game
from ...core.game import Game, Options
from ...core.policy_loader import resolve_policy_name
from ...core.registry import BUILTIN_GAMES
from ...core.storage.run_directory import WORKERS_FILE
from ..common.interrupts import raise_deferred_interrupt
from ..config.resolved import ResolvedConfig
from ..config.sections import is_local_cluster
from .gpu_fraction import compute_gpu_fraction
from .worker import NodeInfo, RemoteWorkerHost, WorkerFactory

HEARTBEAT_INTERVAL_SECONDS = 0.25  # while the driver waits for a result
STARTUP_POLL_SECONDS = 0.05
SHUTDOWN_TIMEOUT_SECONDS = 5.0  # for the workers to release their simulators
STARTUP_TIMEOUT_FACTOR = 10  # times worker_timeout, to be scheduled, and to import and compile
CAPACITY_WARNING_FACTOR = 0.5  # times worker_timeout, without any worker being scheduled
MAX_FAILURES_PER_WORKER = 3  # consecutive; then the run ends with an error
_logger = logging.getLogger(__name__)

ResultT = TypeVar("ResultT")


@dataclass(eq=False, kw_only=True)
class WorkerHandle:
    """The driver's record of one Ray actor. Times are from `time.monotonic`."""

    worker_index: int  # below `--workers`; a replacement gets the same index
    spawn_number: int  # unique in the run; it determines the worker's seed
    actor: Any
    startup_call: ray.ObjectRef | None  # `get_node_info`, then `start_worker`, then None
    node_info: NodeInfo | None = None  # None until Ray has scheduled the actor
    last_call_time: float = 0.0
    heartbeat_call: ray.ObjectRef | None = None
    heartbeat_request_time: float = 0.0
    is_dropped: bool = False


@dataclass(frozen=True)
class RemoteCall(Generic[ResultT]):
    """A call of a worker's method, which returns `ResultT`."""

    worker: WorkerHandle
    result_reference: ray.ObjectRef


class WorkerPool:
    """An actor for which the cluster has no free CPUs waits in Ray's queue until a node joins."""

    def __init__(
        self,
        config: ResolvedConfig,
        game: Game,
        create_worker: WorkerFactory,
        thread_count: int,
        run_directory: Path | None,
    ) -> None:
        self.thread_count = thread_count  # of each worker
        self.timeout_seconds = config.run.worker_timeout
        self._config = config
        self._game = game
        self._create_worker = create_worker
        self._log_path = run_directory / WORKERS_FILE if run_directory else None
        self._gpu_fraction = compute_gpu_fraction(config.run, ray.cluster_resources().get("GPU", 0))
        self._spawn_count = 0
        if self._log_path and self._log_path.exists():
            # A resumed run skips the spawn numbers used before, so its workers play new episodes.
            self._spawn_count = self._log_path.read_bytes().count(b"\n")
        self._consecutive_failure_count = 0
        self._max_scheduled_count = 0
        self._workers = [self._spawn_worker(index) for index in range(config.run.workers)]

    def wait_for_initial_workers(self) -> None:
        """Wait for all the workers of a private cluster, or for one on the user's cluster."""
        run_config = self._config.run
        self._wait_for_workers(
            run_config.workers if is_local_cluster(run_config.ray_address) else 1
        )

    def get_ready_workers(self) -> list[WorkerHandle]:
        """Return the workers that have started, after waiting until there is at least one."""
        return self._wait_for_workers(1)

    def submit_calls(
        self, workers: Iterable[WorkerHandle], method: Callable[..., ResultT], *arguments: Any
    ) -> list[RemoteCall[ResultT]]:
        """Call an unbound method of the workers' class on each of `workers`, without waiting.

        An argument that comes from `put_object` reaches the method as the stored value.
        """
        calls = []
        for worker in workers:
            worker.last_call_time = time.monotonic()
            calls.append(RemoteCall(worker, worker.actor.call_method.remote(method, *arguments)))
        return calls

    def gather_results(self, calls: Sequence[RemoteCall[ResultT]]) -> dict[WorkerHandle, ResultT]:
        """Wait for `calls`. A worker that fails or times out is replaced, and has no result."""
        while True:
            live_calls = [call for call in calls if not call.worker.is_dropped]
            if not live_calls:
                return {}
            references = [call.result_reference for call in live_calls]
            _, unfinished = ray.wait(
                references, num_returns=len(references), timeout=HEARTBEAT_INTERVAL_SECONDS
            )
            if not unfinished:
                break
            for call in live_calls:
                if call.result_reference in unfinished:
                    self._check_heartbeat(call.worker, self.timeout_seconds)
        results = {}
        for call in live_calls:
            result = self._fetch_result(call.worker, call.result_reference)
            if not call.worker.is_dropped:
                results[call.worker] = result
        return results

    def put_object(self, value: object) -> ray.ObjectRef:
        """Serialize `value` once, into Ray's object store, for any number of calls."""
        return ray.put(value)

    def reset_failure_count(self) -> None:
        """Record that the workers have completed useful work."""
        self._consecutive_failure_count = 0

    def close(self) -> None:
        ready_workers = [worker for worker in self._workers if worker.startup_call is None]
        try:
            calls = [worker.actor.stop_worker.remote() for worker in ready_workers]
            if calls:
                ray.wait(calls, num_returns=len(calls), timeout=SHUTDOWN_TIMEOUT_SECONDS)
        finally:
            for worker in self._workers:
                ray.kill(worker.actor)

    def _spawn_worker(self, worker_index: int) -> WorkerHandle:
        actor = RemoteWorkerHost.options(
            num_cpus=self.thread_count, num_gpus=self._gpu_fraction
        ).remote()
        self._spawn_count += 1
        return WorkerHandle(
            worker_index=worker_index,
            spawn_number=self._spawn_count,
            actor=actor,
            startup_call=actor.get_node_info.remote(),
        )

    def _wait_for_workers(self, min_count: int) -> list[WorkerHandle]:
        """Return the ready workers once there are `min_count`, or any at all after a failure."""
        start_time = time.monotonic()
        has_warned = False
        while True:
            for worker in list(self._workers):
                self._advance_startup(worker)
            ready_workers = [worker for worker in self._workers if worker.startup_call is None]
            if len(ready_workers) >= min_count:
                return ready_workers
            if ready_workers and self._consecutive_failure_count:
                return ready_workers
            raise_deferred_interrupt()
            if not self._count_scheduled_workers():
                elapsed_seconds = time.monotonic() - start_time
                if elapsed_seconds > STARTUP_TIMEOUT_FACTOR * self.timeout_seconds:
                    gpu_clause = " and a GPU" if self._gpu_fraction else ""
                    raise UserError(
                        f"no node of the Ray cluster has {self.thread_count} CPUs{gpu_clause} "
                        "free; add a node, or lower --threads"
                    )
                is_slow = elapsed_seconds > CAPACITY_WARNING_FACTOR * self.timeout_seconds
                if is_slow and not has_warned:
                    has_warned = True
                    _logger.warning(
                        "Waiting for free CPUs in the Ray cluster. Press Ctrl-C to stop."
                    )
            time.sleep(STARTUP_POLL_SECONDS)

    def _count_scheduled_workers(self) -> int:
        return sum(worker.node_info is not None for worker in self._workers)

    def _advance_startup(self, worker: WorkerHandle) -> None:
        """Move a starting worker on if its current call has finished, without waiting."""
        if worker.startup_call is None:
            return
        if not _has_finished(worker.startup_call):
            if worker.node_info is not None:
                self._check_heartbeat(worker, STARTUP_TIMEOUT_FACTOR * self.timeout_seconds)
            return
        result = self._fetch_result(worker, worker.startup_call)
        if worker.is_dropped:
            return
        if worker.node_info is None:
            worker.node_info = result
            self._max_scheduled_count = max(
                self._max_scheduled_count, self._count_scheduled_workers()
            )
            self._request_start(worker)
        else:
            worker.startup_call = None
            self._log_event(worker, "joined")

    def _request_start(self, worker: WorkerHandle) -> None:
        is_found_by_name = self._game.name in BUILTIN_GAMES or is_external_game(self._config.game)
        worker.last_call_time = time.monotonic()
        worker.startup_call = worker.actor.start_worker.remote(
            self._create_worker,
            self._create_worker_config(worker),
            None if is_found_by_name else self._game,
        )

    def _create_worker_config(self, worker: WorkerHandle) -> ResolvedConfig:
        """Return the config with the worker's own seed and simulator, and with absolute paths."""
        config = self._config
        seed_sequence = np.random.SeedSequence(config.run.seed, spawn_key=(worker.spawn_number,))
        opponent = config.run.opponent
        return config.replace_settings(
            options=self._resolve_options(config.options, worker),
            tasks=tuple(
                replace(task, options=self._resolve_options(task.options, worker))
                for task in config.tasks
            ),
            opponent=resolve_policy_name(opponent, config.game) if opponent else None,
            seed=int(seed_sequence.generate_state(1, np.uint64)[0]),
            threads=self.thread_count,
            device="cuda" if self._gpu_fraction else "cpu",
        )

    def _resolve_options(self, options: Options, worker: WorkerHandle) -> Options:
        options = self._game.resolve_paths(options)
        simulators = self._game.list_simulators(options)
        if simulators:
            return options | {self._game.simulator_option: simulators[worker.worker_index]}
        return options

    def _fetch_result(self, worker: WorkerHandle, reference: ray.ObjectRef) -> Any:
        """Return the result of a finished call. If it failed, drop the worker and return None."""
        try:
            return ray.get(reference)
        except RayTaskError as error:
            cause = str(error.cause) if isinstance(error.cause, UserError) else repr(error.cause)
            self._drop_worker(worker, cause, traceback=str(error))
        except RayError:
            self._drop_worker(worker, "its process or its node died")
        return None

    def _check_heartbeat(self, worker: WorkerHandle, timeout_seconds: float) -> None:
        """Request a heartbeat or read the reply, and drop a worker that has been idle too long.

        Idle time is what the worker reports, or else how long it has not replied. Time that the
        driver spent on other work never counts.
        """
        if worker.heartbeat_call is None:
            worker.heartbeat_call = worker.actor.get_heartbeat.remote()
            worker.heartbeat_request_time = time.monotonic()
            return
        if _has_finished(worker.heartbeat_call):
            reported_seconds = self._fetch_result(worker, worker.heartbeat_call) or 0
            worker.heartbeat_call = None
            # The reply may predate the current call, before which the worker had nothing to do.
            idle_seconds = min(
                reported_seconds, worker.heartbeat_request_time - worker.last_call_time
            )
        else:
            waiting_since = max(worker.heartbeat_request_time, worker.last_call_time)
            idle_seconds = time.monotonic() - waiting_since
        if idle_seconds > timeout_seconds and not worker.is_dropped:
            self._drop_worker(worker, f"it made no progress for {timeout_seconds:g} s")

    def _drop_worker(self, worker: WorkerHandle, cause: str, **details: str) -> None:
        """Kill `worker` and spawn its replacement."""
        worker.is_dropped = True
        ray.kill(worker.actor)
        self._log_event(worker, "dropped", cause=cause, **details)
        self._consecutive_failure_count += 1
        max_failure_count = MAX_FAILURES_PER_WORKER * max(self._max_scheduled_count, 1)
        if self._consecutive_failure_count >= max_failure_count:
            raise UserError(f"every worker keeps failing; the last failure was: {cause}")
        _logger.warning("Replacing worker %s: %s", worker.worker_index, cause)
        self._workers[worker.worker_index] = self._spawn_worker(worker.worker_index)

    def _log_event(self, worker: WorkerHandle, event: str, **details: str) -> None:
        if self._log_path is None:
            return
        row = {
            "time": datetime.now(UTC).isoformat(timespec="seconds"),
            "event": event,
            "worker": worker.worker_index,
            **(worker.node_info._asdict() if worker.node_info else {}),
            **details,
        }
        with self._log_path.open("a", encoding="utf-8") as file:
            print(json.dumps(row), file=file)


def _has_finished(reference: ray.ObjectRef) -> bool:
    finished, _ = ray.wait([reference], timeout=0)
    return bool(finished)
