"""Turns sums over episodes into the metrics that are logged."""

import math

from .episode_stats import REWARD_PREFIX, EpisodeStats

REWARD_SHARE_PREFIX = "share."
MIN_FIXED_POINT_RETURN = 0.01
MEAN_FORMAT = ".9g"  # significant digits, because a game may have tiny rewards


def compute_episode_means(stats: EpisodeStats) -> dict[str, float]:
    """Return the means per episode, by metric name; or {} if `stats` has no episodes.

    `share.TERM` is the absolute mean of a reward term, as a fraction of the sum over all terms.
    """
    episode_count = stats.episode_count
    if episode_count == 0:
        return {}
    means = {name: total / episode_count for name, total in stats.statistic_sums.items()}
    reward_means = {term: total / episode_count for term, total in stats.reward_sums.items()}
    for term, reward_mean in reward_means.items():
        means[REWARD_PREFIX + term] = reward_mean
    if stats.has_winner:
        means["win_rate"] = stats.win_count / episode_count
        means["draw_rate"] = stats.draw_count / episode_count
        means["loss_rate"] = stats.loss_count / episode_count
    total_magnitude = sum(abs(reward_mean) for reward_mean in reward_means.values())
    for term, reward_mean in reward_means.items():
        share = abs(reward_mean) / total_magnitude if total_magnitude else 0.0
        means[REWARD_SHARE_PREFIX + term] = share
    means["mean_return"] = sum(reward_means.values())
    return_variance = stats.squared_return_sum / episode_count - means["mean_return"] ** 2
    means["return_std"] = math.sqrt(max(return_variance, 0))
    rounded_means = {name: float(format(mean, MEAN_FORMAT)) for name, mean in means.items()}
    return rounded_means | {"games": episode_count}


def format_return(mean_return: float) -> str:
    """Format with two decimals, or with two significant digits if that shows more."""
    return format(mean_return, ".2g" if 0 < abs(mean_return) < MIN_FIXED_POINT_RETURN else ".2f")
