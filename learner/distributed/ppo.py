"""PPO and MAPPO on Ray, with the driver as a synchronous parameter server.

Each worker collects a rollout and computes the gradients of its own minibatches. Each step of the
driver follows the mean gradient over one minibatch from every worker.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import fmean
from time import perf_counter
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch.nn.utils import parameters_to_vector

from ...core.common.cuda import resolve_cuda_device
from ...core.common.state import StateDict
from ...core.envs.episode_means import compute_episode_means
from ...core.envs.episode_stats import EpisodeStats
from ...core.game import Game
from ...core.policies.base import Policy
from ..algorithms.base import ExportedPolicy, IterationResult
from ..algorithms.ppo.advantages import BatchMoments
from ..algorithms.ppo.coordinator import OnPolicyCoordinator
from ..algorithms.ppo.hyperparameters import Hyperparameters
from ..algorithms.ppo.results import GradientSums, LossSums
from ..algorithms.ppo.train_batch import TrainBatch
from ..collection.base import RolloutPlan, TaskResult
from ..collector_factory import can_collect_on_device
from ..common.device import DeviceSpec
from ..common.phase_timer import PhaseTimer
from ..config.resolved import ResolvedPPOConfig
from ..config.sections import is_local_cluster
from ..on_policy_factory import OnPolicyFactory
from .connection import start_worker_pool
from .learner import add_worker_metrics

if TYPE_CHECKING:
    from ray import ObjectRef

    from .worker_pool import WorkerHandle, WorkerPool


@dataclass(frozen=True, kw_only=True)
class DriverState:
    """What a worker needs for one iteration."""

    plan: RolloutPlan
    hyperparameters: Hyperparameters
    model_state: StateDict
    past_policy_references: tuple[ObjectRef, ...]  # a worker fetches each of them only once


@dataclass(frozen=True, kw_only=True)
class WorkerRollout:
    """The summary of a rollout. Its samples stay on the worker."""

    moments: BatchMoments
    episodes: tuple[TaskResult, ...]
    env_step_count: int
    duration_seconds: float


@dataclass(frozen=True, kw_only=True)
class WorkerGradients:
    """The sums over one minibatch."""

    vector: np.ndarray  # from `GradientSums.to_vector`
    loss_sums: LossSums
    diagnostics: dict[str, float]  # empty except in the first minibatch of an iteration
    is_last: bool


class PPOWorker:
    """Collects rollouts and computes their gradients, with the driver's weights.

    In each iteration the driver calls `collect_rollout`, and then `compute_gradients` until it
    reports the last minibatch.
    `initial_policy` replaces the `--init` file, which this node may not have.
    """

    def __init__(
        self, config: ResolvedPPOConfig, game: Game, initial_policy: Policy | None
    ) -> None:
        factory = OnPolicyFactory(config, game, initial_policy=initial_policy)
        self.timer = factory.timer
        self.ppo = factory.create_ppo()
        self.league_pool = factory.create_pool(self.ppo.network)
        self.batch: TrainBatch | None = None  # of the last rollout, before normalization
        self.next_minibatch: TrainBatch | None = None
        self._collector = factory.create_collector(self.ppo, self.league_pool)
        self._hyperparameters = Hyperparameters()
        self._minibatches: Iterator[TrainBatch] = iter(())

    def collect_rollout(self, driver_state: DriverState) -> WorkerRollout:
        import ray  # the driver imports this module before it may import Ray

        start_time = perf_counter()
        known_count = len(self.league_pool.past_policies)
        for past_policy in ray.get(list(driver_state.past_policy_references[known_count:])):
            self.league_pool.add_past_policy(past_policy.weights, past_policy.parent_id)
        self.ppo.load_model_state_dict(driver_state.model_state)
        self._hyperparameters = driver_state.hyperparameters
        rollout = self._collector.collect_rollout(self.ppo.network, driver_state.plan)
        self.batch, moments = self.ppo.compute_advantages(rollout, self._hyperparameters)
        self.next_minibatch = None
        return WorkerRollout(
            moments=moments,
            episodes=rollout.episodes,
            env_step_count=rollout.env_step_count,
            duration_seconds=perf_counter() - start_time,
        )

    def compute_gradients(self, parameters: np.ndarray, moments: BatchMoments) -> WorkerGradients:
        """Return the sums over the next minibatch. `moments` covers all the workers' rollouts."""
        _load_parameter_vector(self.ppo.parameters, parameters)
        minibatch = self.next_minibatch
        diagnostics = {}
        if minibatch is None:
            self._start_minibatches(moments)
            minibatch = next(self._minibatches)
            diagnostics = self.ppo.compute_diagnostics(minibatch)
        sums = self.ppo.compute_gradients(minibatch, self._hyperparameters)
        self.next_minibatch = next(self._minibatches, None)
        return WorkerGradients(
            vector=sums.to_vector(),
            loss_sums=sums.get_loss_sums(),
            diagnostics=diagnostics,
            is_last=self.next_minibatch is None,
        )

    def _start_minibatches(self, moments: BatchMoments) -> None:
        assert self.batch is not None, "collect_rollout must be called first"
        self.ppo.update_normalizers(moments)
        normalized_batch = self.ppo.prepare_batch(self.batch, moments, self._hyperparameters)
        self._minibatches = self.ppo.iterate_minibatches(normalized_batch)


