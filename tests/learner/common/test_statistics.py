import pytest
import torch

from furball.learner.common.statistics import compute_explained_variance, compute_moments


def test_moments_exclude_invalid_values():
    moments = compute_moments(torch.tensor([1.0, 99, 5]), torch.tensor([True, False, True]))

    assert (moments.count, moments.mean, moments.std) == (2, 3, 2)


def test_sum_of_moments_equals_moments_of_union():
    values = torch.tensor([1.0, 2, 5])
    is_valid = torch.ones(3, dtype=torch.bool)

    total = compute_moments(values[:2], is_valid[:2]) + compute_moments(values[2:], is_valid[2:])

    assert total == compute_moments(values, is_valid)


def test_empty_moments_normalize_nothing():
    moments = compute_moments(torch.tensor([7.0]), torch.tensor([False]))

    assert (moments.mean, moments.std) == (0, 1)


def test_explained_variance_compares_advantages_with_targets():
    value_targets = torch.tensor([0.0, 2, 4, 6])
    is_valid = torch.ones(4, dtype=torch.bool)

    explained_variance = compute_explained_variance(
        compute_moments(value_targets / 2, is_valid), compute_moments(value_targets, is_valid)
    )

    # Advantages of half the size have a quarter of the variance.
    assert explained_variance == pytest.approx(0.75)
