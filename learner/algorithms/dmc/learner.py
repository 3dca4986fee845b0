"""The Deep Monte-Carlo training iteration, which overlaps self-play with training.

The queue holds `config.queue` rollouts, each requested with the weights that were current then.
Which weights play which episodes never depends on timing, so a run repeats and resumes exactly.
"""

import math
from collections import deque

import numpy as np

from ....core.common.state import StateDict
from ....core.doudizhu.network import QPlayer
from ....core.envs.episode_stats import EpisodeStats
from ...common.phase_timer import PhaseTimer
from ...common.schedules import Schedule
from ..base import IterationResult
from .actor import EpisodeBatch, RolloutRequest
from .algorithm import DMC
from .executor import PendingResult, RequestExecutor

SAMPLES_PER_EPISODE = 24  # approximate
MAX_DEALS_PER_REQUEST = 1024  # a larger rollout is split, so that several actors share it
EVALUATION_INTERVAL = 8  # rollouts


def derive_network_seed(run_seed: int) -> int:
    """Return the seed of the initial weights and of the minibatch order."""
    return _derive_seed(run_seed, spawn_key=(0, 0))


def derive_request_seed(run_seed: int, rollout_index: int, request_index: int) -> int:
    """Return a seed that differs from any that `furball eval` is likely to be given."""
    return _derive_seed(run_seed, spawn_key=(rollout_index + 1, request_index))


def _derive_seed(run_seed: int, spawn_key: tuple[int, int]) -> int:
    sequence = np.random.SeedSequence(run_seed, spawn_key=spawn_key)
    return int(sequence.generate_state(1, np.uint64)[0])


class DMCLearner:
    """A `Learner`. With Ray, a rollout has `config.rollout` samples for each worker."""

    def __init__(
        self,
        *,
        executor: RequestExecutor,
        dmc: DMC,
        task_name: str,
        seed: int,
        worker_count: int,
        thread_count: int,
        timer: PhaseTimer,
    ) -> None:
        self.dmc = dmc
        self.device_spec = dmc.device_spec
        self.env_count = max(dmc.config.rollout // SAMPLES_PER_EPISODE, 1)
        self.thread_count = thread_count
        self.timer = timer
        self._executor = executor
        self._schedule = Schedule(dmc.optimizer_config.schedule)
        self._task_name = task_name
        self._seed = seed
        self._worker_count = worker_count
        self._queue: deque[list[RolloutRequest]] = deque()  # the requests of each rollout
        self._pending_results: dict[int, PendingResult] = {}  # by the seed of the request
        self._requested_rollout_count = 0

    def run_iteration(self, progress: float) -> IterationResult:
        """Train on the oldest rollout of the queue."""
        batches = self.collect_rollout(progress)
        self.timer.end_phase("episodes")
        learning_rate_scale = self._schedule.get_learning_rate_scale(progress)
        value_loss = self.dmc.update_network(batches, learning_rate_scale)

        evaluation = sum((batch.evaluation for batch in batches), EpisodeStats())
        self._schedule.record_episodes([evaluation], progress)
        episode_count = sum(batch.episode_count for batch in batches)
        move_count = sum(batch.move_count for batch in batches)
        landlord_win_count = sum(batch.landlord_win_count for batch in batches)
        return IterationResult(
            sample_count=sum(len(batch.targets) for batch in batches),
            env_step_count=move_count,
            metrics={
                "value_loss": value_loss,
                "landlord_win_rate": landlord_win_count / episode_count,
                "moves_per_episode": move_count / episode_count,
                "learning_rate": learning_rate_scale * self.dmc.optimizer_config.learning_rate,
            },
            episode_stats={self._task_name: evaluation},
        )

    def collect_rollout(self, progress: float) -> list[EpisodeBatch]:
        """Fill the queue with requests for the current weights, and wait for the oldest rollout."""
        while len(self._queue) < self.dmc.config.queue:
            self._queue.append(self._create_requests(progress))
        for requests in self._queue:
            for request in requests:
                if request.seed not in self._pending_results:
                    self._pending_results[request.seed] = self._executor.submit_request(request)
        batches = []
        for request in self._queue.popleft():
            wait_for_result = self._pending_results.pop(request.seed)
            batches.append(wait_for_result())
        return batches

    def _create_requests(self, progress: float) -> list[RolloutRequest]:
        """Return the requests of the next rollout."""
        config = self.dmc.config
        rollout_index = self._requested_rollout_count
        self._requested_rollout_count += 1
        weights = self.dmc.export_weights()
        noise_scale = self._schedule.interpolate_value(config.noise, config.final_noise, progress)
        requests_per_worker = math.ceil(self.env_count / MAX_DEALS_PER_REQUEST)
        return [
            RolloutRequest(
                weights=weights,
                seed=derive_request_seed(self._seed, rollout_index, request_index),
                deal_count=self.env_count // requests_per_worker,
                noise_scale=noise_scale,
                has_evaluation=request_index == 0 and rollout_index % EVALUATION_INTERVAL == 0,
            )
            for request_index in range(requests_per_worker * max(self._worker_count, 1))
        ]

    def export_policy(self) -> QPlayer:
        return self.dmc.export_policy()

    def state_dict(self) -> StateDict:
        return {
            "dmc": self.dmc.state_dict(),
            "schedule": self._schedule.state_dict(),
            "requested_rollout_count": self._requested_rollout_count,
            "queue": [_serialize_requests(requests) for requests in self._queue],
        }

    def load_state_dict(self, state: StateDict) -> None:
        self.dmc.load_state_dict(state["dmc"])
        self._schedule.load_state_dict(state["schedule"])
        self._requested_rollout_count = state["requested_rollout_count"]
        self._queue = deque(_deserialize_requests(rollout) for rollout in state["queue"])


def _serialize_requests(requests: list[RolloutRequest]) -> StateDict:
    """The requests of one rollout share their weights, which are stored once."""
    return {
        "weights": requests[0].weights,
        "requests": [
            {
                "seed": request.seed,
                "deal_count": request.deal_count,
                "noise_scale": request.noise_scale,
                "has_evaluation": request.has_evaluation,
            }
            for request in requests
        ],
    }


def _deserialize_requests(state: StateDict) -> list[RolloutRequest]:
    return [
        RolloutRequest(
            weights=state["weights"],
            seed=request["seed"],
            deal_count=request["deal_count"],
            noise_scale=request["noise_scale"],
            has_evaluation=request["has_evaluation"],
        )
        for request in state["requests"]
    ]
