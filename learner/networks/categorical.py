"""Masked categorical action heads: in C on the CPU, and in torch on other devices.

`logits` and `action_mask` are `[row, sum(heads)]`, where `heads` gives each head's choice count.
"""

from typing import Any, cast

import torch
from torch import Tensor

from ...kernels.cpu.native import MaskedCategorical
from ..common.tensors import is_eager_on_cpu

Heads = tuple[int, ...]

MASKED_LOGIT = -1e30
MIN_ENTROPY_LOG_PROB = -1e4  # keeps the entropy's gradient finite for masked choices


def sample_actions(
    logits: Tensor, action_mask: Tensor, heads: Heads, noise: Tensor
) -> tuple[Tensor, Tensor]:
    """Return actions `[row, head]` and their joint log-probability `[row]`.

    `noise[head, row]` is uniform in [0, 1).
    """
    if not is_eager_on_cpu(logits):
        return sample_actions_in_torch(logits, action_mask, heads, noise)
    actions = torch.empty((len(logits), len(heads)), dtype=torch.int32)
    distribution = _create_native_distribution(logits, action_mask, heads)
    log_prob, _ = distribution.forward(actions.numpy(), noise.numpy())
    return actions, torch.from_numpy(log_prob)


def evaluate_actions(
    logits: Tensor, action_mask: Tensor, heads: Heads, actions: Tensor
) -> tuple[Tensor, Tensor]:
    """Return the joint log-probability of `actions` and the entropy. Both are differentiable."""
    if not is_eager_on_cpu(logits):
        return evaluate_actions_in_torch(logits, action_mask, heads, actions)
    return cast(tuple[Tensor, Tensor], _NativeEvaluation.apply(logits, action_mask, heads, actions))


def sample_actions_in_torch(
    logits: Tensor, action_mask: Tensor, heads: Heads, noise: Tensor
) -> tuple[Tensor, Tensor]:
    """`sample_actions` for any device, by inverting each head's cumulative distribution."""
    log_probs = _compute_log_probs(logits, action_mask, heads)
    probs = log_probs.exp()
    choice_count = probs.shape[2]
    # An exclusive cumulative sum. On a GPU, `cumsum` is slow along a short axis.
    is_earlier = probs.new_ones(choice_count, choice_count).triu(1)
    if torch.compiler.is_compiling():  # a matrix product would not be fused
        cumulative_probs = (probs[..., None] * is_earlier).sum(2)
    else:
        cumulative_probs = probs @ is_earlier
    is_reached = (probs > 0) & (cumulative_probs <= noise.T[..., None])
    choice_indices = torch.arange(choice_count, dtype=torch.int32, device=probs.device)
    actions = (is_reached * choice_indices).amax(2)
    return actions, _compute_joint_log_prob(log_probs, actions)


def evaluate_actions_in_torch(
    logits: Tensor, action_mask: Tensor, heads: Heads, actions: Tensor
) -> tuple[Tensor, Tensor]:
    """`evaluate_actions` for any device."""
    log_probs = _compute_log_probs(logits, action_mask, heads)
    log_prob = _compute_joint_log_prob(log_probs, actions)
    entropy = -(log_probs.exp() * log_probs.clamp(min=MIN_ENTROPY_LOG_PROB)).sum(2).sum(1)
    return log_prob, entropy


class _NativeEvaluation(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, logits: Tensor, action_mask: Tensor, heads: Heads, actions: Tensor
    ) -> tuple[Tensor, Tensor]:
        ctx.distribution = _create_native_distribution(logits, action_mask, heads)
        ctx.actions = actions.numpy()
        ctx.logit_count = logits.shape[1]
        log_prob, entropy = ctx.distribution.forward(ctx.actions)
        return torch.from_numpy(log_prob), torch.from_numpy(entropy)

    @staticmethod
    def backward(ctx: Any, *grad_outputs: Tensor) -> tuple[Tensor, None, None, None]:
        grad_log_prob, grad_entropy = grad_outputs
        grad_rows = torch.empty(ctx.distribution.shape)
        ctx.distribution.backward(
            ctx.actions,
            grad_log_prob.contiguous().numpy(),
            grad_entropy.contiguous().numpy(),
            grad_rows.numpy(),
        )
        return grad_rows[:, : ctx.logit_count], None, None, None


def _create_native_distribution(
    logits: Tensor, action_mask: Tensor, heads: Heads
) -> MaskedCategorical:
    rows = _get_contiguous_rows(logits.detach())
    return MaskedCategorical(rows.numpy(), action_mask.numpy(), heads, torch.get_num_threads())


def _get_contiguous_rows(logits: Tensor) -> Tensor:
    """Return a contiguous matrix whose first columns are `logits`. The C code ignores the rest.

    If `logits` is the first columns of a network's outputs, this is a view of those outputs.
    """
    row_count, logit_count = logits.shape
    row_stride, column_stride = logits.stride()
    if column_stride == 1 and row_stride > logit_count:
        end_offset = logits.storage_offset() + row_count * row_stride
        if end_offset * logits.element_size() <= logits.untyped_storage().nbytes():
            return logits.as_strided((row_count, row_stride), (row_stride, 1))
    return logits.contiguous()


def _compute_log_probs(logits: Tensor, action_mask: Tensor, heads: Heads) -> Tensor:
    """Return log-probabilities `[row, head, choice]`, with each head padded by masked choices."""
    masked_logits = torch.where(action_mask, logits, MASKED_LOGIT)
    head_logits = [
        torch.nn.functional.pad(choices, (0, max(heads) - choices.shape[1]), value=MASKED_LOGIT)
        for choices in masked_logits.split_with_sizes(heads, dim=1)
    ]
    return torch.stack(head_logits, 1).log_softmax(2)


def _compute_joint_log_prob(log_probs: Tensor, actions: Tensor) -> Tensor:
    # Unlike `gather`, this has a gradient that `torch.compile` fuses with the softmax's.
    is_chosen = actions[..., None] == torch.arange(log_probs.shape[2], device=actions.device)
    return torch.where(is_chosen, log_probs, 0.0).sum(2).sum(1)
