"""A separate value network: MAPPO's centralized critic, or the critic of a custom actor."""

import torch
from torch import Tensor

from ...core.envs.base import Layout
from ...core.policies.numpy_network import build_mlp_layers
from ..config.sections import NetworkConfig
from .base import PolicyInput
from .mlp import Mlp, PerRoleMlp, create_mlp


def create_critic(
    layout: Layout,
    config: NetworkConfig,
    critic_state_size: int,
    roles: tuple[int, ...],
    rng: torch.Generator,
) -> Mlp | PerRoleMlp:
    """Return a feedforward MLP with one output, whose input `config.critic` selects."""
    input_size = critic_state_size
    if config.critic != "global":
        input_size += len(layout.features)
    layers = build_mlp_layers(input_size, [config.width] * config.depth, 1, config.activation)
    return create_mlp(layers, rng, roles)


def compute_critic_value(
    critic: Mlp | PerRoleMlp, config: NetworkConfig, inputs: PolicyInput
) -> Tensor:
    """Return the value `[row]` from a `critic` that was created with `config`."""
    if inputs.critic_state is None:
        features = inputs.obs
    elif config.critic == "global":
        features = inputs.critic_state
    else:
        features = torch.cat([inputs.obs, inputs.critic_state], 1)
    outputs, _ = critic(PolicyInput(features, agent_index=inputs.agent_index))
    return outputs.squeeze(1)
