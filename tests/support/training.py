"""Small training configs and the torch devices, for the learner's tests."""

import pytest
import torch

from furball.learner import TrainConfig
from furball.learner.config.resolve import resolve_config
from furball.learner.config.resolved import ResolvedConfig

SMALL_SETTINGS = {
    "game": "air",
    "options": {"stage": 4},
    "width": 128,
    "rollout": 2048,
    "horizon": 16,
    "minibatch": 512,
    "precision": "float32",
    "eval_fraction": 0,
}
DEVICES = [
    "cpu",
    pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")),
]


def create_small_config(**overrides) -> TrainConfig:
    """Return PPO on air's stage 4 with a small network and rollout, changed by `overrides`."""
    return TrainConfig(**SMALL_SETTINGS | overrides)


def resolve_small_config(**overrides) -> ResolvedConfig:
    return resolve_config(create_small_config(**overrides))
