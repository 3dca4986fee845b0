"""The result of each evaluation episode, indexed by its initial state, and their intervals.

The two sides' episodes of one initial state are correlated, so they form one cluster.
"""

from collections.abc import Sequence

import numpy as np

from .confidence_intervals import compute_clustered_mean_margin, compute_clustered_rate_interval


class EpisodeLog:
    """Logs of the same seed and env count have the same initial state at each index.

    Attributes:
        outcomes: `[episode]`: 1 for a win, 0 for a draw and -1 for a loss.
        returns: `[episode]`: the return of the team's average agent.
    """

    def __init__(self, episode_count: int, env_count: int) -> None:
        self.outcomes = np.zeros(episode_count, np.int8)
        self.returns = np.zeros(episode_count, np.float32)
        self._next_indices = np.arange(env_count)

    def record_episodes(
        self, env_indices: np.ndarray, outcomes: np.ndarray, returns: np.ndarray
    ) -> None:
        """Store the results of the episodes that have just ended in `env_indices`."""
        episode_indices = self._next_indices[env_indices]
        self.outcomes[episode_indices] = outcomes
        self.returns[episode_indices] = returns
        self._next_indices[env_indices] += len(self._next_indices)


def sum_by_initial_state(values_by_side: Sequence[np.ndarray]) -> np.ndarray:
    """Sum arrays `[episode]`, one for each side. A shorter one lacks the last initial states."""
    sums = np.zeros(max(map(len, values_by_side)))
    for values in values_by_side:
        sums[: len(values)] += values
    return sums


def count_by_initial_state(values_by_side: Sequence[np.ndarray]) -> np.ndarray:
    """Return the number of episodes of each initial state."""
    return sum_by_initial_state([np.ones_like(values) for values in values_by_side])


def compute_win_rate_interval(outcomes_by_side: Sequence[np.ndarray]) -> tuple[float, float]:
    win_counts = sum_by_initial_state([outcomes > 0 for outcomes in outcomes_by_side])
    return compute_clustered_rate_interval(win_counts, count_by_initial_state(outcomes_by_side))


def compute_return_interval(returns_by_side: Sequence[np.ndarray]) -> tuple[float, float] | None:
    """Return the interval of the mean return, or None for a single episode."""
    if max(map(len, returns_by_side)) == 1:  # one cluster has no variance, but its episodes do
        returns_by_side = [np.concatenate(returns_by_side)]
    return_sums = sum_by_initial_state(returns_by_side)
    episode_counts = count_by_initial_state(returns_by_side)
    mean_return = float(return_sums.sum() / episode_counts.sum())
    margin = compute_clustered_mean_margin(return_sums, episode_counts)
    return None if margin is None else (mean_return - margin, mean_return + margin)
