"""Sides: the groups of agents of a one-team env whose returns are also reported separately.

An external game does not say who plays against whom, and the mean return over all agents of a
zero-sum game is always 0.
"""

import string
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

SIDE_RETURN_PREFIX = "return."  # of each side's return among the keys of `Env.totals`
MAX_SIDE_COUNT = 8
# Returns have a constant sum if the std of their mean is under this fraction of the sides' range.
MAX_CONSTANT_SUM_STD_FRACTION = 0.1


def group_sides(agent_names: Sequence[object], agent_types: np.ndarray) -> dict[str, np.ndarray]:
    """Return the agent indices of each side, by name: one side per type, or else per agent."""
    if len(agent_names) == 1:
        return {}
    group_indices = agent_types if agent_types.any() else np.arange(len(agent_names))
    groups = [np.flatnonzero(group_indices == index) for index in np.unique(group_indices)]
    first_names = [str(agent_names[group[0]]) for group in groups]
    base_names = [name.rstrip(string.digits).rstrip("_- ") for name in first_names]
    names = base_names if len(set(base_names) - {""}) == len(groups) else first_names
    return dict(zip(names[:MAX_SIDE_COUNT], groups, strict=False))


def compute_side_returns(
    sides: Mapping[str, np.ndarray], agent_returns: np.ndarray
) -> dict[str, np.ndarray]:
    """Return totals `[env, team]`: the mean of `agent_returns[env, agent]` over each side."""
    return {
        SIDE_RETURN_PREFIX + name: np.outer(agent_returns[:, agent_indices].mean(axis=1), (1, 0))
        for name, agent_indices in sides.items()
    }


def get_side_returns(means: Mapping[str, Any]) -> dict[str, float]:
    """Return the sides' mean returns among the metrics `means`, by side."""
    return {
        name.removeprefix(SIDE_RETURN_PREFIX): mean
        for name, mean in means.items()
        if name.startswith(SIDE_RETURN_PREFIX)
    }


def has_opposed_sides(means: Mapping[str, Any]) -> bool:
    """Return whether the sides' returns in `means` have opposite signs or a constant sum."""
    side_returns = get_side_returns(means).values()
    if not side_returns:
        return False
    low = min(side_returns)
    high = max(side_returns)
    return low < 0 < high or means["return_std"] < MAX_CONSTANT_SUM_STD_FRACTION * (high - low)
