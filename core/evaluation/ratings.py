"""Elo ratings: the Bradley-Terry model, fitted as a logistic regression by statsmodels."""

import math
import warnings

import numpy as np

from .confidence_intervals import get_t_critical_value

ELO_PER_LOGIT = 400 / math.log(10)
_DRAW_POINTS = 0.5


def compute_ratings(
    points: np.ndarray, episode_counts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return ratings `[policy]` with mean 0, and their 95% intervals `[policy, (low, high)]`.

    One draw is added to each pair, so that an undefeated policy has a finite rating. All pairs play
    the same initial states, so the covariance is the sandwich estimate, clustered by initial state.

    Args:
        points: `[pair, initial state]`: wins plus half of the draws, of each pair's first policy.
            The pairs are in the order of `itertools.combinations`.
        episode_counts: `[initial state]`: the episodes that each pair played from it.
    """
    from statsmodels.genmod.families import Binomial  # statsmodels is slow to import
    from statsmodels.genmod.generalized_linear_model import GLM

    pair_count, state_count = points.shape
    one_hot = np.eye(math.isqrt(2 * pair_count) + 1)
    first_indices, second_indices = np.triu_indices(len(one_hot), 1)
    first_points = points.sum(axis=1)
    outcomes = np.column_stack([first_points, episode_counts.sum() - first_points]) + _DRAW_POINTS
    # Only differences are identifiable, so the fit drops column 0: that rating is fixed at 0.
    design_matrix = (one_hot[first_indices] - one_hot[second_indices])[:, 1:]
    with warnings.catch_warnings(action="ignore"):  # two policies always give a perfect fit
        fit = GLM(outcomes, design_matrix, Binomial()).fit(method="newton")
    centering_matrix = (one_hot - one_hot.mean(axis=0))[:, 1:]
    ratings = centering_matrix @ fit.params

    # [policy, pair]: the derivative of each rating with respect to each pair's points.
    sensitivity = centering_matrix @ fit.cov_params() @ design_matrix.T
    mean_points = first_points / episode_counts.sum()
    residuals = points - np.outer(mean_points, episode_counts)
    degrees_of_freedom = max(state_count - 1, 1)
    variance = np.square(sensitivity @ residuals).sum(axis=1) * state_count / degrees_of_freedom
    # One more win and one more loss for each pair keep the variance of a clean sweep positive.
    variance += np.square(sensitivity) @ (np.square(mean_points) + np.square(1 - mean_points))
    margins = get_t_critical_value(degrees_of_freedom) * np.sqrt(variance)
    intervals = np.column_stack([ratings - margins, ratings + margins])
    return ELO_PER_LOGIT * ratings, ELO_PER_LOGIT * intervals
