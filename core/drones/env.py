"""The batched env of drone swarms, with the embedded flight model."""

from types import MappingProxyType

import numpy as np

from ...kernels.drones.observations import STATE_FEATURE_COUNT, write_entity_features
from ...kernels.drones.state import (
    CEILING,
    DRONE_RADIUS,
    GOAL_RADIUS,
    HALF_LENGTH,
    HALF_WIDTH,
    MAX_SPEED,
    RAY_COUNT,
    SPEED_FRACTIONS,
    STEP_DURATION,
    Entity,
    Rules,
)
from ...kernels.drones.step import Statistics, step_envs
from ..envs.base import Entities, Snapshot
from ..envs.kernel_env import BackendFactory
from ..envs.laned_env import BatchSpec, LanedEnv
from . import DronesOptions
from .layout import CONTINUOUS_LAYOUT, DISCRETE_LAYOUT

PROGRESS_COEF = 0.05  # the reward per meter of progress toward a goal
SPEED_NAMES = tuple(f"{MAX_SPEED * fraction:+g} m/s" for fraction in SPEED_FRACTIONS)


class DronesEnv(LanedEnv):
    """The swarm wins when all goals are covered simultaneously, and loses at the time limit."""

    step_kernel = step_envs
    statistics_class = Statistics
    has_winner = True
    reward_terms = ("task", "crash", "progress")
    choice_names = MappingProxyType(
        {"speed east": SPEED_NAMES, "speed north": SPEED_NAMES, "speed up": SPEED_NAMES}
    )
    snapshot_keys = MappingProxyType(
        {
            "target_vx": "wanted_x",
            "target_vy": "wanted_y",
            "target_vz": "wanted_z",
            "previous_distance": "last_distance",
            "covering_drone_index": "holder",
            "is_covering": "covering",
            "has_crashed": "crashed",
            "crash_count": "crashes",
            "shaping_return": "shaped",
        }
    )
    extent = HALF_WIDTH + CEILING + 2  # fits a top view and a side view
    step_duration = STEP_DURATION

    def __init__(
        self,
        num_envs: int,
        seed: int,
        threads: int | None,
        create_backend: BackendFactory,
        options: DronesOptions,
    ) -> None:
        spec = BatchSpec(
            layout=CONTINUOUS_LAYOUT if options.continuous else DISCRETE_LAYOUT,
            team=[0] * options.drones,
            entity_record=Entity,
            entity_count=2 * options.drones + options.pillars,
            obs_row_count=options.drones,
            time_limit=options.time_limit,
        )
        super().__init__(num_envs, seed, threads, create_backend, spec)
        self.drone_count = options.drones
        self.rules = Rules(
            drone_count=options.drones,
            is_continuous=options.continuous,
            time_limit=options.time_limit,
            progress_coef=np.array([PROGRESS_COEF], np.float32),
            external_ranges=np.zeros((0, RAY_COUNT), np.float32),
        )
        self._entity_team = np.repeat((0, 1), (2 * options.drones, options.pillars))
        self._state_cells = self._allocate_writer_cells(spec.entity_count * STATE_FEATURE_COUNT)

    def set_shaping_scale(self, scale: float) -> None:
        self.rules.progress_coef[0] = PROGRESS_COEF * scale
        self.backend.upload_array(self.rules.progress_coef)

    def allocate_entity_state(self) -> Entities:
        """The drones and the goals are team 0, and the pillars team 1."""
        return self._allocate_entities(self._entity_team, STATE_FEATURE_COUNT)

    def write_entity_state(self, output: Entities, final: bool) -> None:
        self.backend.launch_kernel(
            write_entity_features,
            self.block_count,
            self._get_batch_state(final).entities,
            self._state_cells,
            output.rows.reshape(self.num_envs, -1),
        )

    def snapshot(self, index: int, final: bool = False) -> Snapshot:
        return super().snapshot(index, final) | {
            "fence": np.array([HALF_LENGTH, HALF_WIDTH, CEILING]),
            "radii": np.array([DRONE_RADIUS, GOAL_RADIUS]),
        }
