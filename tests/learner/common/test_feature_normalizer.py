import numpy as np
import torch

from furball.core.policies.normalization import normalize_obs
from furball.learner.common.feature_normalizer import FeatureNormalizer

# The features have a huge offset, a tiny unit, and no variance.
FEATURES = torch.randn((200, 3), generator=torch.Generator().manual_seed(0))
FEATURES = FEATURES * torch.tensor([1, 1e-12, 0]) + torch.tensor([1e6, 0, 0.3])
ALL_ROWS = torch.ones(len(FEATURES), dtype=torch.bool)


def add_rows(normalizer, is_valid, agent_index=None):
    normalizer.update_statistics(normalizer.compute_moments(FEATURES, agent_index, is_valid))
    return normalizer


def test_each_varying_feature_gets_unit_variance():
    outputs = add_rows(FeatureNormalizer(3, roles=()), ALL_ROWS)(FEATURES, None)
    np.testing.assert_allclose(outputs.std(0, correction=0), [1, 1, 0], atol=1e-5)
    np.testing.assert_allclose(outputs.mean(0), 0, atol=0.04)  # half the float32 spacing at 1e6


def test_summed_moments_equal_those_of_all_rows():
    normalizer = FeatureNormalizer(3, roles=())
    is_first_part = torch.arange(len(FEATURES)) < 30
    first = normalizer.compute_moments(FEATURES, None, is_first_part)
    total = first + normalizer.compute_moments(FEATURES, None, ~is_first_part)
    values = FEATURES[:, :2].double()
    np.testing.assert_allclose(total.mean[0, :2], values.mean(0))
    np.testing.assert_allclose(total.squared_deviation_sum[0, :2], 199 * values.var(0))


def test_each_role_has_the_statistics_of_its_agents():
    agent_index = torch.arange(len(FEATURES)) % 2
    normalizer = add_rows(FeatureNormalizer(3, roles=(1, 0)), ALL_ROWS, agent_index)
    expected = FEATURES[agent_index == 0].mean(0)
    np.testing.assert_allclose(normalizer.export_statistics()["1/obs_mean"], expected, rtol=1e-5)


def test_numpy_normalizes_and_clips_as_torch_does():
    normalizer = add_rows(FeatureNormalizer(3, roles=()), ALL_ROWS)
    features = torch.cat([FEATURES, torch.tensor([[0.0, 1.0, 5.0]])])
    actual = normalize_obs(features.numpy(), normalizer.export_statistics())
    np.testing.assert_array_equal(actual, normalizer(features, None))
    assert actual[-1].tolist() == [-10, 10, 0]
