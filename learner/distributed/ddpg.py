"""DDPG and MADDPG on Ray: workers collect transitions, and the driver stores them and updates."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from ...core.common.state import StateDict
from ...core.envs.episode_means import compute_episode_means
from ...core.envs.episode_stats import EpisodeStats
from ...core.game import Game
from ..algorithms.ddpg.actor import Actor
from ..algorithms.ddpg.replay_buffer import Transitions
from ..common.phase_timer import PhaseTimer
from ..config.resolved import ResolvedDDPGConfig
from ..off_policy_factory import DDPGFactory
from .connection import start_worker_pool
from .learner import DistributedLearner, WorkerMetrics

if TYPE_CHECKING:
    from .worker_pool import RemoteCall, WorkerPool


class WorkerTransitions(NamedTuple):
    steps: list[Transitions]
    episode_stats: EpisodeStats


class DDPGWorker:
    def __init__(self, config: ResolvedDDPGConfig, game: Game) -> None:
        factory = DDPGFactory(config, game)
        self.timer = factory.timer
        self._actor = factory.actor
        self._collector = factory.create_collector()

    def collect_transitions(self, model_state: StateDict, noise_scale: float) -> WorkerTransitions:
        self._actor.load_model_state_dict(model_state)
        steps = list(self._collector.collect_transitions(noise_scale))
        return WorkerTransitions(steps, self._collector.pop_episode_stats())


class RemoteTransitionCollector:
    """A `TransitionSource`. The workers collect their next steps while the driver updates."""

    def __init__(self, pool: WorkerPool, actor: Actor, timer: PhaseTimer) -> None:
        self._pool = pool
        self._actor = actor
        self._timer = timer
        self._pending_calls: list[RemoteCall[WorkerTransitions]] = []
        self._episode_stats = EpisodeStats()
        self._worker_metrics: WorkerMetrics = {}

    def collect_transitions(self, noise_scale: float) -> Iterator[Transitions]:
        pool = self._pool
        results = {}
        while not results:  # in the first iteration, and if every worker has failed
            results = pool.gather_results(self._pending_calls)
            model_state = pool.put_object(self._actor.model_state_dict())
            self._pending_calls = pool.submit_calls(
                pool.get_ready_workers(), DDPGWorker.collect_transitions, model_state, noise_scale
            )
        pool.reset_failure_count()
        self._timer.end_phase("rollouts")
        for worker, result in results.items():
            self._episode_stats += result.episode_stats
            self._worker_metrics[worker.worker_index] = compute_episode_means(result.episode_stats)
        for result in results.values():
            yield from result.steps

    def pop_episode_stats(self) -> EpisodeStats:
        episode_stats = self._episode_stats
        self._episode_stats = EpisodeStats()
        return episode_stats

    def pop_worker_metrics(self) -> WorkerMetrics:
        worker_metrics = self._worker_metrics
        self._worker_metrics = {}
        return worker_metrics

    def state_dict(self) -> StateDict:
        """Workers start new episodes when a run resumes, so there is no state."""
        return {}

    def load_state_dict(self, state: StateDict) -> None:
        """Ignore the env state that a run without workers saved."""


@contextmanager
def create_distributed_ddpg(
    config: ResolvedDDPGConfig, game: Game, run_directory: Path | None
) -> Iterator[DistributedLearner]:
    factory = DDPGFactory(config.replace_settings(threads=1), game)
    buffer = factory.create_buffer()  # reports a buffer that is too large before Ray starts
    with start_worker_pool(config, game, DDPGWorker, run_directory) as pool:
        collector = RemoteTransitionCollector(pool, factory.actor, factory.timer)
        learner = factory.create_learner(collector, buffer)
        yield DistributedLearner(learner, collector.pop_worker_metrics, pool.thread_count)
