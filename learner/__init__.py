"""The training algorithms, in torch. Importing `TrainConfig` and `train` does not import torch."""

from .config.train_config import TrainConfig
from .training import train

__all__ = ["TrainConfig", "train"]
