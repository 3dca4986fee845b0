import pytest
import torch

from furball.core import UserError, make


def test_actions_that_require_a_gradient_are_rejected():
    env = make("spread", continuous=True)
    env.reset()
    actions = torch.zeros((1, len(env.team), len(env.heads)), requires_grad=True)

    with pytest.raises(UserError, match=r"actions must be an array.*detach"):
        env.step(actions)
