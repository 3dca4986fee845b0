"""The batched env of tag."""

from typing import Any

import numpy as np

from ...kernels.cpu.backend import create_cpu_backend
from ...kernels.particles import tag
from ..envs.base import Snapshot
from ..envs.kernel_env import BackendFactory
from ..envs.particles import ParticleEnv
from . import TagOptions, build_layout


class TagEnv(ParticleEnv):
    """The predators are team 0, and the prey team 1."""

    step_kernel = tag.step_envs
    statistics_class = tag.Statistics

    def __init__(
        self,
        num_envs: int,
        seed: int,
        threads: int | None,
        *,
        create_backend: BackendFactory = create_cpu_backend,
        **keywords: Any,
    ) -> None:
        options = TagOptions.parse_keywords(keywords)
        team = [0] * options.predators + [1] * options.prey
        super().__init__(
            num_envs,
            seed,
            threads,
            create_backend,
            layout=build_layout(options),
            team=team,
            radii=np.repeat(tag.RADII, (options.predators, options.prey, options.obstacles)),
            time_limit=options.time_limit,
        )
        self.rules = tag.Rules(predator_count=options.predators, agent_count=len(team))

    def snapshot(self, index: int, final: bool = False) -> Snapshot:
        """`solid` tells the renderer that the landmarks are obstacles."""
        return super().snapshot(index, final) | {"solid": np.array(True)}
