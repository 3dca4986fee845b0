import pytest
import torch
from support.ppo import create_tiny_config

from furball.core.storage.metrics import read_metrics
from furball.learner import train
from furball.learner.algorithms.ppo.diagnostics import (
    compute_agent_advantage_metrics,
    compute_gradient_agreement_metrics,
)

AGENT_INDEX = torch.tensor([0, 0, 1, 2])
IS_VALID = torch.ones(4, dtype=torch.bool)


def test_agent_advantage_is_relative_to_the_overall_mean():
    advantage = torch.tensor([0.0, 2, 4, 6])

    metrics = compute_agent_advantage_metrics(advantage, AGENT_INDEX, IS_VALID)

    assert metrics == {"advantage.0": 1 - 3, "advantage.1": 4 - 3, "advantage.2": 6 - 3}


def test_gradient_agreement_is_the_mean_cosine_over_pairs_of_agents():
    row_gradients = torch.tensor([[1.0, 0], [1, 0], [0, 3], [-5, 0]])

    metrics = compute_gradient_agreement_metrics(
        lambda row_mask: row_gradients[row_mask].sum(0), AGENT_INDEX, IS_VALID
    )

    # Agents 0 and 2 are opposite, and agent 1 is orthogonal to both.
    assert metrics == pytest.approx({"gradient_agreement": (-1 + 0 + 0) / 3})


@pytest.mark.parametrize(
    ("game", "options", "has_winner"),
    [("spread", {}, False), ("micro", {}, True), ("air", {"stage": 5, "time_limit": 9}, True)],
)
def test_run_with_credit_logs_the_documented_metrics(game, options, has_winner):
    config = create_tiny_config(
        game=game, options=options, credit=True, steps=8000, value_scale="none"
    )

    metric_names = {name for row in read_metrics(train(config)) for name in row}

    assert metric_names > {
        "approx_kl",
        "clip_fraction",
        "learning_rate",
        "explained_variance",
        "teamwork",
        "advantage.1",
        "gradient_agreement",
    }
    assert ("win_rate" in metric_names) == has_winner
