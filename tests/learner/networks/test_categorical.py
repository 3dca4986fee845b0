"""Compares the C implementation, the torch one for GPUs, and `torch.distributions`."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from furball.learner.networks.categorical import (
    evaluate_actions,
    evaluate_actions_in_torch,
    sample_actions,
    sample_actions_in_torch,
)

HEADS = (8, 4, 3, 3, 5, 6)
IMPLEMENTATIONS = [evaluate_actions, evaluate_actions_in_torch]


def create_inputs(row_count, heads, logit_scale=2.0, legal_fraction=0.6, seed=0):
    """Return logits, a mask with at least one legal choice per head, and legal actions."""
    rng = torch.Generator().manual_seed(seed)
    logits = logit_scale * torch.randn(row_count, sum(heads), generator=rng)
    action_mask = torch.rand(row_count, sum(heads), generator=rng) < legal_fraction
    for head_mask in action_mask.split(heads, 1):
        legal_choices = torch.randint(head_mask.shape[1], (row_count, 1), generator=rng)
        head_mask.scatter_(1, legal_choices, True)
    noise = torch.rand(len(heads), row_count, generator=rng)
    actions, _ = sample_actions(logits, action_mask, heads, noise)
    return logits, action_mask, actions


def evaluate_with_distributions(logits, action_mask, heads, actions):
    log_prob = 0
    entropy = 0
    masked_logits = logits.masked_fill(~action_mask, -1e9)
    for head_logits, choices in zip(masked_logits.split(heads, 1), actions.T, strict=True):
        distribution = torch.distributions.Categorical(logits=head_logits)
        log_prob = log_prob + distribution.log_prob(choices)
        entropy = entropy + distribution.entropy()
    return log_prob, entropy


def evaluate_with_gradient(evaluate, logits, action_mask, heads, actions):
    """Return the log-probability, the entropy, and the gradient of a loss that uses both."""
    logits = logits.detach().requires_grad_()
    log_prob, entropy = evaluate(logits, action_mask, heads, actions)
    loss = log_prob @ torch.linspace(-1, 2, len(logits)) + 0.3 * entropy.sum()
    (gradient,) = torch.autograd.grad(loss, logits)
    return log_prob, entropy, gradient


@pytest.mark.parametrize("evaluate", IMPLEMENTATIONS)
@given(
    row_count=st.integers(1, 700),
    heads=st.lists(st.integers(1, 40), min_size=1, max_size=7).map(tuple),
    seed=st.integers(0, 99),
)
def test_evaluation_matches_torch_distributions(evaluate, row_count, heads, seed):
    logits, action_mask, actions = create_inputs(row_count, heads, seed=seed)
    arguments = (logits, action_mask, heads, actions)

    actual = evaluate_with_gradient(evaluate, *arguments)

    expected = evaluate_with_gradient(evaluate_with_distributions, *arguments)
    torch.testing.assert_close(actual, expected, atol=2e-5, rtol=1e-4)


@pytest.mark.parametrize(
    "create_view",
    [
        pytest.param(lambda logits: torch.cat([logits, logits[:, :1]], 1)[:, :-1], id="first"),
        pytest.param(lambda logits: torch.cat([logits[:, :1], logits], 1)[:, 1:], id="last"),
        pytest.param(lambda logits: logits.T.contiguous().T, id="transposed"),
    ],
)
def test_logits_may_be_columns_of_another_matrix(create_view):
    logits, action_mask, actions = create_inputs(50, HEADS)
    view = create_view(logits)

    actual = evaluate_with_gradient(evaluate_actions, view, action_mask, HEADS, actions)

    expected = evaluate_with_gradient(evaluate_actions, logits, action_mask, HEADS, actions)
    torch.testing.assert_close(actual, expected, atol=0, rtol=0)


@pytest.mark.parametrize("evaluate", IMPLEMENTATIONS)
@pytest.mark.parametrize(("logit_scale", "legal_fraction"), [(1e4, 0.5), (1e20, 1)])
def test_extreme_logits_give_finite_results(evaluate, logit_scale, legal_fraction):
    logits, action_mask, actions = create_inputs(200, HEADS, logit_scale, legal_fraction)

    for result in evaluate_with_gradient(evaluate, logits, action_mask, HEADS, actions):
        assert result.isfinite().all()


@pytest.mark.parametrize("evaluate", IMPLEMENTATIONS)
def test_single_legal_choice_gives_zero_results(evaluate):
    logits, action_mask, actions = create_inputs(200, HEADS, logit_scale=1, legal_fraction=0)

    for result in evaluate_with_gradient(evaluate, logits, action_mask, HEADS, actions):
        assert not result.any()


def test_samples_follow_the_softmax_of_the_legal_choices():
    sample_count = 50_000
    logits, action_mask, _ = create_inputs(1, HEADS, logit_scale=1)
    noise = torch.rand(len(HEADS), sample_count, generator=torch.Generator().manual_seed(0))

    actions, _ = sample_actions(
        logits.repeat(sample_count, 1), action_mask.repeat(sample_count, 1), HEADS, noise
    )

    masked_logits = logits[0].masked_fill(~action_mask[0], -torch.inf)
    for choices, head_logits in zip(actions.T, masked_logits.split(HEADS), strict=True):
        frequencies = choices.bincount(minlength=len(head_logits)) / sample_count
        torch.testing.assert_close(frequencies, head_logits.softmax(0), atol=0.008, rtol=0)


@pytest.mark.parametrize("noise_value", [0.0, 0.37, 1 - 2**-24])
def test_both_samplers_make_the_same_legal_choice_for_any_noise(noise_value):
    logits, action_mask, _ = create_inputs(500, HEADS, logit_scale=1)
    noise = torch.full((len(HEADS), 500), noise_value)

    actions, _ = sample_actions(logits, action_mask, HEADS, noise)
    torch_actions, _ = sample_actions_in_torch(logits, action_mask, HEADS, noise)

    assert torch.equal(actions, torch_actions)
    for head_mask, choices in zip(action_mask.split(HEADS, 1), actions.T, strict=True):
        assert head_mask.gather(1, choices[:, None].long()).all()


@pytest.mark.parametrize(
    ("logit_dtype", "mask_row_count", "action_dtype"),
    [
        (torch.float64, 10, torch.int32),
        (torch.float32, 5, torch.int32),
        (torch.float32, 10, torch.int64),
    ],
)
def test_wrong_dtype_or_shape_never_reaches_the_c_code(logit_dtype, mask_row_count, action_dtype):
    logits, action_mask, actions = create_inputs(10, HEADS)

    with pytest.raises(ValueError, match="expected"):
        evaluate_actions(
            logits.to(logit_dtype), action_mask[:mask_row_count], HEADS, actions.to(action_dtype)
        )
