"""Steps a batch of envs with the actors, and returns the transitions."""

from collections.abc import Iterator
from typing import Protocol

import numpy as np
import torch

from ....core.common.state import StateDict, Stateful
from ....core.envs.episode_stats import EpisodeStats
from ...collection.task_env import TaskEnv
from ...common.phase_timer import PhaseTimer
from .actor import Actor, to_agent_major
from .replay_buffer import Transitions

STEPS_PER_ITERATION = 16


class TransitionSource(Stateful, Protocol):
    """Where `DDPGLearner` gets its transitions: from local envs, or from Ray workers."""

    def collect_transitions(self, noise_scale: float) -> Iterator[Transitions]:
        """Yield one iteration's transitions, a step of a batch of envs at a time."""
        ...

    def pop_episode_stats(self) -> EpisodeStats:
        """Return the statistics of the episodes that ended in the last `collect_transitions`."""
        ...


class TransitionCollector:
    """The local `TransitionSource`. The first `actor.agent_count` agents of each env learn."""

    def __init__(self, task_env: TaskEnv, actor: Actor, timer: PhaseTimer) -> None:
        self.task_env = task_env
        self._actor = actor
        self._timer = timer

    def collect_transitions(self, noise_scale: float) -> Iterator[Transitions]:
        """Step lazily, so that each step uses the weights of the updates before it."""
        for _ in range(STEPS_PER_ITERATION):
            yield self.step_envs(noise_scale)

    def pop_episode_stats(self) -> EpisodeStats:
        return self.task_env.pop_episode_stats()

    @torch.no_grad()
    def step_envs(self, noise_scale: float) -> Transitions:
        """Step each env once."""
        task_env = self.task_env
        learning_agents = np.s_[:, : self._actor.agent_count]
        obs = task_env.step.obs[learning_agents].copy()
        action_mask = task_env.step.mask[learning_agents].copy()
        is_alive = task_env.step.alive[learning_agents].copy()
        actions = self._sample_actions(obs, action_mask, noise_scale)
        env_actions = task_env.lineup.compute_actions(task_env.step)  # fills in the opponents'
        self._write_env_actions(actions, env_actions[learning_agents])
        self._timer.end_phase("inference")

        reward, ended_envs = task_env.step_envs(env_actions)
        step = task_env.step
        next_obs = step.obs[learning_agents].copy()
        next_action_mask = step.mask[learning_agents].copy()
        next_is_alive = step.alive[learning_agents].copy()
        # These envs have been reset. They report no final mask, so the last one stands in for it.
        next_obs[ended_envs] = step.final_obs[learning_agents][ended_envs]
        next_action_mask[ended_envs] = action_mask[ended_envs]
        next_is_alive[ended_envs] = is_alive[ended_envs]
        transitions = Transitions(
            obs=obs,
            action_mask=action_mask,
            is_alive=is_alive,
            actions=actions * is_alive[..., None],
            reward=reward[learning_agents].copy(),
            is_terminated=step.terminated.copy(),
            next_obs=next_obs,
            next_action_mask=next_action_mask,
            next_is_alive=next_is_alive,
        )
        task_env.lineup.assign_policies(step)
        self._timer.end_phase("step")
        return transitions

    def _sample_actions(
        self, obs: np.ndarray, action_mask: np.ndarray, noise_scale: float
    ) -> np.ndarray:
        """Return action vectors `[env, agent, action_size]`."""
        actor = self._actor
        outputs = actor.network.forward(actor.convert_observations(obs), actor.network.weights)
        mask_tensor = to_agent_major(action_mask, actor.device_spec.device)
        return actor.sample_actions(outputs, mask_tensor, noise_scale).movedim(-1, 0).cpu().numpy()

    def _write_env_actions(self, actions: np.ndarray, env_actions: np.ndarray) -> None:
        """Convert action vectors to `env_actions[env, agent, head]`."""
        layout = self._actor.layout
        if layout.is_continuous:
            env_actions[:] = layout.scale_actions(np.nan_to_num(actions))
            return
        head_starts = np.cumsum(layout.heads)[:-1]
        for head_index, one_hot in enumerate(np.split(actions, head_starts, axis=2)):
            env_actions[..., head_index] = one_hot.argmax(axis=2)

    def state_dict(self) -> StateDict:
        return self.task_env.state_dict()

    def load_state_dict(self, state: StateDict) -> None:
        """A run with workers saves no env state, so resuming it starts new episodes."""
        if state:
            self.task_env.load_state_dict(state)
