"""The coverage of the intervals, on real episodes and on simulated ones."""

import numpy as np
import pytest

from furball.core.evaluation.episode_log import (
    EpisodeLog,
    compute_return_interval,
    compute_win_rate_interval,
)
from furball.core.evaluation.evaluate import play_sides

SAMPLE_COUNT = 1000


def measure_coverage(compute_interval, population, true_mean, state_count):
    """Return the fraction of intervals that hold `true_mean`; `population` is `[side, state]`."""
    rng = np.random.default_rng(0)
    samples = rng.integers(population.shape[1], size=(SAMPLE_COUNT, state_count))
    low, high = np.transpose([compute_interval(list(population[:, states])) for states in samples])
    return ((low <= true_mean) & (true_mean <= high)).mean()


@pytest.fixture(
    scope="module",
    params=[
        ("air", "ace", "veteran", {"aircraft": "any"}),  # the sides are positively correlated
        ("doudizhu", "planner", "planner", {}),  # a deal that one side wins, the other loses
        ("doudizhu", "planner", "random", {}),
    ],
    ids=["air", "doudizhu-equal", "doudizhu-unequal"],
)
def logs(request):
    game, policy, opponent, options = request.param
    _, sides = play_sides(game, policy, opponent, 1200, seed=0, thread_count=1, options=options)
    return [side.log for side in sides]


def test_the_win_rate_interval_covers_real_episodes(logs):
    outcomes = np.array([log.outcomes for log in logs])
    assert measure_coverage(compute_win_rate_interval, outcomes, (outcomes > 0).mean(), 100) > 0.925


def test_the_return_interval_covers_real_episodes(logs):
    returns = np.array([log.returns for log in logs], float)
    assert measure_coverage(compute_return_interval, returns, returns.mean(), 100) > 0.925


@pytest.mark.parametrize("state_count", [10, 100])
@pytest.mark.parametrize("correlation", [-0.8, 0, 0.95])
def test_coverage_is_near_95_percent_at_any_correlation(correlation, state_count):
    covariance = [[1, correlation], [correlation, 1]]
    returns = np.random.default_rng(1).multivariate_normal([0.3, 0.3], covariance, 10_000).T
    win_rate = (returns > 0).mean()

    return_coverage = measure_coverage(
        compute_return_interval, returns, returns.mean(), state_count
    )
    win_rate_coverage = measure_coverage(compute_win_rate_interval, returns, win_rate, state_count)

    assert return_coverage == pytest.approx(0.95, abs=0.02)
    assert 0.92 < win_rate_coverage < (0.975 if state_count == 100 else 1.001)


def test_episodes_of_one_side_have_the_wilson_interval():
    outcomes = np.repeat([1, 0, -1], [81, 82, 100])
    assert compute_win_rate_interval([outcomes]) == pytest.approx((0.2553, 0.3662), abs=1e-4)


def test_a_single_episode_has_no_return_interval():
    assert compute_return_interval([np.ones(1), np.ones(0)]) is None


def test_episodes_are_indexed_by_initial_state_in_any_order_of_completion():
    log = EpisodeLog(episode_count=3, env_count=2)
    for env_index, episode_return in [(0, 10), (0, 30), (1, 20)]:
        log.record_episodes(np.array([env_index]), np.ones(1), np.array([episode_return]))
    assert log.returns.tolist() == [10, 20, 30]
