"""The Ray actor. One thread runs an algorithm's worker, and another answers heartbeat requests."""

import gc
import os
import socket
from collections.abc import Callable
from time import perf_counter
from typing import Any, NamedTuple, Protocol

import ray

from ...core.common.runtime import limit_blas_threads
from ...core.game import Game
from ...core.registry import find_game, register
from ..common.phase_timer import PhaseTimer
from ..config.resolved import ResolvedConfig
from .home import restore_user_home

HEARTBEAT_GROUP = "heartbeat"


class AlgorithmWorker(Protocol):
    """`PPOWorker`, `DDPGWorker` or `DMCWorker`. Each phase that `timer` ends counts as progress."""

    @property
    def timer(self) -> PhaseTimer: ...


# Takes the algorithm's subclass of ResolvedConfig. It is pickled, and called in the Ray actor.
WorkerFactory = Callable[[Any, Game], AlgorithmWorker]


class NodeInfo(NamedTuple):
    """Where a Ray actor runs. The field names are keys of `workers.jsonl`."""

    host: str
    node: str
    pid: int


class WorkerHost:
    def __init__(self) -> None:
        restore_user_home()  # before `start_worker` imports any of the user's code
        self._worker: AlgorithmWorker | None = None
        self._last_call_time = perf_counter()

    def get_node_info(self) -> NodeInfo:
        node_id = ray.get_runtime_context().get_node_id()
        return NodeInfo(host=socket.gethostname(), node=node_id, pid=os.getpid())

    def start_worker(
        self, create_worker: WorkerFactory, config: ResolvedConfig, custom_game: Game | None
    ) -> None:
        """Build the worker. `custom_game` is a game that only the driver has registered."""
        limit_blas_threads()  # not used as a context manager, so it lasts as long as the process
        if custom_game is not None:
            register(custom_game)
        self._worker = create_worker(config, find_game(config.game))

    def stop_worker(self) -> None:
        """Run the finalizers of the worker's envs, which `ray.kill` would skip."""
        self._worker = None
        gc.collect()

    def call_method(self, method: Callable[..., Any], *arguments: Any) -> Any:
        """Call an unbound method of the worker's class."""
        self._last_call_time = perf_counter()
        return method(self._worker, *arguments)

    @ray.method(concurrency_group=HEARTBEAT_GROUP)
    def get_heartbeat(self) -> float:
        """Return the seconds since the worker last made progress."""
        last_progress_time = self._last_call_time
        if self._worker is not None:
            last_progress_time = max(last_progress_time, self._worker.timer.last_phase_end)
        return perf_counter() - last_progress_time


# A restart or a retry could deliver a gradient twice, so the pool spawns a new worker instead.
_ACTOR_OPTIONS: dict[str, Any] = {
    "max_restarts": 0,
    "max_task_retries": 0,
    "concurrency_groups": {HEARTBEAT_GROUP: 1},
}
RemoteWorkerHost: Any = ray.remote(**_ACTOR_OPTIONS)(WorkerHost)
