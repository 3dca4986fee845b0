"""Chooses between the embedded flight model and AirSim."""

from typing import Any

from ...kernels.cpu.backend import create_cpu_backend
from ..envs.kernel_env import BackendFactory
from . import DronesOptions
from .airsim import AirSimEnv
from .env import DronesEnv


def create_env(
    num_envs: int,
    seed: int,
    threads: int | None,
    *,
    create_backend: BackendFactory = create_cpu_backend,
    **keywords: Any,
) -> DronesEnv:
    options = DronesOptions.parse_keywords(keywords)
    env_class = DronesEnv if options.airsim is None else AirSimEnv
    return env_class(num_envs, seed, threads, create_backend, options)
