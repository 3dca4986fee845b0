"""The actors of all the learning agents: action selection, exploration noise and export.

Tensors are `[agent, ..., row]`, which keeps the short axes out of the inner loops. They hold only
the agents that learn; any others are part of the environment.
"""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from ....core.common.state import StateDict
from ....core.envs.base import Layout
from ....core.policies.neural import NeuralPolicy, build_policy
from ...common.device import DeviceSpec
from ...common.feature_normalizer import FeatureNormalizer
from ...common.tensors import copy_to_arrays, load_arrays, load_generator_state
from ...networks.batched_mlp import BatchedMlp

MASKED_LOGIT = -1e9
MIN_UNIFORM_SAMPLE = 1e-20  # keeps the logarithms of Gumbel noise finite


def to_agent_major(array: np.ndarray | Tensor, device: torch.device) -> Tensor:
    """Convert an array `[row, agent, ...]` to a contiguous tensor `[agent, ..., row]`."""
    tensor = torch.as_tensor(array, device=device)
    return tensor.flatten(1).T.contiguous().unflatten(0, array.shape[1:])


class Actor:
    """`roles` maps each agent of the env to a row of `network`; it is empty if all share one."""

    def __init__(
        self,
        *,
        network: BatchedMlp,
        layout: Layout,
        roles: tuple[int, ...],
        agent_count: int,
        device_spec: DeviceSpec,
        rng: torch.Generator,
        obs_normalizer: FeatureNormalizer | None = None,
    ) -> None:
        self.network = network
        self.layout = layout
        self.roles = roles
        self.agent_count = agent_count
        self.device_spec = device_spec
        self._rng = rng
        self._obs_normalizer = obs_normalizer
        self._agent_indices = torch.arange(agent_count, device=device_spec.device)

    def convert_observations(self, obs: np.ndarray) -> Tensor:
        """Convert `[row, agent, feature]` to the networks' scale, axis order, device and dtype."""
        tensor = torch.from_numpy(obs).to(self.device_spec.device)
        if self._obs_normalizer is not None:
            tensor = self._obs_normalizer(tensor, self._agent_indices)
        return to_agent_major(tensor, self.device_spec.device).to(self.device_spec.dtype)

    def update_obs_statistics(self, obs: np.ndarray, is_alive: np.ndarray) -> None:
        """Add the living agents' `obs[row, agent, feature]` to the statistics, if there are any."""
        if self._obs_normalizer is None:
            return
        device = self.device_spec.device
        moments = self._obs_normalizer.compute_moments(
            torch.tensor(obs, device=device).flatten(0, 1),  # a worker's arrays are read-only
            self._agent_indices.repeat(len(obs)),
            torch.tensor(is_alive, device=device).flatten(),
        )
        self._obs_normalizer.update_statistics(moments)

    def sample_actions(self, outputs: Tensor, action_mask: Tensor, noise_scale: float) -> Tensor:
        """Return differentiable actions `[agent, action_size, row]` from the network's outputs."""
        if self.layout.is_continuous:
            return self._sample_continuous_actions(outputs, noise_scale)
        return self._sample_discrete_actions(outputs, action_mask, noise_scale)

    def _sample_continuous_actions(self, outputs: Tensor, noise_scale: float) -> Tensor:
        """Return tanh of the outputs plus Gaussian noise, clamped to [-1, 1]."""
        actions = outputs.tanh()
        if not noise_scale:
            return actions
        noise = torch.randn(outputs.shape, generator=self._rng, device=outputs.device)
        return (actions + noise_scale * noise).clamp(-1, 1)

    def _sample_discrete_actions(
        self, logits: Tensor, action_mask: Tensor, noise_scale: float
    ) -> Tensor:
        """Return a straight-through Gumbel-softmax sample: one-hot, with the softmax's gradient."""
        if noise_scale:
            uniform = torch.rand(logits.shape, generator=self._rng, device=logits.device)
            logits = logits - noise_scale * uniform.clamp(min=MIN_UNIFORM_SAMPLE).log().neg().log()
        masked_logits = logits + MASKED_LOGIT * ~action_mask
        head_actions = []
        for head_logits in masked_logits.split(list(self.layout.heads), 1):
            one_hot = (head_logits == head_logits.amax(1, keepdim=True)).float()
            one_hot *= one_hot.cumsum(1) == 1  # breaks ties in favor of the first choice
            if head_logits.requires_grad:
                probabilities = head_logits.softmax(1)
                one_hot = one_hot + probabilities - probabilities.detach()
            head_actions.append(one_hot)
        return torch.cat(head_actions, 1) if len(head_actions) > 1 else head_actions[0]

    def export_policy(self) -> NeuralPolicy:
        """Return a greedy numpy policy.

        A policy file has a mean and a log standard deviation for each continuous head, so each
        output is duplicated. A greedy policy ignores the second.
        """
        *hidden_layers, output_layer = self.network.layers
        duplicated_names = ()
        if self.layout.is_continuous:
            output_size = sum(self.layout.heads)
            output_layer = replace(output_layer, output_size=output_size, activation="tanh")
            duplicated_names = (f"{len(hidden_layers)}.weight", f"{len(hidden_layers)}.bias")
        arrays = {}
        for role in range(self.network.role_count):
            prefix = f"{role}/" if self.roles else ""
            for name, array in self.network.export_weights(role).items():
                arrays[prefix + name] = array.repeat(2, 0) if name in duplicated_names else array
        if self._obs_normalizer is not None:
            arrays |= self._obs_normalizer.export_statistics()
        layers = (*hidden_layers, output_layer)
        return build_policy(self.layout, layers, arrays, self.roles, is_greedy=True)

    def model_state_dict(self) -> StateDict:
        """Return the part of the state that a worker needs to act."""
        return copy_to_arrays({"weights": self.network.weights, **self._get_statistic_tensors()})

    def load_model_state_dict(self, state: StateDict) -> None:
        load_arrays({"weights": self.network.weights, **self._get_statistic_tensors()}, state)

    def state_dict(self) -> StateDict:
        return {
            "network": self.network.state_dict(),
            "rng": self._rng.get_state().numpy(),
            **copy_to_arrays(self._get_statistic_tensors()),
        }

    def load_state_dict(self, state: StateDict) -> None:
        self.network.load_state_dict(state["network"])
        load_generator_state(self._rng, state["rng"])
        load_arrays(self._get_statistic_tensors(), state)

    def _get_statistic_tensors(self) -> dict[str, Tensor]:
        if self._obs_normalizer is None:
            return {}
        return self._obs_normalizer.state_dict(prefix="obs_normalizer.")
