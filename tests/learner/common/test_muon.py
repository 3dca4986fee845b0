import pytest
import torch

from furball.learner.common.muon import orthogonalize_matrices


@pytest.mark.parametrize("shape", [(16, 40), (40, 16)])
def test_orthogonalization_brings_singular_values_near_one(shape):
    matrix = torch.randn(shape, generator=torch.Generator().manual_seed(0))
    left_vectors, _, right_vectors = torch.linalg.svd(matrix, full_matrices=False)

    # The second matrix forces the first to be padded.
    result, _ = orthogonalize_matrices([matrix, torch.ones(30, 30)], torch.float32)

    # Five Newton-Schulz steps leave the singular values between about 0.7 and 1.2.
    singular_values = left_vectors.T @ result @ right_vectors.T
    torch.testing.assert_close(singular_values, torch.eye(16), atol=0.35, rtol=0)
