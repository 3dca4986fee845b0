"""A `KernelEnv` whose state is one array of laned records, stepped by `kernels.episodes`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any

import numpy as np

from ...kernels.backend import StreamingKernel
from ...kernels.cpu.backend import CpuBackend
from ...kernels.episodes import (
    ADVANCE,
    OBSERVE,
    RESET_ALL,
    RESET_FINISHED,
    REWARD_FIELD_PREFIX,
    Batch,
    BatchState,
    Episode,
    list_totals_columns,
)
from ...kernels.records import LANES, Array, Cell, count_blocks, iterate_fields, make_lane_dtype
from ..common.state import Arrays, StateDict
from .array_state import ALL_ENVS, TEAM_COUNT, ArrayStateEnv, EnvSelector, compute_key_counters
from .base import Entities, Layout, Snapshot, Step
from .episode_stats import REWARD_PREFIX
from .kernel_env import (
    BackendFactory,
    KernelEnv,
    assign_env_major,
    export_fields,
    import_fields,
    to_env_major,
)

ENTITIES_PREFIX = "entities"  # of the record fields in `state_dict`
NO_TIME_LIMIT = 2**31 - 1


@dataclass(frozen=True, kw_only=True)
class BatchSpec:
    """The sizes of a game with given options.

    Attributes:
        team: The team of each agent: one or more 0s, followed by any number of 1s.
        entity_record: A record class without nested records or tables.
        obs_row_count: The number of rows in which the kernel writes all observations of an env.
        time_limit: The number of steps after which an episode is truncated.
    """

    layout: Layout
    team: Sequence[int]
    entity_record: type
    entity_count: int
    obs_row_count: int
    time_limit: int = NO_TIME_LIMIT


class LanedEnv(ArrayStateEnv, KernelEnv):
    """The base class of spread, tag, prey, micro and drones.

    Attributes:
        step_kernel: The result of `create_step_kernel`.
        statistics_class: The class of the same name in that call.
        rules: The argument that the kernel passes to the game's functions.
        entities: The game's state, as laned records `[block, entity]`.
        snapshot_keys: The key in `snapshot` and `frame` of each record field that is stored under
            another name. Replays and users' reward functions depend on these keys.
    """

    step_kernel: StreamingKernel
    statistics_class: type
    rules: Any
    snapshot_keys: Mapping[str, str] = MappingProxyType({})
    _actions: Array = None  # of the last step

    def __init__(
        self,
        num_envs: int,
        seed: int,
        threads: int | None,
        create_backend: BackendFactory,
        spec: BatchSpec,
    ) -> None:
        super().__init__(num_envs, seed, threads)
        self.layout = spec.layout
        self.team = np.array(spec.team)
        self.block_count = count_blocks(self.num_envs)
        self.backend = create_backend(self.num_envs, len(self.team), self.thread_count)
        column_names = list_totals_columns(self.statistics_class, self.reward_terms[0])
        self.totals_columns = {
            name.replace(REWARD_FIELD_PREFIX, REWARD_PREFIX): column
            for column, name in enumerate(column_names)
        }

        self._step = self._allocate_step(self.backend.allocate_output)
        self.last_step = self._step
        self._batch = self._allocate_batch(spec)
        self.entities = self._batch.state.entities
        self.episode_totals = self._batch.episode_totals
        obs_rows = self._step.obs.reshape(self._batch.final_obs.shape)
        self._obs_stream = self.backend.create_output_stream(obs_rows)
        self._set_actions(np.zeros((0, len(self.team), len(self.heads)), np.float32))
        self.set_seed(self.seed)

    @property
    def laned_state(self) -> Sequence[np.ndarray]:
        return self._batch.state

    def set_seed(self, seed: int) -> None:
        self._env_keys = self._generate_env_keys(seed, self.num_envs)
        episodes = self._batch.state.episodes  # a reset overwrites its other fields
        episodes["episode_count"] = 0
        self._write_key_counters()
        self.backend.upload_array(episodes)

    def launch_reset(self) -> None:
        self._launch_operations(RESET_ALL | OBSERVE)
        self._has_reset = True

    def step_unchecked(self, actions: Array) -> Step:
        """Take contiguous `actions` of the layout's `action_dtype`."""
        self._set_actions(actions)
        self._launch_operations(ADVANCE | OBSERVE | RESET_FINISHED)
        return self.last_step

    def write_observations(self) -> None:
        """Update `obs`, `mask` and `alive` of `last_step`, after the state has been modified."""
        self._launch_operations(OBSERVE)

    def read_state(self, env_indices: EnvSelector = ALL_ENVS, final: bool = False) -> Arrays:
        """Return the episode's state, and a copy `[env, entity]` of each record field."""
        self._require_reset()
        entities, episodes, returns = self._get_batch_state(final)
        block_indices, lane_indices = np.divmod(self._all_env_indices[env_indices], LANES)
        state = {
            "step": episodes["step_count"][block_indices, lane_indices],
            "earned": returns["value"][block_indices, :, lane_indices],
            "winner": episodes["winner"][block_indices, lane_indices],
        }
        field_names = entities.dtype.names
        # Every field is 32 bits wide, so a single indexing operation gathers them all.
        words = entities.view((np.uint32, (len(field_names), LANES)))
        field_words = np.moveaxis(words[block_indices, :, :, lane_indices], -1, 0)
        for name, values in zip(field_names, field_words, strict=True):
            state[name] = values.view(entities.dtype[name].base)
        return state

    def snapshot(self, index: int, final: bool = False) -> Snapshot:
        return self._apply_snapshot_keys(super().snapshot(index, final))

    def frame(self) -> Mapping[str, np.ndarray]:
        return self._apply_snapshot_keys(super().frame())

    def state_dict(self) -> StateDict:
        state = export_fields(self._get_checkpointed_fields(), self.num_envs)
        return state | {"episode_count": self._get_episode_counts()}

    def load_state_dict(self, state: StateDict) -> None:
        import_fields(self._get_checkpointed_fields(), self.num_envs, state)
        self._write_key_counters()

    def start_phase_timer(self) -> np.ndarray:
        assert isinstance(self.backend, CpuBackend)
        self._obs_stream, cycle_counts = self.backend.add_cycle_counts(
            self._obs_stream, len(self.phases)
        )
        return cycle_counts

    def _allocate_batch(self, spec: BatchSpec) -> Batch:
        state_specs = [
            ((self.block_count, spec.entity_count), make_lane_dtype(spec.entity_record)),
            ((self.block_count,), make_lane_dtype(Episode)),
            ((self.block_count, len(self.team)), make_lane_dtype(Cell)),
        ]
        totals_spec = ((self.num_envs, TEAM_COUNT, len(self.totals_columns)), np.float32)
        self._check_memory_limit([*state_specs, *state_specs, totals_spec])
        allocate_array = self.backend.allocate_array
        step = self._step
        final_obs = step.final_obs.reshape(self.num_envs, spec.obs_row_count, -1)
        return Batch(
            state=BatchState(*(allocate_array(*state_spec) for state_spec in state_specs)),
            final_state=BatchState(*(allocate_array(*state_spec) for state_spec in state_specs)),
            scratch=self._allocate_writer_cells(final_obs.shape[2]),
            time_limit=spec.time_limit,
            red_count=spec.team.count(0),
            mask=step.mask,
            reward=step.reward,
            alive=step.alive,
            terminated=step.terminated,
            truncated=step.truncated,
            first=step.first,
            final_obs=final_obs,
            winner=step.winner,
            episode_totals=self.backend.allocate_output(*totals_spec),
        )

    def _allocate_writer_cells(self, feature_count: int) -> Array:
        """Return the cells `[scratch, feature]` of a `FeatureWriter`."""
        cell_count = feature_count if self.backend.vector_width > 1 else 0
        shape = (self.backend.scratch_count, cell_count)
        return self.backend.allocate_array(shape, make_lane_dtype(Cell))

    def _allocate_entities(
        self, team: np.ndarray, feature_count: int, global_feature_count: int = 0
    ) -> Entities:
        """Return buffers for entities of the teams `team`, all of which are initially present."""
        allocate_output = self.backend.allocate_output
        shape = (self.num_envs, len(team))
        present = allocate_output(shape, bool)
        present[:] = True
        return Entities(
            rows=allocate_output((*shape, feature_count), np.float32),
            present=present,
            team=team,
            global_features=allocate_output((self.num_envs, global_feature_count), np.float32),
        )

    def _set_actions(self, actions: Array) -> None:
        """Keep `actions` as float32 words. A device caches the arguments by their identity."""
        if actions is not self._actions:
            self._actions = actions
            self._action_words = actions.view(np.float32)

    def _launch_operations(self, operations: int) -> None:
        self.backend.launch_kernel(
            self.step_kernel,
            self.block_count,
            self._obs_stream,
            self._batch,
            self.rules,
            self._action_words,
            operations,
        )

    def _get_batch_state(self, final: bool) -> BatchState:
        return self._batch.final_state if final else self._batch.state

    def _get_checkpointed_fields(self) -> Arrays:
        """Return the laned fields that a checkpoint holds, by their keys in it."""
        entities, episodes, returns = self._batch.state
        return {
            "step_count": episodes["step_count"],
            "episode_return": returns["value"],
            "winner": episodes["winner"],
            "rng_key": episodes["rng_key"],
            "episode_count": episodes["episode_count"],
            **dict(iterate_fields(entities, ENTITIES_PREFIX)),
        }

    def _get_episode_counts(self) -> np.ndarray:
        counts = to_env_major(self._batch.state.episodes["episode_count"], self.num_envs)
        return counts.view(np.uint32).astype(np.uint64)

    def _count_started_episodes(self, env_index: int) -> int:
        return int(self._batch.state.episodes["episode_count"][divmod(env_index, LANES)])

    def _write_key_counters(self) -> None:
        """Set the counters from which the kernel takes the keys of the following episodes."""
        episodes = self._batch.state.episodes
        episode_counts = self._get_episode_counts()
        counters = compute_key_counters(self._env_keys, episode_counts)
        increments = compute_key_counters(self._env_keys, episode_counts + 1) - counters
        for name, values in {"key_counter": counters, "key_increment": increments}.items():
            assign_env_major(episodes[f"{name}_low"], values.astype(np.int32))
            assign_env_major(episodes[f"{name}_high"], (values >> 32).astype(np.int32))

    def _apply_snapshot_keys(self, arrays: Mapping[str, np.ndarray]) -> Arrays:
        return {self.snapshot_keys.get(name, name): values for name, values in arrays.items()}
