import pytest
import torch

from furball.learner.algorithms.ppo.losses import compute_policy_loss, compute_value_loss


@pytest.mark.parametrize(
    ("ratio", "advantage", "expected_loss", "expected_gradient"),
    [
        pytest.param(1.1, 1.0, -1.1, -1, id="within_clip_range"),
        pytest.param(1.5, 2.0, -1.2 * 2, 0, id="good_action_above_range"),
        pytest.param(0.5, -2.0, 0.8 * 2, 0, id="bad_action_below_range"),
        pytest.param(0.5, 2.0, -0.5 * 2, -2, id="good_action_below_range"),
        pytest.param(1.5, -2.0, 1.5 * 2, 2, id="bad_action_above_range"),
    ],
)
def test_policy_loss_is_clipped_only_where_that_increases_it(
    ratio, advantage, expected_loss, expected_gradient
):
    ratio = torch.tensor(ratio, requires_grad=True)

    loss = compute_policy_loss(ratio, torch.tensor(advantage), clip_range=0.2)
    loss.backward()

    assert loss.item() == pytest.approx(expected_loss)
    assert ratio.grad.item() == expected_gradient


@pytest.mark.parametrize(
    ("value", "value_target", "expected_error"),
    [
        pytest.param(2.0, 3.0, 3 - 0.5, id="clipped_value_is_worse"),
        pytest.param(-1.0, 3.0, 3 + 1, id="unclipped_value_is_worse"),
        pytest.param(0.25, 1.0, 1 - 0.25, id="within_clip_range"),
    ],
)
def test_value_loss_uses_the_larger_error(value, value_target, expected_error):
    old_value = torch.tensor(0.0)

    loss = compute_value_loss(
        torch.tensor(value), old_value, torch.tensor(value_target), clip_range=0.5
    )

    assert loss.item() == pytest.approx(expected_error**2 / 2)
