"""95% confidence intervals: of win rates, of means over seeds, and of their differences."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

Z_CRITICAL_VALUE = 1.96  # the 97.5th percentile of the standard normal distribution
_UPPER_QUANTILE = 0.975


class Estimate(NamedTuple):
    """A mean and the half-width of its interval, which formats as `mean ± margin`."""

    mean: float
    margin: float | None = None  # None if there is only one sample

    def __format__(self, format_spec: str) -> str:
        if self.margin is None:
            return f"{self.mean:{format_spec}}"
        return f"{self.mean:{format_spec}} ± {self.margin:{format_spec.removeprefix('+')}}"


class ConfidenceBand(NamedTuple):
    """The mean of several learning curves and the half-width of its interval, each `[point]`."""

    steps: np.ndarray
    mean: np.ndarray
    margin: np.ndarray


def compute_wilson_interval(win_count: float, episode_count: float) -> tuple[float, float]:
    """Return the Wilson score interval of the win rate of independent episodes."""
    z_squared = Z_CRITICAL_VALUE * Z_CRITICAL_VALUE
    center = win_count + z_squared / 2
    variance = win_count * (episode_count - win_count) / episode_count
    margin = Z_CRITICAL_VALUE * math.sqrt(variance + z_squared / 4)
    adjusted_count = episode_count + z_squared
    return max((center - margin) / adjusted_count, 0), min((center + margin) / adjusted_count, 1)


def compute_clustered_rate_interval(
    win_counts: np.ndarray, episode_counts: np.ndarray
) -> tuple[float, float]:
    """Return the Wilson interval at the effective sample size, for counts `[cluster]`.

    The episodes of a cluster, such as the two sides of one initial state, may be correlated. The
    design effect is the ratio of the observed variance to that of independent episodes. It is
    estimated with one more cluster of wins and one of losses, so that it is positive, and assumes
    full correlation if all outcomes are equal.
    """
    cluster_size = episode_counts.max()
    padded_wins = np.append(win_counts, (0, cluster_size))
    padded_counts = np.append(episode_counts, (cluster_size, cluster_size))
    rate = padded_wins.sum() / padded_counts.sum()
    observed_variance = np.square(padded_wins - rate * padded_counts).sum()
    design_effect = observed_variance / (padded_counts.sum() * rate * (1 - rate))
    return compute_wilson_interval(
        float(win_counts.sum() / design_effect), float(episode_counts.sum() / design_effect)
    )


def compute_clustered_mean_margin(sums: np.ndarray, episode_counts: np.ndarray) -> float | None:
    """Return the half-width of the t interval of a mean, from sums and counts `[cluster]`.

    It is None for a single cluster, which gives no variance.
    """
    cluster_count = len(sums)
    if cluster_count < 2:
        return None
    episode_count = episode_counts.sum()
    residuals = sums - episode_counts * sums.sum() / episode_count
    sum_variance = np.square(residuals).sum() * cluster_count / (cluster_count - 1)
    return get_t_critical_value(cluster_count - 1) * math.sqrt(sum_variance) / float(episode_count)


def get_t_critical_value(degrees_of_freedom: float) -> float:
    """Return the two-sided 95% critical value of Student's t distribution."""
    from scipy.special import stdtrit  # scipy is slow to import

    return float(stdtrit(degrees_of_freedom, _UPPER_QUANTILE))


def estimate_mean(values: Sequence[float]) -> Estimate:
    """Return the mean of `values`, with Student's t interval."""
    if len(values) < 2:
        return Estimate(values[0])
    standard_error = math.sqrt(np.var(values, ddof=1) / len(values))
    return Estimate(float(np.mean(values)), get_t_critical_value(len(values) - 1) * standard_error)


def estimate_difference(first: Sequence[float], second: Sequence[float]) -> Estimate:
    """Return `mean(first) - mean(second)`, with Welch's t interval."""
    from scipy.stats import ttest_ind  # scipy is slow to import

    difference = float(np.mean(first) - np.mean(second))
    if min(len(first), len(second)) < 2:
        return Estimate(difference)
    if np.ptp(first) == 0 and np.ptp(second) == 0:
        return Estimate(difference, 0.0)
    test_result: Any = ttest_ind(first, second, equal_var=False)
    return Estimate(difference, float(test_result.confidence_interval().high) - difference)


def compute_confidence_band(curves: Sequence[np.ndarray], point_count: int) -> ConfidenceBand:
    """Interpolate `curves`, each `[point, (steps, value)]`, over the steps that all cover."""
    first_step = max(curve[0, 0] for curve in curves)
    last_step = min(curve[-1, 0] for curve in curves)
    steps = np.linspace(first_step, last_step, point_count)
    values = np.array([np.interp(steps, curve[:, 0], curve[:, 1]) for curve in curves])
    if len(curves) == 1:
        return ConfidenceBand(steps, values[0], np.zeros_like(steps))
    standard_error = values.std(axis=0, ddof=1) / math.sqrt(len(curves))
    margin = get_t_critical_value(len(curves) - 1) * standard_error
    return ConfidenceBand(steps, values.mean(axis=0), margin)
