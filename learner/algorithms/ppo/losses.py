"""The PPO loss. Every term is per sample, with shape `[row]`."""

from typing import NamedTuple

import torch
from torch import Tensor

from ...common.tensors import Scalar
from .hyperparameters import Hyperparameters
from .train_batch import TrainBatch

MAX_LOG_RATIO = 20  # keeps the ratio finite, also in padding rows


class LossMetrics(NamedTuple):
    """The logged quantities. The field names are the names of the metrics."""

    policy_loss: Tensor
    value_loss: Tensor
    entropy: Tensor
    approx_kl: Tensor
    clip_fraction: Tensor


def compute_policy_loss(ratio: Tensor, advantage: Tensor, clip_range: Scalar) -> Tensor:
    """-min(r A, clamp(r, 1 - ε, 1 + ε) A), where ε is `clip_range`."""
    epsilon = torch.as_tensor(clip_range, device=ratio.device)
    return -torch.minimum(ratio * advantage, ratio.clamp(1 - epsilon, 1 + epsilon) * advantage)


def compute_value_loss(
    value: Tensor, old_value: Tensor, value_target: Tensor, clip_range: Scalar
) -> Tensor:
    """max((V - R)², (clamp(V, V_old - ε, V_old + ε) - R)²) / 2, where ε is `clip_range`."""
    epsilon = torch.as_tensor(clip_range, device=value.device)
    clipped_value = old_value + (value - old_value).clamp(-epsilon, epsilon)
    squared_error = (value - value_target).square()
    clipped_squared_error = (clipped_value - value_target).square()
    return 0.5 * torch.maximum(squared_error, clipped_squared_error)


def compute_ppo_loss(
    minibatch: TrainBatch,
    hyperparameters: Hyperparameters,
    *,
    log_prob: Tensor,
    entropy: Tensor,
    value: Tensor,
    clip_range_vf: Scalar,
    bc_loss: Tensor | None,
) -> tuple[Tensor, LossMetrics]:
    """policy_loss + vf_coef value_loss - ent_coef entropy + bc_coef bc_loss, and its metrics.

    `log_prob`, `entropy` and `value` come from the current network, and `minibatch` has those from
    the rollout. `clip_range_vf` is in the units of `value`.
    """
    log_ratio = (log_prob - minibatch.log_prob).clamp(max=MAX_LOG_RATIO)
    ratio = log_ratio.exp()
    policy_loss = compute_policy_loss(ratio, minibatch.advantage, hyperparameters.clip_range)
    value_loss = compute_value_loss(value, minibatch.value, minibatch.value_target, clip_range_vf)
    loss = policy_loss + hyperparameters.vf_coef * value_loss - hyperparameters.ent_coef * entropy
    if bc_loss is not None:
        loss = loss + hyperparameters.bc_coef * bc_loss
    with torch.no_grad():
        metrics = LossMetrics(
            policy_loss=policy_loss,
            value_loss=value_loss,
            entropy=entropy,
            approx_kl=ratio - 1 - log_ratio,
            clip_fraction=((ratio - 1).abs() > hyperparameters.clip_range).float(),
        )
    return loss, metrics
