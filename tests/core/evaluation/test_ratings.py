from itertools import combinations

import numpy as np
import pytest

from furball.core.evaluation.ratings import ELO_PER_LOGIT, compute_ratings

TRUE_RATINGS = np.array([120.0, -300, 0, 260, -80])
STATE_COUNT = 150
TOURNAMENT_COUNT = 100


def sample_points(rng, shared_fraction):
    """Return `[pair, initial state]` points of a round robin under the Elo model.

    In `shared_fraction` of the initial states, one random number decides all episodes.
    """
    differences = np.array([first - second for first, second in combinations(TRUE_RATINGS, 2)])
    win_probabilities = 1 / (1 + np.exp(-differences / ELO_PER_LOGIT))
    noise = rng.random((2, len(differences), STATE_COUNT))
    noise = np.where(rng.random(STATE_COUNT) < shared_fraction, rng.random(STATE_COUNT), noise)
    return (noise < win_probabilities[:, None]).sum(axis=0)


@pytest.fixture(scope="module", params=[0, 0.8], ids=["independent", "correlated"])
def fits(request):
    rng = np.random.default_rng(0)
    episode_counts = np.full(STATE_COUNT, 2)
    return [
        compute_ratings(sample_points(rng, request.param), episode_counts)
        for _ in range(TOURNAMENT_COUNT)
    ]


def test_ratings_are_unbiased(fits):
    mean_ratings = np.mean([ratings for ratings, _ in fits], axis=0)
    np.testing.assert_allclose(mean_ratings, TRUE_RATINGS, atol=6)


def test_about_95_percent_of_intervals_cover_the_true_rating(fits):
    intervals = np.array([intervals for _, intervals in fits])
    is_covered = (intervals[..., 0] < TRUE_RATINGS) & (intervals[..., 1] > TRUE_RATINGS)
    assert 0.92 < is_covered.mean() < 0.98


def test_an_undefeated_policy_has_a_finite_rating():
    ratings, intervals = compute_ratings(np.full((1, 50), 2), np.full(50, 2))
    # With the added draw the odds are 100.5 to 0.5, and the difference is split around zero.
    assert ratings[0] == pytest.approx(400 * np.log10(100.5 / 0.5) / 2)
    assert 0 < intervals[0, 0] < ratings[0] - 100
