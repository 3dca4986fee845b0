"""Removes the unit of the rewards, on which the gradient clip and the regularizers would depend."""

import numpy as np

from ....core.common.state import StateDict, copy_arrays


class RewardNormalizer:
    """Divides each agent's rewards by their running root mean square.

    It subtracts no mean, because that would change the value of ending an episode.
    """

    def __init__(self, agent_count: int) -> None:
        self._count = 0
        self._square_sums = np.zeros(agent_count)

    def update_statistics(self, reward: np.ndarray) -> None:
        """Add `reward[transition, agent]` to the statistics."""
        self._count += len(reward)
        self._square_sums += np.square(reward, dtype=np.float64).sum(axis=0)

    def normalize_rewards(self, reward: np.ndarray) -> np.ndarray:
        """Normalize `reward[transition, agent]`, which `update_statistics` has already seen."""
        root_mean_square = np.sqrt(self._square_sums / self._count)
        return (reward / np.where(root_mean_square > 0, root_mean_square, 1)).astype(np.float32)

    def state_dict(self) -> StateDict:
        return {"count": self._count, "square_sums": self._square_sums.copy()}

    def load_state_dict(self, state: StateDict) -> None:
        self._count = state["count"]
        copy_arrays({"square_sums": self._square_sums}, state)
