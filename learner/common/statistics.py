"""Means and variances as sums, which can be added across batches and workers."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

# The floor of a variance is relative to the mean square, so that it does not depend on the unit of
# the rewards. The absolute floor only keeps 0 / std finite in float32.
MIN_RELATIVE_VARIANCE = 1e-10
MIN_VARIANCE = 1e-50


@dataclass(frozen=True)
class Moments:
    """The count, sum and sum of squares of some values. With no values, mean is 0 and std is 1."""

    count: float = 0.0
    total: float = 0.0
    square_total: float = 0.0

    def __add__(self, other: "Moments") -> "Moments":
        return Moments(
            count=self.count + other.count,
            total=self.total + other.total,
            square_total=self.square_total + other.square_total,
        )

    def __mul__(self, weight: float) -> "Moments":
        return Moments(
            count=weight * self.count,
            total=weight * self.total,
            square_total=weight * self.square_total,
        )

    @property
    def mean(self) -> float:
        return self.total / self.count if self.count else 0.0

    @property
    def std(self) -> float:
        if not self.count:
            return 1.0
        mean_square = self.square_total / self.count
        variance = mean_square - self.mean * self.mean
        return math.sqrt(max(variance, MIN_RELATIVE_VARIANCE * mean_square, MIN_VARIANCE))


def compute_moments(values: Tensor, is_valid: Tensor) -> Moments:
    """Return the moments of `values[is_valid]`, summed in float64."""
    valid_values = (values * is_valid).double()
    sums = [is_valid.sum().double(), valid_values.sum(), (valid_values * values).sum()]
    count, total, square_total = torch.stack(sums).tolist()
    return Moments(count, total, square_total)


def compute_explained_variance(advantages: Moments, value_targets: Moments) -> float:
    """1 - Var(R - V) / Var(R), where R is the value target and R - V the advantage."""
    return 1 - (advantages.std / value_targets.std) ** 2
