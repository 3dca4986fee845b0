"""The batched env of predator-prey."""

from types import MappingProxyType
from typing import Any

import numpy as np

from ...kernels.cpu.backend import create_cpu_backend
from ...kernels.prey.observations import STATE_FEATURE_COUNT, write_entity_features
from ...kernels.prey.state import PREY_MOVE_PROBABILITY, GridEntity, Rules
from ...kernels.prey.step import Statistics, step_envs
from ..common.errors import UserError
from ..envs.base import Entities, Snapshot
from ..envs.kernel_env import BackendFactory
from ..envs.laned_env import BatchSpec, LanedEnv
from . import MOVE_NAMES, PreyOptions, build_layout

CELLS_PER_PREDATOR = 5  # a prey cannot spawn in a predator's cell, or in the four adjacent ones
EXTENT_PER_CELL = 0.56  # half of a cell, plus a margin around the grid


class PreyEnv(LanedEnv):
    """The predators are the agents. The prey are scripted, and part of the env."""

    step_kernel = step_envs
    statistics_class = Statistics
    reward_terms = ("task", "shaping")
    choice_names = MappingProxyType({"move": MOVE_NAMES})
    snapshot_keys = MappingProxyType(
        {"is_alive": "alive", "failed_capture_count": "alarms", "shaping_return": "shaped"}
    )
    step_duration = 0.4

    def __init__(
        self,
        num_envs: int,
        seed: int,
        threads: int | None,
        *,
        create_backend: BackendFactory = create_cpu_backend,
        **keywords: Any,
    ) -> None:
        options = PreyOptions.parse_keywords(keywords)
        predator_count = options.predator_count
        prey_count = options.prey_count
        spawn_cell_count = (options.size - 1) ** 2
        if CELLS_PER_PREDATOR * predator_count + prey_count > spawn_cell_count:
            raise UserError(
                f"size {options.size} has too few spawn cells for {predator_count} predators and "
                f"{prey_count} prey; increase size"
            )
        spec = BatchSpec(
            layout=build_layout(options),
            team=[0] * predator_count,
            entity_record=GridEntity,
            entity_count=predator_count + prey_count,
            obs_row_count=predator_count if options.joined else 1,
        )
        super().__init__(num_envs, seed, threads, create_backend, spec)
        self.extent = EXTENT_PER_CELL * options.size
        self.rules = Rules(
            grid_size=options.size,
            predator_count=predator_count,
            prey_move_probability=0.0 if options.still else PREY_MOVE_PROBABILITY,
            shaping_coef=options.shaping,
            shaping_gamma=options.shaping_gamma,
        )
        self._entity_team = np.repeat((0, 1), (predator_count, prey_count))

    def allocate_entity_state(self) -> Entities:
        """The global feature is the time."""
        return self._allocate_entities(self._entity_team, STATE_FEATURE_COUNT, 1)

    def write_entity_state(self, output: Entities, final: bool) -> None:
        state = self._get_batch_state(final)
        self.backend.launch_kernel(
            write_entity_features,
            self.block_count,
            state.entities,
            state.episodes,
            self.rules.grid_size,
            output.rows,
            output.present,
            output.global_features,
        )

    def snapshot(self, index: int, final: bool = False) -> Snapshot:
        snapshot = super().snapshot(index, final)
        center = self.rules.grid_size / 2 - 0.5
        return snapshot | {
            "x": snapshot["column"] - center,
            "y": center - snapshot["row"],
            "size": np.array(self.rules.grid_size),
            "team": self._entity_team.copy(),
            "alive": snapshot["alive"] != 0,
        }