class DistributedPPO:
    """The driver's `Learner`. It has the weights, the curriculum and the league, but no envs."""

    def __init__(
        self,
        *,
        coordinator: OnPolicyCoordinator,
        worker_pool: WorkerPool,
        device_spec: DeviceSpec,
        env_count: int,
        timer: PhaseTimer,
    ) -> None:
        self.coordinator = coordinator
        self.ppo = coordinator.ppo
        self.worker_pool = worker_pool
        self.device_spec = device_spec
        self.env_count = env_count  # of each worker
        self.thread_count = worker_pool.thread_count
        self.timer = timer
        self._past_policy_references: list[ObjectRef] = []

    def run_iteration(self, progress: float) -> IterationResult:
        plan = self.coordinator.plan_rollout(progress)
        hyperparameters = self.coordinator.get_hyperparameters(progress)
        rollouts = self.collect_rollouts(plan, hyperparameters)
        moments = sum((rollout.moments for rollout in rollouts.values()), BatchMoments())
        self.ppo.update_normalizers(moments)
        loss_sums, diagnostics = self._update_policy(list(rollouts), moments, hyperparameters)

        total_loss_sums = sum(loss_sums.values(), LossSums())
        update = self.ppo.finish_update(total_loss_sums, moments, diagnostics, hyperparameters)
        episodes = [episode for rollout in rollouts.values() for episode in rollout.episodes]
        env_step_count = sum(rollout.env_step_count for rollout in rollouts.values())
        result = self.coordinator.finish_iteration(update, episodes, env_step_count, progress)
        if result.sample_count:
            self.worker_pool.reset_failure_count()
        worker_metrics = {
            worker.worker_index: _compute_worker_metrics(rollout, loss_sums[worker])
            for worker, rollout in rollouts.items()
        }
        return add_worker_metrics(result, worker_metrics)

    def collect_rollouts(
        self, plan: RolloutPlan, hyperparameters: Hyperparameters
    ) -> dict[WorkerHandle, WorkerRollout]:
        """Have every ready worker collect a rollout. At least one succeeds."""
        pool = self.worker_pool
        for past_policy in self.coordinator.pool.past_policies[len(self._past_policy_references) :]:
            self._past_policy_references.append(pool.put_object(past_policy))
        driver_state = DriverState(
            plan=plan,
            hyperparameters=hyperparameters,
            model_state=self.ppo.model_state_dict(),
            past_policy_references=tuple(self._past_policy_references),
        )
        state_reference = pool.put_object(driver_state)
        rollouts = {}
        while not rollouts:
            workers = pool.get_ready_workers()
            calls = pool.submit_calls(workers, PPOWorker.collect_rollout, state_reference)
            rollouts = pool.gather_results(calls)
        self.timer.end_phase("rollouts")
        return rollouts

    def gather_gradients(
        self, workers: list[WorkerHandle], moments: BatchMoments
    ) -> dict[WorkerHandle, WorkerGradients]:
        """Send the current parameters, and return each surviving worker's next minibatch sums."""
        pool = self.worker_pool
        parameters = parameters_to_vector(self.ppo.parameters).detach().numpy()
        argument = pool.put_object(parameters) if len(workers) > 1 else parameters
        calls = pool.submit_calls(workers, PPOWorker.compute_gradients, argument, moments)
        return pool.gather_results(calls)

    def sum_gradients(self, gradients: dict[WorkerHandle, WorkerGradients]) -> GradientSums:
        vector = np.sum(
            [worker_gradients.vector for worker_gradients in gradients.values()], axis=0
        )
        return GradientSums.from_vector(vector, self.ppo.parameters)

    def _update_policy(
        self, workers: list[WorkerHandle], moments: BatchMoments, hyperparameters: Hyperparameters
    ) -> tuple[dict[WorkerHandle, LossSums], dict[str, float]]:
        """Step until no worker has a minibatch left. Return their losses and mean diagnostics."""
        loss_sums = {worker: LossSums() for worker in workers}
        diagnostics: dict[str, float] = {}
        while workers:
            gradients = self.gather_gradients(workers, moments)
            if not gradients:
                break
            self.timer.end_phase("gradients")
            self.ppo.apply_gradients(self.sum_gradients(gradients), hyperparameters)
            for worker, worker_gradients in gradients.items():
                loss_sums[worker] += worker_gradients.loss_sums
            diagnostics |= _average_metrics([result.diagnostics for result in gradients.values()])
            workers = [worker for worker, result in gradients.items() if not result.is_last]
            self.timer.end_phase("optimizer")
        return loss_sums, diagnostics

    def export_policy(self) -> ExportedPolicy:
        return self.coordinator.export_policy()

    def state_dict(self) -> StateDict:
        """Workers start new episodes when a run resumes, so their envs are not saved."""
        return self.coordinator.state_dict()

    def load_state_dict(self, state: StateDict) -> None:
        self.coordinator.load_state_dict(state)


