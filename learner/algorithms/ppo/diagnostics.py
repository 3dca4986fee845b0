"""The credit assignment diagnostics that `--credit` logs. `is_valid` selects the rows to use."""

from collections.abc import Callable

import torch
from torch import Tensor


def compute_agent_advantage_metrics(
    advantage: Tensor, agent_index: Tensor, is_valid: Tensor
) -> dict[str, float]:
    """Return "advantage.N" for each agent N: its mean advantage, minus the mean of all agents."""
    overall_mean = advantage[is_valid].mean()
    return {
        f"advantage.{index}": (advantage[row_mask].mean() - overall_mean).item()
        for index, row_mask in _get_agent_row_masks(agent_index, is_valid).items()
    }


def compute_gradient_agreement_metrics(
    compute_policy_gradient: Callable[[Tensor], Tensor], agent_index: Tensor, is_valid: Tensor
) -> dict[str, float]:
    """Return "gradient_agreement", the mean cosine similarity of two agents' policy gradients.

    `compute_policy_gradient(row_mask)` returns one flat vector. With one agent, the result is {}.
    """
    row_masks = _get_agent_row_masks(agent_index, is_valid).values()
    agent_count = len(row_masks)
    if agent_count < 2:
        return {}
    gradients = torch.stack([compute_policy_gradient(row_mask) for row_mask in row_masks])
    directions = torch.nn.functional.normalize(gradients)
    cosines = (directions @ directions.T).fill_diagonal_(0)
    return {"gradient_agreement": cosines.sum().item() / (agent_count * (agent_count - 1))}


def _get_agent_row_masks(agent_index: Tensor, is_valid: Tensor) -> dict[int, Tensor]:
    present_indices = agent_index[is_valid].unique().tolist()
    return {index: is_valid & (agent_index == index) for index in present_indices}
