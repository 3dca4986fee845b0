import numba
import numpy as np
import pytest

from furball.kernels.lanes import get_lane_indices, store_column
from furball.kernels.records import LANES
from furball.kernels.rng import sample_uniform


@numba.njit
def fill_samples(output):
    for counter in range(output.shape[1]):
        store_column(sample_uniform(get_lane_indices(), counter), output[:, counter])


@pytest.fixture(scope="module")
def samples():
    """`[key, counter]`, for consecutive keys and consecutive counters."""
    output = np.zeros((LANES, 20_000), np.float32)
    fill_samples(output)
    return output


def test_samples_are_in_the_half_open_unit_interval(samples):
    assert samples.min() >= 0
    assert samples.max() < 1


def test_samples_are_uniform(samples):
    np.testing.assert_allclose(np.histogram(samples, 10, (0, 1))[0], samples.size / 10, rtol=0.03)


def test_consecutive_keys_are_uncorrelated(samples):
    assert np.abs(np.corrcoef(samples) - np.eye(LANES)).max() < 0.04


def test_consecutive_counters_are_uncorrelated(samples):
    assert abs(np.corrcoef(samples[:, 1:].ravel(), samples[:, :-1].ravel())[0, 1]) < 0.01
