"""The base class of the particle games, spread and tag."""

from collections.abc import Sequence
from types import MappingProxyType

import numpy as np

from ...kernels.particles import physics
from .base import Entities, Layout, Snapshot
from .kernel_env import BackendFactory
from .laned_env import BatchSpec, LanedEnv
from .particle_layout import MOVE_NAMES


class ParticleEnv(LanedEnv):
    choice_names = MappingProxyType({"move": MOVE_NAMES})
    snapshot_keys = MappingProxyType({"collision_count": "collisions"})
    extent = 1.3
    step_duration = physics.STEP_DURATION

    def __init__(
        self,
        num_envs: int,
        seed: int,
        threads: int | None,
        create_backend: BackendFactory,
        *,
        layout: Layout,
        team: Sequence[int],
        radii: np.ndarray,
        time_limit: int,
    ) -> None:
        """`radii` holds the radius of each agent, and then of each landmark."""
        spec = BatchSpec(
            layout=layout,
            team=team,
            entity_record=physics.Body,
            entity_count=len(radii),
            obs_row_count=1,
            time_limit=time_limit,
        )
        super().__init__(num_envs, seed, threads, create_backend, spec)
        self.radii = radii

    def allocate_entity_state(self) -> Entities:
        """Landmarks are in team 0. Every agent observes every position."""
        team = np.append(self.team, np.zeros(len(self.radii) - len(self.team), int))
        entities = self._allocate_entities(team, physics.STATE_FEATURE_COUNT)
        return entities._replace(observed_columns=physics.POSITION_COLUMNS)

    def write_entity_state(self, output: Entities, final: bool) -> None:
        bodies = self._get_batch_state(final).entities
        self.backend.launch_kernel(
            physics.write_entity_features, self.block_count, bodies, output.rows
        )

    def snapshot(self, index: int, final: bool = False) -> Snapshot:
        return super().snapshot(index, final) | {"radius": self.radii}
