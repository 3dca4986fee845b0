"""What PPO's update returns. Gradients and losses are sums, so those of workers can be added."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils import parameters_to_vector

from .losses import LossMetrics

LOSS_METRIC_NAMES = LossMetrics._fields


@dataclass(frozen=True)
class LossSums:
    """Each of LOSS_METRIC_NAMES, summed over `sample_count` samples."""

    sample_count: float = 0.0
    metric_sums: dict[str, float] = field(
        default_factory=lambda: dict.fromkeys(LOSS_METRIC_NAMES, 0.0)
    )

    @classmethod
    def from_tensor(cls, statistics: Tensor) -> "LossSums":
        """Read a result of `GradientSums.stack_statistics`, or a sum of such results."""
        sample_count, *metric_sums = statistics.tolist()
        return cls(sample_count, dict(zip(LOSS_METRIC_NAMES, metric_sums, strict=True)))

    def __add__(self, other: "LossSums") -> "LossSums":
        metric_sums = {
            name: total + other.metric_sums[name] for name, total in self.metric_sums.items()
        }
        return LossSums(self.sample_count + other.sample_count, metric_sums)

    def compute_means(self) -> dict[str, float]:
        divisor = max(self.sample_count, 1)
        return {name: total / divisor for name, total in self.metric_sums.items()}


@dataclass(frozen=True)
class GradientSums:
    """Sums over the valid samples of a minibatch, on the network's device."""

    gradients: tuple[Tensor, ...]  # one for each of `PPO.parameters`
    metric_sums: Tensor  # one element for each of LOSS_METRIC_NAMES
    sample_count: Tensor

    @classmethod
    def from_vector(cls, vector: np.ndarray, parameters: Sequence[Tensor]) -> "GradientSums":
        """Read a result of `to_vector`, or a sum of such results. `parameters` gives the shapes."""
        sizes = [parameter.numel() for parameter in parameters]
        sections = torch.from_numpy(vector).split([*sizes, 1, len(LOSS_METRIC_NAMES)])
        *flat_gradients, sample_count, metric_sums = sections
        gradients = tuple(
            gradient.view_as(parameter)
            for gradient, parameter in zip(flat_gradients, parameters, strict=True)
        )
        return cls(gradients, metric_sums, sample_count[0])

    def to_vector(self) -> np.ndarray:
        """Return all the sums as one float32 array, for sending to another process."""
        return parameters_to_vector([*self.gradients, self.stack_statistics()]).cpu().numpy()

    def stack_statistics(self) -> Tensor:
        """Return `sample_count` followed by `metric_sums`, without waiting for the device."""
        return torch.cat([self.sample_count[None], self.metric_sums])

    def get_loss_sums(self) -> LossSums:
        return LossSums.from_tensor(self.stack_statistics())


@dataclass(frozen=True)
class UpdateResult:
    """The result of all the epochs on one rollout."""

    sample_count: int  # in the rollout
    metrics: dict[str, float]
