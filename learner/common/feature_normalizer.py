"""Running means and standard deviations of input features, kept separately for each role."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from ...core.common.state import Arrays
from ...core.policies.normalization import MAX_STANDARD_SCORE, OBS_COUNT, OBS_MEAN, OBS_SCALE
from .tensors import copy_to_arrays

# A standard deviation below this fraction of the mean is the rounding error of a constant feature.
# There is no absolute threshold, because it would depend on the feature's unit.
MIN_RELATIVE_STD = 1e-12
MIN_STD = torch.finfo(torch.float32).tiny  # keeps 1 / std finite in float32


@dataclass(frozen=True)
class FeatureMoments:
    """Float64 moments about the mean, which stay precise if the mean dwarfs the deviations."""

    count: Tensor  # [role, 1]
    mean: Tensor  # [role, feature]
    squared_deviation_sum: Tensor  # [role, feature]

    def __add__(self, other: "FeatureMoments") -> "FeatureMoments":
        """Return the moments of the union of both samples (Chan's parallel algorithm)."""
        count = self.count + other.count
        other_fraction = other.count / count.clamp(min=1)
        mean_difference = other.mean - self.mean
        between_sum = mean_difference.square() * self.count * other_fraction
        return FeatureMoments(
            count=count,
            mean=self.mean + mean_difference * other_fraction,
            squared_deviation_sum=(
                self.squared_deviation_sum + other.squared_deviation_sum + between_sum
            ),
        )


class FeatureNormalizer(nn.Module):
    """Standardizes features as `core.policies.normalization.normalize_obs` does.

    `roles[agent_index]` selects an agent's statistics, and is empty if all agents share them. A
    feature that has not varied is mapped to 0, so before the first update all features are.
    """

    def __init__(self, feature_count: int, roles: tuple[int, ...]) -> None:
        super().__init__()
        self._prefixes = [f"{role}/" for role in range(max(roles) + 1)] if roles else [""]
        shape = (len(self._prefixes), feature_count)
        self.roles = nn.Buffer(torch.tensor(roles, dtype=torch.int64), persistent=False)
        self.count = nn.Buffer(torch.zeros((len(self._prefixes), 1), dtype=torch.float64))
        self.mean = nn.Buffer(torch.zeros(shape, dtype=torch.float64))
        self.squared_deviation_sum = nn.Buffer(torch.zeros(shape, dtype=torch.float64))
        self.scale = nn.Buffer(torch.zeros(shape))

    def forward(self, features: Tensor, agent_index: Tensor | None) -> Tensor:
        """Standardize float32 `features[..., feature]`; `agent_index` broadcasts to `[...]`."""
        role_index = self._get_role_index(agent_index)
        standard_scores = (features - self.mean.float()[role_index]) * self.scale[role_index]
        return standard_scores.clamp(-MAX_STANDARD_SCORE, MAX_STANDARD_SCORE)

    def compute_moments(
        self, features: Tensor, agent_index: Tensor | None, is_valid: Tensor
    ) -> FeatureMoments:
        """Return the moments of `features[row, feature]` over the rows that are `is_valid`."""
        role_index = self._get_role_index(agent_index)
        all_roles = torch.arange(len(self.count), device=features.device)
        membership = ((all_roles[:, None] == role_index) & is_valid).double()  # [role, row]
        values = features.double()
        count = membership.sum(1, keepdim=True)
        mean = membership @ values / count.clamp(min=1)
        return FeatureMoments(count, mean, membership @ (values - mean[role_index]).square())

    def update_statistics(self, new_moments: FeatureMoments) -> None:
        moments = FeatureMoments(self.count, self.mean, self.squared_deviation_sum) + new_moments
        self.count.copy_(moments.count)
        self.mean.copy_(moments.mean)
        self.squared_deviation_sum.copy_(moments.squared_deviation_sum)
        std = (self.squared_deviation_sum / self.count.clamp(min=1)).sqrt()
        has_varied = std > (MIN_RELATIVE_STD * self.mean.abs()).clamp(min=MIN_STD)
        self.scale.copy_(torch.where(has_varied, std.reciprocal(), 0))

    def export_statistics(self) -> Arrays:
        """Return copies of the statistics, under their names in a policy file."""
        tensors = {}
        for role, prefix in enumerate(self._prefixes):
            tensors[prefix + OBS_MEAN] = self.mean[role].float()
            tensors[prefix + OBS_SCALE] = self.scale[role]
            tensors[prefix + OBS_COUNT] = self.count[role].float()
        return copy_to_arrays(tensors)

    def import_statistics(self, arrays: Arrays) -> None:
        """Continue from a policy's statistics. Shared statistics apply to every role."""
        for role, prefix in enumerate(self._prefixes):
            source_prefix = "" if OBS_MEAN in arrays else prefix
            self.mean[role] = torch.tensor(arrays[source_prefix + OBS_MEAN])
            self.scale[role] = torch.tensor(arrays[source_prefix + OBS_SCALE])
            self.count[role] = torch.tensor(arrays[source_prefix + OBS_COUNT])
        variance = torch.where(self.scale > 0, self.scale.double() ** -2, 0)
        self.squared_deviation_sum.copy_(self.count * variance)

    def _get_role_index(self, agent_index: Tensor | None) -> Tensor | int:
        return self.roles[agent_index] if len(self.roles) else 0
