"""The action distributions that a network's logits parameterize."""

import math
from abc import ABC, abstractmethod

import torch
from torch import Tensor

from ...core.envs.base import Layout
from ...core.policies.base import LOG_STD_RANGE
from . import categorical

LOG_SQRT_2PI = 0.5 * math.log(2 * math.pi)


class ActionDistribution(ABC):
    """Independent action heads. `logits` and `action_mask` are `[row, sum(heads)]`.

    The noise is drawn separately, so that sampling is deterministic and fits in a CUDA graph.
    """

    action_dtype: torch.dtype

    def __init__(self, heads: tuple[int, ...]) -> None:
        self.heads = heads

    @abstractmethod
    def sample_noise(self, row_count: int, rng: torch.Generator) -> Tensor:
        """Return the noise `[head, row]` for `sample_actions`, on the device of `rng`."""

    @abstractmethod
    def sample_actions(
        self, logits: Tensor, action_mask: Tensor, noise: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Return actions `[row, head]` and their joint log-probability `[row]`."""

    @abstractmethod
    def evaluate_actions(
        self, logits: Tensor, action_mask: Tensor, actions: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Return the joint log-probability of `actions` and the entropy, both `[row]`."""


class MaskedMultiCategorical(ActionDistribution):
    """Each head is a categorical distribution over its legal choices."""

    action_dtype = torch.int32

    def sample_noise(self, row_count: int, rng: torch.Generator) -> Tensor:
        return torch.rand((len(self.heads), row_count), generator=rng, device=rng.device)

    def sample_actions(
        self, logits: Tensor, action_mask: Tensor, noise: Tensor
    ) -> tuple[Tensor, Tensor]:
        return categorical.sample_actions(logits, action_mask, self.heads, noise)

    def evaluate_actions(
        self, logits: Tensor, action_mask: Tensor, actions: Tensor
    ) -> tuple[Tensor, Tensor]:
        return categorical.evaluate_actions(logits, action_mask, self.heads, actions)


class DiagonalGaussian(ActionDistribution):
    """Each head has two logits: a mean and a log standard deviation.

    Log-probabilities are those of the actions before they are clipped to the game's bounds.
    """

    action_dtype = torch.float32

    def sample_noise(self, row_count: int, rng: torch.Generator) -> Tensor:
        return torch.randn((len(self.heads), row_count), generator=rng, device=rng.device)

    def sample_actions(
        self, logits: Tensor, action_mask: Tensor, noise: Tensor
    ) -> tuple[Tensor, Tensor]:
        mean, log_std = _split_gaussian_logits(logits)
        actions = (mean + log_std.exp() * noise.T).contiguous()
        log_prob, _ = self.evaluate_actions(logits, action_mask, actions)
        return actions, log_prob

    def evaluate_actions(
        self, logits: Tensor, action_mask: Tensor, actions: Tensor
    ) -> tuple[Tensor, Tensor]:
        mean, log_std = _split_gaussian_logits(logits)
        half_squared_z_score = 0.5 * ((actions - mean) / log_std.exp()).square()
        log_normalizer = log_std + LOG_SQRT_2PI
        log_prob = -(half_squared_z_score + log_normalizer).sum(1)
        entropy = (log_normalizer + 0.5).sum(1)
        return log_prob, entropy


def create_distribution(layout: Layout) -> ActionDistribution:
    if layout.is_continuous:
        return DiagonalGaussian(layout.heads)
    return MaskedMultiCategorical(layout.heads)


def _split_gaussian_logits(logits: Tensor) -> tuple[Tensor, Tensor]:
    """Return the mean and the clamped log standard deviation, both `[row, head]`."""
    return logits[:, 0::2], logits[:, 1::2].clamp(*LOG_STD_RANGE)
