"""The GPU resources that a Ray worker requests."""

import math

from ...core.common.errors import UserError
from ..config.fields import PPO_ALGORITHMS
from ..config.sections import RunConfig, is_local_cluster


def compute_gpu_fraction(config: RunConfig, cluster_gpu_count: float) -> float:
    """Return the GPUs that each worker reserves. Only those of PPO compute gradients.

    The workers of a private cluster share this machine's GPUs, if there are fewer of those.
    """
    if config.device != "cuda" or config.algo not in PPO_ALGORITHMS:
        return 0
    if not is_local_cluster(config.ray_address):
        return 1
    if not cluster_gpu_count:
        raise UserError("Ray finds no GPU; check that nvidia-smi lists one, or use --device cpu")
    return 1 / math.ceil(config.workers / cluster_gpu_count)
