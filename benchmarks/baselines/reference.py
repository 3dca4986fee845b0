"""The PPO workload of every baseline: the air game's sizes, on an env that does no work."""

from torch import nn

FEATURE_COUNT = 115
HEAD_SIZES = (8, 4, 3, 3, 5, 6)
HIDDEN_SIZE = 128
ROLLOUT_SIZE = 131_072
MINIBATCH_SIZE = 8192


def build_trunk() -> nn.Module:
    """Return the two hidden layers that the actor and the critic share."""
    return nn.Sequential(
        nn.Linear(FEATURE_COUNT, HIDDEN_SIZE),
        nn.ReLU(inplace=True),
        nn.Linear(HIDDEN_SIZE, HIDDEN_SIZE),
        nn.ReLU(inplace=True),
    )
