"""The interface between an actor-critic network and the code that collects for it or trains it."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from ...core.common.state import Arrays
from ...core.envs.base import Layout
from ...core.policies.base import StochasticPolicy
from ...core.policies.neural import NeuralPolicy
from ...core.policies.normalization import STATISTIC_NAMES, normalize_obs
from ..common.feature_normalizer import FeatureMoments

# On a GPU, up to this many roles each run all rows, which costs less than selecting their own.
MAX_MASKED_ROLE_COUNT = 8

InputMoments = tuple[FeatureMoments, ...]  # one for each input that a network normalizes


class PolicyInput(NamedTuple):
    """A network's input, with one row per agent step. A field that is not used is None.

    For a recurrent network, the rows are sequences of equal length, one after another, and
    `hidden_state` has one row per sequence: its state before the first step.
    """

    obs: Tensor  # [row, feature]
    critic_state: Tensor | None = None  # [row, feature]: the input of a centralized critic
    hidden_state: Tensor | None = None  # float32 [sequence, hidden_size]
    is_first: Tensor | None = None  # bool [row]: the step starts an episode
    agent_index: Tensor | None = None  # int64 [row]: within the env; it selects the agent's role


class TorchPolicy(StochasticPolicy):
    """Runs a torch `module` that numpy cannot run, with the weights in `arrays`."""

    def __init__(self, layout: Layout, module: nn.Module, arrays: Arrays) -> None:
        super().__init__(layout)
        weight_names = arrays.keys() - STATISTIC_NAMES
        module.load_state_dict({name: torch.tensor(arrays[name]) for name in weight_names})
        self.module = module
        self.arrays = arrays

    @torch.no_grad()
    def compute_logits(self, obs: np.ndarray, hidden_state: np.ndarray) -> np.ndarray:
        return self.module(torch.from_numpy(normalize_obs(obs, self.arrays))).numpy()


ExportedPolicy = NeuralPolicy | TorchPolicy


class ActorCritic(nn.Module, ABC):
    """A policy and a value function for the game that `layout` describes.

    `hidden_size` is the size of the recurrent state, or 0 for a feedforward network.
    `roles[agent_index]` selects an agent's parameters; it is empty if all agents share them.
    """

    def __init__(self, layout: Layout, hidden_size: int = 0, roles: tuple[int, ...] = ()) -> None:
        super().__init__()
        self.layout = layout
        self.hidden_size = hidden_size
        self.roles = roles

    @property
    def has_static_shapes(self) -> bool:
        """Whether on a GPU the input shapes determine all others, as a CUDA graph requires."""
        return len(set(self.roles)) <= MAX_MASKED_ROLE_COUNT

    @abstractmethod
    def forward(self, inputs: PolicyInput) -> tuple[Tensor, Tensor, Tensor | None]:
        """Return the logits, the normalized value and the last hidden state, all in float32.

        Their shapes are `[row, sum(heads)]`, `[row]` and `[sequence, hidden_size]`.
        """

    @abstractmethod
    def get_muon_parameters(self) -> list[nn.Parameter]:
        """Return the trainable hidden weight matrices, in the order of `parameters()`."""

    @abstractmethod
    def get_critic_parameters(self) -> list[nn.Parameter]:
        """Return the parameters of a separate critic, which can have its own learning rate."""

    @abstractmethod
    def export_weights(self) -> Arrays:
        """Return copies of the actor's weights, under their names in a policy file."""

    @abstractmethod
    def build_policy(self, weights: Arrays) -> ExportedPolicy:
        """Return a frozen policy with `weights`, from an earlier call of `export_weights`."""

    def export_policy(self) -> ExportedPolicy:
        """Return a frozen copy of the current policy."""
        return self.build_policy(self.export_weights())

    def get_input_dtype(self, compute_dtype: torch.dtype) -> torch.dtype:
        """Return the dtype in which a collector must store `obs` and `critic_state`."""
        return compute_dtype

    def compute_input_moments(self, inputs: PolicyInput, is_valid: Tensor) -> InputMoments:
        """Return the moments of the valid rows, if the network normalizes its inputs."""
        return ()

    def update_input_statistics(self, moments: InputMoments) -> None:
        """Add `moments` to the statistics by which the network normalizes its inputs."""

    def symmetrize_weights(self) -> None:
        """Make the weights exactly mirror-equivariant, if the network has that constraint."""

    def symmetrize_gradients(self) -> None:
        """Make the gradients exactly mirror-equivariant, if the network has that constraint."""
