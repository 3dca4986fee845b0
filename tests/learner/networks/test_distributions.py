import torch

from furball.core import Layout
from furball.learner.networks.distributions import create_distribution

ROW_COUNT = 9


def test_diagonal_gaussian_matches_torch_normal():
    distribution = create_distribution(Layout.continuous("test", 1, (), (0, 1), (0, 1)))
    rng = torch.Generator().manual_seed(0)
    logits = torch.rand(ROW_COUNT, 4, generator=rng) - 0.5
    expected = torch.distributions.Normal(loc=logits[:, 0::2], scale=logits[:, 1::2].exp())

    noise = distribution.sample_noise(ROW_COUNT, rng)
    actions, log_prob = distribution.sample_actions(logits, None, noise)
    _, entropy = distribution.evaluate_actions(logits, None, actions)

    torch.testing.assert_close(log_prob, expected.log_prob(actions).sum(1))
    torch.testing.assert_close(entropy, expected.entropy().sum(1))
