"""`AirEnv`: allocates the air game's buffers, and launches its kernels on a backend."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ...kernels.actions import pack_actions
from ...kernels.air.entity_state import ENTITY_FEATURE_COUNT, write_entity_features
from ...kernels.air.heads import CHOICES
from ...kernels.air.rules import TEAM_COUNT
from ...kernels.air.state import Episode, EpisodeSummary, State, StepOutputs, Team, Track, Unit
from ...kernels.air.static_data import RewardTerms
from ...kernels.air.step import PHASES, step_envs
from ...kernels.cpu.backend import CpuBackend, create_cpu_backend
from ...kernels.records import (
    LANES,
    Array,
    count_blocks,
    iterate_fields,
    make_lane_dtype,
    make_scalar_dtype,
)
from ..common.state import StateDict
from ..common.validation import validate_value
from ..envs.base import Entities, Snapshot, Step
from ..envs.kernel_env import BackendFactory, KernelEnv, export_records, import_records
from . import LAYOUT
from .compiled_scenario import CompiledScenario
from .frame import Frame
from .options import AirOptions, resolve_scenario
from .snapshot import create_snapshot

BufferSpec = tuple[tuple[int, ...], DTypeLike]  # shape and dtype

SHAPING_TERMS = ("detection", "lock", "approach")
REWARD_TERMS = tuple(RewardTerms.__annotations__)

# The names of the last axis of `episode_totals`.
SUMMARY_FIELDS = tuple(
    name.removeprefix(".")
    for name, _ in iterate_fields(np.zeros(1, make_scalar_dtype(EpisodeSummary)), "")
)
_SUMMARY_FIELD_BY_TOTALS_KEY = {
    "agents": "totals.agent_count",
    "kills": "totals.kill_count",
    "deaths": "totals.death_count",
    "damage_dealt": "totals.damage_dealt",
    "damage_taken": "totals.damage_taken",
    "shots": "totals.shot_count",
    "hits": "totals.hit_count",
    "missiles": "totals.missile_count",
    **{f"reward.{term}": f"totals.reward.{term}" for term in REWARD_TERMS},
    "teamwork": "teamwork",
}
_COLUMN_BY_TOTALS_KEY = {
    key: SUMMARY_FIELDS.index(name) for key, name in _SUMMARY_FIELD_BY_TOTALS_KEY.items()
}
_CHECKPOINTED_RECORDS = ("episodes", "teams", "units", "tracks")  # fields of `State`


class AirEnv(KernelEnv):
    """A batch of air envs. `options` are the fields of `AirOptions`."""

    layout = LAYOUT
    phases = PHASES
    choice_names = CHOICES
    reward_terms = REWARD_TERMS
    totals_columns = _COLUMN_BY_TOTALS_KEY

    def __init__(
        self,
        num_envs: int,
        seed: int,
        threads: int | None,
        *,
        create_backend: BackendFactory = create_cpu_backend,
        **options: Any,
    ) -> None:
        super().__init__(num_envs, seed, threads)
        self.scenario = resolve_scenario(validate_value(options, AirOptions))
        self.is_symmetric = self.scenario.is_symmetric
        self.opponent = self.scenario.opponent
        self.compiled_scenario = CompiledScenario(self.scenario)
        self._static_data = self.compiled_scenario.static_data
        self.team = np.repeat(np.arange(TEAM_COUNT), self._static_data.aircraft_counts)
        self._block_count = count_blocks(self.num_envs)
        self.backend = create_backend(self.num_envs, len(self.team), self.thread_count)

        buffers = self._allocate_buffers()
        self._state = State(**{name: buffers[name] for name in State._fields})
        self._outputs = StepOutputs(**{name: buffers[name] for name in StepOutputs._fields})
        self.last_step = Step(**{name: buffers[name] for name in Step._fields})
        self._obs_stream = self.backend.create_output_stream(self.last_step.obs)
        self._packed_actions = buffers["packed_actions"]
        self._invalid_action_flag = buffers["invalid_action_flag"]
        self.episode_totals = self._outputs.episode_totals
        self.set_seed(self.seed)

    @property
    def laned_state(self) -> list[np.ndarray]:
        return [getattr(self._state, name) for name in _CHECKPOINTED_RECORDS]

    def set_seed(self, seed: int) -> None:
        episodes = self._state.episodes  # a reset overwrites its other fields
        env_keys = self._generate_env_keys(seed, self._block_count * LANES)
        episodes["env_key"] = env_keys.reshape(-1, LANES).astype(np.int32)
        episodes["episode_count"] = 0
        self.backend.upload_array(episodes)

    def launch_reset(self) -> None:
        self._launch_step(is_reset=True)
        self._has_reset = True

    def step_unchecked(self, actions: Array) -> Step:
        """Take contiguous int32 or int64 `actions`. An out-of-range choice acts as the no-op."""
        if actions is not self._packed_actions:
            self._pack_actions(actions)
        self._launch_step(is_reset=False)
        return self.last_step

    def allocate_entity_state(self) -> Entities:
        team_indices = self.compiled_scenario.unit_slots.team_indices
        shape = (self.num_envs, len(team_indices))
        return Entities(
            rows=self.backend.allocate_output((*shape, ENTITY_FEATURE_COUNT), np.float32),
            present=self.backend.allocate_output(shape, bool),
            team=team_indices.copy(),
            global_features=np.empty((self.num_envs, 0), np.float32),
        )

    def write_entity_state(self, output: Entities, final: bool) -> None:
        slots = self.compiled_scenario.unit_slots
        self.backend.launch_kernel(
            write_entity_features,
            self._block_count,
            self._state.final_units if final else self._state.units,
            slots.team_indices,
            slots.slot_indices,
            len(self.team),
            output.rows,
            output.present,
        )

    def snapshot(self, index: int, final: bool = False) -> Snapshot:
        env_index = self._validate_env_index(index)
        return create_snapshot(self._state, self.compiled_scenario, env_index, final)

    def frame(self) -> Mapping[str, np.ndarray]:
        self._require_reset()
        return Frame(self._state, self.compiled_scenario.unit_slots, self.last_step.terminated)

    def state_dict(self) -> StateDict:
        state: StateDict = {}
        for name in _CHECKPOINTED_RECORDS:
            state |= export_records(getattr(self._state, name), name, self.num_envs)
        return state

    def load_state_dict(self, state: StateDict) -> None:
        for name in _CHECKPOINTED_RECORDS:
            import_records(getattr(self._state, name), name, self.num_envs, state)

    def set_shaping_scale(self, scale: float) -> None:
        reward_coefs = self._static_data.episode_config["reward_coefs"]
        for term in SHAPING_TERMS:
            reward_coefs[term] = scale * getattr(self.scenario.reward, term)
        self.backend.upload_array(self._static_data.episode_config)

    def start_phase_timer(self) -> np.ndarray:
        assert isinstance(self.backend, CpuBackend)
        self._obs_stream, cycle_counts = self.backend.add_cycle_counts(
            self._obs_stream, len(PHASES)
        )
        return cycle_counts

    def compile_phases(self) -> None:
        assert isinstance(self.backend, CpuBackend)
        self.backend.compile_uncached(step_envs, *self._get_step_arguments(is_reset=False))

    def _allocate_buffers(self) -> dict[str, Array]:
        env_count = self.num_envs
        block_count = self._block_count
        agent_count = len(self.team)
        red_unit_count, blue_unit_count = self._static_data.unit_counts.tolist()
        team_shape = (block_count, TEAM_COUNT)
        unit_shape = (*team_shape, max(red_unit_count, blue_unit_count))
        obs_shape = (env_count, agent_count, len(self.layout.features))
        state_specs: dict[str, BufferSpec] = {
            "episodes": ((block_count,), make_lane_dtype(Episode)),
            "teams": (team_shape, make_lane_dtype(Team)),
            "units": (unit_shape, make_lane_dtype(Unit)),
            "tracks": ((*team_shape, red_unit_count * blue_unit_count), make_lane_dtype(Track)),
            "final_episodes": ((block_count,), make_lane_dtype(Episode)),
            "final_units": (unit_shape, make_lane_dtype(Unit)),
            "final_summaries": (team_shape, make_lane_dtype(EpisodeSummary)),
            "packed_actions": ((block_count, agent_count, LANES), np.int32),
            "invalid_action_flag": ((1,), np.int32),
        }
        output_specs: dict[str, BufferSpec] = {
            "obs": (obs_shape, np.float32),
            "mask": ((env_count, agent_count, sum(self.heads)), bool),
            "reward": ((env_count, agent_count), np.float32),
            "alive": ((env_count, agent_count), bool),
            "terminated": ((env_count,), bool),
            "truncated": ((env_count,), bool),  # never set: the time limit is part of the rules
            "first": ((env_count,), bool),
            "final_obs": (obs_shape, np.float32),
            "winner": ((env_count,), np.int32),
            "episode_totals": ((env_count, TEAM_COUNT, len(SUMMARY_FIELDS)), np.float32),
        }
        self._check_memory_limit([*state_specs.values(), *output_specs.values()])
        buffers = {name: self.backend.allocate_array(*spec) for name, spec in state_specs.items()}
        outputs = {name: self.backend.allocate_output(*spec) for name, spec in output_specs.items()}
        return buffers | outputs

    def _validate_actions(self, actions: Any) -> Array:
        """Packing checks the range, so this returns the packed actions, to pack them only once."""
        actions = self._validate_integer_actions(actions)
        self._invalid_action_flag[0] = 0
        self._pack_actions(actions)
        if self._invalid_action_flag[0]:
            raise self._create_action_range_error(actions)
        return self._packed_actions

    def _pack_actions(self, actions: Array) -> None:
        self.backend.launch_kernel(
            pack_actions,
            self._block_count,
            actions.view(np.int32),
            self.layout.heads,
            self._packed_actions,
            self._invalid_action_flag,
        )

    def _get_step_arguments(self, is_reset: bool) -> tuple[Any, ...]:
        return (
            self._obs_stream,
            self._state,
            self._static_data,
            self._packed_actions,
            self._outputs,
            is_reset,
        )

    def _launch_step(self, is_reset: bool) -> None:
        arguments = self._get_step_arguments(is_reset)
        self.backend.launch_kernel(step_envs, self._block_count, *arguments)
