"""Runs rollout requests in the background, while the learner trains."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Protocol

import torch
from threadpoolctl import threadpool_limits

from .actor import Actor, EpisodeBatch, RolloutRequest

PendingResult = Callable[[], EpisodeBatch]  # blocks until the episodes have been played


class RequestExecutor(Protocol):
    """Where `DMCLearner` gets its episodes: from local threads, or from Ray workers."""

    def submit_request(self, request: RolloutRequest) -> PendingResult: ...


class ThreadExecutor:
    """The local `RequestExecutor`. With one thread, it plays each request on demand."""

    def __init__(self, actor: Actor, thread_count: int) -> None:
        self._actor = actor
        self._thread_pool = None
        if thread_count > 1:
            self._thread_pool = ThreadPoolExecutor(
                thread_count, thread_name_prefix="actor", initializer=_disable_openmp_threads
            )

    def submit_request(self, request: RolloutRequest) -> PendingResult:
        if self._thread_pool is None:
            return partial(self._actor.play_request, request)
        return self._thread_pool.submit(self._actor.play_request, request).result

    def close(self) -> None:
        if self._thread_pool is not None:
            self._thread_pool.shutdown(cancel_futures=True)


def _disable_openmp_threads() -> None:
    """Limit the calling thread to one OpenMP thread."""
    # On its first use in a thread, torch applies the process's thread count, undoing the limit.
    torch.get_num_threads()
    threadpool_limits(1, "openmp")
