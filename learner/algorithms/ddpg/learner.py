"""The off-policy training iteration: collect transitions, store them, and update from replay."""

from typing import Generic, TypeVar

import torch

from ....core.common.state import StateDict
from ....core.policies.neural import NeuralPolicy
from ...common.phase_timer import PhaseTimer
from ...common.schedules import Schedule
from ..base import IterationResult
from .algorithm import DDPG, UpdateMetrics, get_exploration_scale
from .collector import TransitionSource
from .replay_buffer import ReplayBuffer

WARM_UP_MINIBATCH_COUNT = 10  # updates start once the buffer holds this many minibatches

SourceT = TypeVar("SourceT", bound=TransitionSource)


class DDPGLearner(Generic[SourceT]):
    """A `Learner`. `step_budget` is the run's budget in samples, or None if it is in minutes."""

    def __init__(
        self,
        *,
        collector: SourceT,
        buffer: ReplayBuffer,
        ddpg: DDPG,
        task_name: str,
        step_budget: int | None,
        env_count: int,
        thread_count: int,
        timer: PhaseTimer,
    ) -> None:
        self.collector = collector
        self.buffer = buffer
        self.ddpg = ddpg
        self.device_spec = ddpg.actor.device_spec
        self.env_count = env_count
        self.thread_count = thread_count
        self.timer = timer
        self._schedule = Schedule(ddpg.optimizer_config.schedule)
        self._task_name = task_name
        self._step_budget = step_budget

    def run_iteration(self, progress: float) -> IterationResult:
        """Step the envs several times, with `epochs` updates after each step."""
        config = self.ddpg.config
        learning_rate_scale = self._schedule.get_learning_rate_scale(progress)
        exploration_scale = get_exploration_scale(config.exploration_fraction, progress)
        noise_scale = config.final_noise + exploration_scale * (config.noise - config.final_noise)
        warm_up_size = min(WARM_UP_MINIBATCH_COUNT * config.minibatch, self.buffer.capacity)

        sample_count = 0
        env_step_count = 0
        updates: list[UpdateMetrics] = []
        for transitions in self.collector.collect_transitions(noise_scale):
            self.buffer.add_transitions(transitions)
            self.ddpg.update_normalizers(transitions)
            sample_count += int(transitions.is_alive.sum())
            env_step_count += len(transitions.obs)
            if len(self.buffer) >= warm_up_size:
                for _ in range(config.epochs):
                    update = self.ddpg.update_networks(self.buffer, progress, learning_rate_scale)
                    updates.append(update)
            if self._step_budget and sample_count >= (1 - progress) * self._step_budget:
                break

        metrics = {
            "noise": noise_scale,
            "learning_rate": learning_rate_scale * self.ddpg.optimizer_config.learning_rate,
        }
        if updates:
            metrics["value_loss"] = _compute_mean([update.value_loss for update in updates])
            metrics["mean_q"] = _compute_mean([update.mean_q for update in updates])
        episode_stats = self.collector.pop_episode_stats()
        self._schedule.record_episodes([episode_stats], progress)
        return IterationResult(
            sample_count=sample_count,
            env_step_count=env_step_count,
            metrics=metrics,
            episode_stats={self._task_name: episode_stats},
        )

    def export_policy(self) -> NeuralPolicy:
        return self.ddpg.actor.export_policy()

    def state_dict(self) -> StateDict:
        return {
            "ddpg": self.ddpg.state_dict(),
            "schedule": self._schedule.state_dict(),
            "collector": self.collector.state_dict(),
            "buffer": self.buffer.state_dict(),
        }

    def load_state_dict(self, state: StateDict) -> None:
        self.ddpg.load_state_dict(state["ddpg"])
        self._schedule.load_state_dict(state["schedule"])
        self.collector.load_state_dict(state["collector"])
        self.buffer.load_state_dict(state["buffer"])


def _compute_mean(scalars: list[torch.Tensor]) -> float:
    return torch.stack(scalars).mean().item()