@torch.no_grad()
def _load_parameter_vector(parameters: Sequence[torch.Tensor], vector: np.ndarray) -> None:
    """Copy in place, since a CUDA graph reads the parameters at fixed addresses."""
    values = torch.tensor(vector, device=parameters[0].device)
    sections = values.split([parameter.numel() for parameter in parameters])
    for parameter, section in zip(parameters, sections, strict=True):
        parameter.copy_(section.view_as(parameter))


def _average_metrics(worker_metrics: list[dict[str, float]]) -> dict[str, float]:
    """Return the mean of each metric of the first worker. A worker without it counts as 0."""
    return {
        name: fmean(metrics.get(name, 0) for metrics in worker_metrics)
        for name in worker_metrics[0]
    }


def _compute_worker_metrics(rollout: WorkerRollout, loss_sums: LossSums) -> dict[str, float]:
    episode_stats = sum((result.stats for result in rollout.episodes), EpisodeStats())
    return {
        **compute_episode_means(episode_stats),
        **loss_sums.compute_means(),
        "rollout_seconds": rollout.duration_seconds,
    }


@contextmanager
def create_distributed_ppo(
    config: ResolvedPPOConfig, game: Game, run_directory: Path | None
) -> Iterator[DistributedPPO]:
    if config.run.device == "cuda" and is_local_cluster(config.run.ray_address):
        resolve_cuda_device("cuda")  # reports an unusable GPU before Ray starts
    factory = OnPolicyFactory(
        config.replace_settings(threads=1, device="cpu"),  # only the workers need GPUs
        game,
        is_device_resident=config.run.device == "cuda" and can_collect_on_device(config, game),
    )
    coordinator = factory.create_coordinator()  # reports invalid settings before Ray starts
    initial_policy = coordinator.export_policy() if config.network.init else None
    create_worker = partial(PPOWorker, initial_policy=initial_policy)
    with start_worker_pool(config, game, create_worker, run_directory) as worker_pool:
        yield DistributedPPO(
            coordinator=coordinator,
            worker_pool=worker_pool,
            device_spec=factory.device_spec,
            env_count=factory.env_count,
            timer=factory.timer,
        )
