"""The batched env of spread."""

from typing import Any

import numpy as np

from ...kernels.cpu.backend import create_cpu_backend
from ...kernels.particles import spread
from ..envs.kernel_env import BackendFactory
from ..envs.particles import ParticleEnv
from . import SpreadOptions, build_layout

LANDMARK_RADIUS = 0.05  # for rendering only


class SpreadEnv(ParticleEnv):
    step_kernel = spread.step_envs
    statistics_class = spread.Statistics

    def __init__(
        self,
        num_envs: int,
        seed: int,
        threads: int | None,
        *,
        create_backend: BackendFactory = create_cpu_backend,
        **keywords: Any,
    ) -> None:
        options = SpreadOptions.parse_keywords(keywords)
        super().__init__(
            num_envs,
            seed,
            threads,
            create_backend,
            layout=build_layout(options.agents, options.continuous),
            team=[0] * options.agents,
            radii=np.repeat((spread.AGENT_RADIUS, LANDMARK_RADIUS), options.agents),
            time_limit=options.time_limit,
        )
        self.rules = spread.Rules(agent_count=options.agents, local_ratio=options.local_ratio)
