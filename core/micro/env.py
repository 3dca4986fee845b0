"""The batched env of unit battles."""

from types import MappingProxyType
from typing import Any

import numpy as np

from ...kernels.cpu.backend import create_cpu_backend
from ...kernels.micro.battle import Rules
from ...kernels.micro.observations import STATE_FEATURE_COUNT, write_entity_features
from ...kernels.micro.state import ATTACK, FIELD_SIZE, TICK_DURATION, TICKS_PER_STEP, Unit
from ...kernels.micro.step import Statistics, step_envs
from ..envs.base import Entities, Snapshot
from ..envs.kernel_env import BackendFactory
from ..envs.laned_env import BatchSpec, LanedEnv
from . import MicroOptions
from .armies import TYPE_SPECS, UNIT_TYPE_NAMES, parse_map
from .layout import build_layout

MOVE_NAMES = ("north", "east", "south", "west", "stop")


class MicroEnv(LanedEnv):
    step_kernel = step_envs
    statistics_class = Statistics
    opponent = "script"
    has_winner = True
    reward_terms = ("damage", "outcome")
    snapshot_keys = MappingProxyType(
        {
            "attack_action": "attack",
            "target_index": "target",
            "has_fired": "fired",
            "damage_taken": "taken",
            "pending_damage": "wounds",
            "attack_count": "attacks",
            "joint_attack_count": "joint_attacks",
        }
    )
    extent = FIELD_SIZE / 2
    step_duration = TICKS_PER_STEP * TICK_DURATION

    def __init__(
        self,
        num_envs: int,
        seed: int,
        threads: int | None,
        *,
        create_backend: BackendFactory = create_cpu_backend,
        **keywords: Any,
    ) -> None:
        options = MicroOptions.parse_keywords(keywords)
        armies = parse_map(options.map)
        team = [0] * len(armies.red) + [1] * len(armies.blue)
        spec = BatchSpec(
            layout=build_layout(armies),
            team=team,
            entity_record=Unit,
            entity_count=len(team),
            obs_row_count=len(team),
        )
        super().__init__(num_envs, seed, threads, create_backend, spec)
        self.map_name = options.map
        self.unit_specs = TYPE_SPECS[armies.red + armies.blue]
        self.rules = Rules(self.unit_specs, red_count=len(armies.red), is_zero_sum=options.zero_sum)
        attack_names = [f"attack {enemy_index}" for enemy_index in range(self.heads[0] - ATTACK)]
        self.choice_names = {"order": (*MOVE_NAMES, *attack_names)}
        # The kernel never writes the smaller team's surplus attack actions, or STOP.
        self.last_step.mask[:, :, ATTACK:] = False

    def allocate_entity_state(self) -> Entities:
        """The global feature is the time."""
        return self._allocate_entities(self.team, STATE_FEATURE_COUNT, 1)

    def write_entity_state(self, output: Entities, final: bool) -> None:
        state = self._get_batch_state(final)
        self.backend.launch_kernel(
            write_entity_features,
            self.block_count,
            state.entities,
            state.episodes,
            self.unit_specs,
            output.rows,
            output.present,
            output.global_features,
        )

    def snapshot(self, index: int, final: bool = False) -> Snapshot:
        """Return the snapshot, with the origin of `x` and `y` at the center of the field."""
        snapshot = super().snapshot(index, final)
        return snapshot | {
            "x": snapshot["x"] - np.float32(self.extent),
            "y": snapshot["y"] - np.float32(self.extent),
            "hit_points": self.unit_specs["hit_points"],
            "radius": self.unit_specs["radius"],
            "reach": self.unit_specs["attack_range"],
            "sight": self.unit_specs["sight_range"],
            "alive": snapshot["health"] > 0,
            "fired": snapshot["fired"] != 0,
            "type": np.array(UNIT_TYPE_NAMES)[self.unit_specs["type_index"]],
            "map": np.array(self.map_name),
        }
