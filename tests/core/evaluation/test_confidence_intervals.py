import numpy as np
import pytest

from furball.core.evaluation.confidence_intervals import (
    Estimate,
    compute_confidence_band,
    compute_wilson_interval,
    estimate_difference,
    estimate_mean,
)


def test_the_wilson_interval_matches_a_worked_example():
    assert compute_wilson_interval(81, 263) == pytest.approx((0.2553, 0.3662), abs=1e-4)


def test_the_margin_of_a_mean_follows_students_t():
    # The standard error is 1 / sqrt(3), and the critical value for 2 degrees of freedom 4.303.
    assert estimate_mean([1, 2, 3]) == pytest.approx((2, 4.303 / 3**0.5), abs=1e-3)


def test_the_margin_of_a_difference_follows_welchs_t():
    # The standard error is sqrt(2 / 3), and the critical value for 4 degrees of freedom 2.776.
    expected = (3, 2.776 * (2 / 3) ** 0.5)
    assert estimate_difference([4, 5, 6], [1, 2, 3]) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize(
    ("estimate", "expected"), [(Estimate(1.0, 0.5), "+1.0 ± 0.5"), (Estimate(1.0), "+1.0")]
)
def test_an_estimate_formats_its_margin_if_it_has_one(estimate, expected):
    assert f"{estimate:+.1f}" == expected


def test_the_interval_of_a_mean_over_three_seeds_has_95_percent_coverage():
    estimates = map(estimate_mean, np.random.default_rng(0).normal(size=(2000, 3)))
    coverage = np.mean([abs(mean) <= margin for mean, margin in estimates])
    assert coverage == pytest.approx(0.95, abs=0.015)


def test_the_interval_of_a_difference_has_95_percent_coverage_with_unequal_variances():
    rng = np.random.default_rng(0)
    estimates = [estimate_difference(rng.normal(0, 1, 3), rng.normal(0, 3, 5)) for _ in range(500)]
    coverage = np.mean([abs(mean) <= margin for mean, margin in estimates])
    assert coverage == pytest.approx(0.95, abs=0.025)


def test_the_band_of_three_curves_has_95_percent_coverage():
    rng = np.random.default_rng(0)
    steps = np.arange(2000)
    curves = [np.column_stack([steps, rng.normal(size=len(steps))]) for _ in range(3)]
    _, mean, margin = compute_confidence_band(curves, len(steps))
    assert (abs(mean) <= margin).mean() == pytest.approx(0.95, abs=0.015)
