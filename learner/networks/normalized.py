"""Adds running normalization of the observation and the critic's state to any actor-critic."""

import torch
from torch import Tensor, nn

from ...core.common.state import Arrays
from ..common.feature_normalizer import FeatureNormalizer
from .base import ActorCritic, ExportedPolicy, InputMoments, PolicyInput


class NormalizedActorCritic(ActorCritic):
    """Takes float32 inputs, since bfloat16 rounds 300.5 to 300, and runs `network` in `dtype`."""

    def __init__(self, network: ActorCritic, critic_state_size: int, dtype: torch.dtype) -> None:
        super().__init__(network.layout, network.hidden_size, network.roles)
        self.network = network
        self.obs_normalizer = FeatureNormalizer(len(network.layout.features), network.roles)
        self.critic_state_normalizer = FeatureNormalizer(critic_state_size, network.roles)
        self._dtype = dtype

    @property
    def has_static_shapes(self) -> bool:
        return self.network.has_static_shapes

    def get_input_dtype(self, compute_dtype: torch.dtype) -> torch.dtype:
        return torch.float32

    def forward(self, inputs: PolicyInput) -> tuple[Tensor, Tensor, Tensor | None]:
        obs = self.obs_normalizer(inputs.obs, inputs.agent_index)
        inputs = inputs._replace(obs=obs.to(self._dtype))
        if inputs.critic_state is not None:
            critic_state = self.critic_state_normalizer(inputs.critic_state, inputs.agent_index)
            inputs = inputs._replace(critic_state=critic_state.to(self._dtype))
        return self.network(inputs)

    def compute_input_moments(self, inputs: PolicyInput, is_valid: Tensor) -> InputMoments:
        critic_state = inputs.obs[:, :0] if inputs.critic_state is None else inputs.critic_state
        return (
            self.obs_normalizer.compute_moments(inputs.obs, inputs.agent_index, is_valid),
            self.critic_state_normalizer.compute_moments(
                critic_state, inputs.agent_index, is_valid
            ),
        )

    def update_input_statistics(self, moments: InputMoments) -> None:
        obs_moments, critic_state_moments = moments
        self.obs_normalizer.update_statistics(obs_moments)
        self.critic_state_normalizer.update_statistics(critic_state_moments)

    def get_muon_parameters(self) -> list[nn.Parameter]:
        return self.network.get_muon_parameters()

    def get_critic_parameters(self) -> list[nn.Parameter]:
        return self.network.get_critic_parameters()

    def export_weights(self) -> Arrays:
        return self.network.export_weights() | self.obs_normalizer.export_statistics()

    def build_policy(self, weights: Arrays) -> ExportedPolicy:
        return self.network.build_policy(weights)
