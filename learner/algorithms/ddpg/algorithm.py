"""The DDPG and MADDPG update. Tensors are `[agent, ..., row]`, as in `actor.py`."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ....core.common.state import StateDict
from ...common.phase_timer import PhaseTimer
from ...config.sections import DDPGConfig, OptimizerConfig
from ...networks.batched_mlp import BatchedMlp
from .actor import Actor, to_agent_major
from .replay_buffer import ReplayBuffer, Transitions
from .reward_normalizer import RewardNormalizer

INITIAL_CORRECTION_EXPONENT = 0.4  # beta of prioritized replay; it is annealed to 1
STD_EPSILON = 1e-6


class UpdateMetrics(NamedTuple):
    """Scalars that stay on the device, so that an update does not wait for a GPU."""

    value_loss: Tensor
    mean_q: Tensor


def get_exploration_scale(exploration_fraction: float, progress: float) -> float:
    """Return a factor that falls linearly from 1 to 0 over `exploration_fraction` of the budget."""
    if not exploration_fraction:
        return 0
    return max(1 - progress / exploration_fraction, 0)


def compute_optimism_weights(q_values: Tensor, optimism: float) -> Tensor:
    """Return sample weights `[agent, row]` with mean 1, which favor the highest Q-values.

    Ascending the weighted mean of Q ascends log E[exp(optimism * Q / std(Q))].
    """
    std = q_values.std(1, correction=0, keepdim=True)
    return (optimism * q_values / (std + STD_EPSILON)).softmax(1) * q_values.shape[1]


class DDPG:
    """Trains one critic per agent, and the actors against them.

    With `has_central_critic` (MADDPG), each critic sees the observations and actions of all the
    learning agents. Otherwise it sees only those of its agent.
    """

    def __init__(
        self,
        *,
        actor: Actor,
        critic: BatchedMlp,
        has_central_critic: bool,
        config: DDPGConfig,
        optimizer_config: OptimizerConfig,
        replay_rng: np.random.Generator,
        timer: PhaseTimer,
    ) -> None:
        self.actor = actor
        self.critic = critic
        self.config = config
        self.optimizer_config = optimizer_config
        self._has_central_critic = has_central_critic
        self._replay_rng = replay_rng
        self._timer = timer
        self._device = actor.device_spec.device
        # [critic, agent, 1, 1]: 1 where the agent is the critic's.
        self._agent_identity = torch.eye(actor.agent_count, device=self._device)[..., None, None]
        self._reward_normalizer = None
        if config.reward_normalization == "running":
            self._reward_normalizer = RewardNormalizer(actor.agent_count)

    def update_normalizers(self, transitions: Transitions) -> None:
        """Add new `transitions` to the statistics. The replay buffer holds raw values."""
        self.actor.update_obs_statistics(transitions.obs, transitions.is_alive)
        if self._reward_normalizer is not None:
            self._reward_normalizer.update_statistics(transitions.reward)

    def compute_q_values(
        self, obs: Tensor, actions: Tensor, weights: Tensor, policy_actions: Tensor | None = None
    ) -> Tensor:
        """Return each agent's Q-value `[agent, row]`, with the critic parameters `weights`.

        With `policy_actions`, each critic evaluates its agent's action from there. A central
        critic still takes the other agents' actions from `actions`.
        """
        if self._has_central_critic:
            agent_count = self.actor.agent_count
            critic_obs = obs.flatten(0, 1).expand(agent_count, -1, -1)
            joint_actions = actions.expand(agent_count, -1, -1, -1)
            if policy_actions is not None:
                joint_actions = joint_actions.lerp(policy_actions[:, None], self._agent_identity)
            critic_actions = joint_actions.flatten(1, 2)
        else:
            critic_obs = obs
            critic_actions = actions if policy_actions is None else policy_actions
        inputs = torch.cat([critic_obs, critic_actions.to(obs.dtype)], 1)
        return self.critic.forward(inputs, weights)[:, 0]

    @torch.no_grad()
    def compute_targets(self, batch: Transitions) -> Tensor:
        """Return reward_scale * r + gamma * Q'(o', actor'(o')), as `[agent, row]`.

        Q' and actor' are the target networks. The second term is 0 at a termination.
        """
        actor = self.actor
        next_obs = actor.convert_observations(batch.next_obs)
        next_action_mask = to_agent_major(batch.next_action_mask, self._device)
        next_is_alive = to_agent_major(batch.next_is_alive, self._device)
        outputs = actor.network.forward(next_obs, actor.network.target_weights)
        next_actions = actor.sample_actions(outputs, next_action_mask, 0) * next_is_alive[:, None]
        next_q_values = self.compute_q_values(next_obs, next_actions, self.critic.target_weights)
        discount = self.config.gamma * ~to_agent_major(batch.is_terminated[:, None], self._device)
        reward = batch.reward
        if self._reward_normalizer is not None:
            reward = self._reward_normalizer.normalize_rewards(reward)
        return (
            self.config.reward_scale * to_agent_major(reward, self._device)
            + discount * next_q_values
        )

    def update_networks(
        self, buffer: ReplayBuffer, progress: float, learning_rate_scale: float
    ) -> UpdateMetrics:
        """Sample a minibatch, and take one gradient step for the critics and one for the actors."""
        initial_exponent = INITIAL_CORRECTION_EXPONENT
        correction_exponent = initial_exponent + progress * (1 - initial_exponent)
        indices, importance_weights = buffer.sample_indices(
            self.config.minibatch, correction_exponent, self._replay_rng
        )
        batch = buffer[indices]
        obs = self.actor.convert_observations(batch.obs)
        action_mask = to_agent_major(batch.action_mask, self._device)
        is_alive = to_agent_major(batch.is_alive, self._device)
        actions = to_agent_major(batch.actions, self._device)
        self._timer.end_phase("sampling")

        q_values = self.compute_q_values(obs, actions, self.critic.weights)
        td_errors = q_values - self.compute_targets(batch)
        sample_weights = to_agent_major(importance_weights[:, None], self._device)
        value_losses = (td_errors.square() * sample_weights).mean(1)
        rates = self.optimizer_config
        critic_learning_rate = rates.critic_learning_rate or rates.learning_rate
        self._apply_gradient(self.critic, value_losses, learning_rate_scale * critic_learning_rate)
        if buffer.is_prioritized:
            buffer.update_priorities(indices, td_errors.detach().abs().mean(0).cpu().numpy())
        self._timer.end_phase("critics")

        actor_losses, policy_q_values = self._compute_actor_losses(
            obs, action_mask, is_alive, actions, progress
        )
        actor_learning_rate = learning_rate_scale * rates.learning_rate
        self._apply_gradient(self.actor.network, actor_losses, actor_learning_rate)
        self._timer.end_phase("actors")
        return UpdateMetrics(
            value_loss=value_losses.detach().mean(), mean_q=policy_q_values.detach().mean()
        )

    def _compute_actor_losses(
        self, obs: Tensor, action_mask: Tensor, is_alive: Tensor, actions: Tensor, progress: float
    ) -> tuple[Tensor, Tensor]:
        """Return each agent's loss `[agent]`, and the Q-values `[agent, row]` of its policy."""
        actor = self.actor
        config = self.config
        outputs = actor.network.forward(obs, actor.network.weights)
        # Discrete actions are sampled from the softmax, and continuous ones are deterministic.
        noise_scale = 0 if actor.layout.is_continuous else 1
        policy_actions = actor.sample_actions(outputs, action_mask, noise_scale)
        q_values = self.compute_q_values(obs, actions, self.critic.weights.detach(), policy_actions)
        optimism = config.optimism * get_exploration_scale(config.exploration_fraction, progress)
        sample_weights = compute_optimism_weights(q_values.detach(), optimism)
        output_penalty = config.actor_feature_reg * outputs.square().mean(1)
        losses = (output_penalty - sample_weights * q_values) * is_alive
        return losses.mean(1), q_values

    def _apply_gradient(self, network: BatchedMlp, losses: Tensor, learning_rate: float) -> None:
        (gradient,) = torch.autograd.grad(losses.sum(), network.weights)
        network.apply_gradient(
            gradient,
            learning_rate=learning_rate,
            max_grad_norm=self.optimizer_config.max_grad_norm,
            tau=self.config.tau,
        )

    def state_dict(self) -> StateDict:
        state = {
            "actor": self.actor.state_dict(),
            "critic": self.critic.state_dict(),
            "replay_rng": self._replay_rng.bit_generator.state,
        }
        if self._reward_normalizer is not None:
            state["reward_normalizer"] = self._reward_normalizer.state_dict()
        return state

    def load_state_dict(self, state: StateDict) -> None:
        self.actor.load_state_dict(state["actor"])
        self.critic.load_state_dict(state["critic"])
        self._replay_rng.bit_generator.state = state["replay_rng"]
        if self._reward_normalizer is not None:
            self._reward_normalizer.load_state_dict(state["reward_normalizer"])
