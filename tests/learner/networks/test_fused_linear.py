from types import SimpleNamespace

import pytest
import torch

from furball.learner.networks import fused_linear
from furball.learner.networks.fused_linear import apply_linear, round_up_batch_size

ACTIVATIONS = {"relu": torch.relu, "tanh": torch.tanh, "none": lambda inputs: inputs}
ROW_COUNTS = range(20_000)


@pytest.mark.parametrize("is_fused", [True, False])
@pytest.mark.parametrize("row_count", [1, 7, 64])
@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-5), (torch.bfloat16, 0.02)])
def test_layer_matches_autograd(dtype, tolerance, activation, row_count, is_fused, monkeypatch):
    monkeypatch.setattr(fused_linear, "_HAS_AVX512", is_fused)  # the operator runs on any CPU
    rng = torch.Generator().manual_seed(row_count)

    def sample_values(*shape):
        # bfloat16 holds sixteenths exactly, so both sides agree on which units are active.
        return (torch.randint(-8, 9, shape, generator=rng) / 16).requires_grad_()

    inputs = sample_values(row_count, 9)
    weight = sample_values(5, 9)
    bias = sample_values(5)
    grad_outputs = sample_values(row_count, 5)

    actual = apply_linear(inputs.to(dtype), weight, bias, activation).float()
    expected = ACTIVATIONS[activation](inputs @ weight.T + bias)

    torch.testing.assert_close(actual, expected, atol=tolerance, rtol=tolerance)
    torch.testing.assert_close(
        torch.autograd.grad(actual, (inputs, weight, bias), grad_outputs),
        torch.autograd.grad(expected, (inputs, weight, bias), grad_outputs),
        atol=tolerance,
        rtol=tolerance,
    )


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_missing_private_operator_is_detected(dtype, monkeypatch):
    monkeypatch.setattr(fused_linear, "_OPS", SimpleNamespace(mkldnn=SimpleNamespace()))

    has_operator = fused_linear.has_fused_operator.__wrapped__(dtype)  # without the cache

    assert not has_operator


def test_rounding_adds_at_most_an_eighth_or_one_step():
    for row_count in ROW_COUNTS:
        assert row_count <= round_up_batch_size(row_count) <= max(1.125 * row_count, row_count + 64)


def test_rounding_gives_few_distinct_sizes():
    assert len({round_up_batch_size(row_count) for row_count in ROW_COUNTS}) <= 50


def test_rounding_is_monotonic():
    sizes = [round_up_batch_size(row_count) for row_count in ROW_COUNTS]

    assert sizes == sorted(sizes)


def test_power_of_two_is_not_padded():
    assert round_up_batch_size(4096) == 4096
