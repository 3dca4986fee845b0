"""The interface of an env that steps entirely inside kernels, and conversions of laned records."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from ...kernels.backend import Backend
from ...kernels.records import LANES, Array, iterate_fields
from ..common.state import Arrays, StateDict, copy_arrays
from .base import Entities, Env, Step

BackendFactory = Callable[[int, int, int], Backend]  # (env_count, agent_count, thread_count)


class KernelEnv(Env):
    """An env whose kernels also reset finished episodes and accumulate their totals.

    `launch_reset`, `step_unchecked` and `write_entity_state` only launch kernels, and never touch
    a buffer on the host, so they work on any backend without waiting for it. A subclass takes a
    `create_backend` keyword, and assigns the attributes below in `__init__`.
    """

    is_restorable = True
    backend: Backend
    last_step: Step  # the buffers that `reset` and `step` return
    episode_totals: Array  # float32 [env, team, statistic], written when an episode ends
    totals_columns: Mapping[str, int]  # the statistic index of each key of `totals`

    def reset(self, seed: int | None = None) -> Step:
        if seed is not None:
            self.set_seed(seed)
        self.launch_reset()
        clear_step_results(self.last_step)
        return self.last_step

    def step(self, actions: Any) -> Step:
        self._require_reset()
        return self.step_unchecked(self._validate_actions(actions))

    def totals(self, envs: np.ndarray) -> dict[str, np.ndarray]:
        rows = self.episode_totals.take(self._resolve_env_indices(envs), axis=0)
        return {key: rows[..., column] for key, column in self.totals_columns.items()}

    def state(self, final: bool = False) -> Entities:
        self._require_reset()
        entities = self.allocate_entity_state()
        self.write_entity_state(entities, final)
        return entities

    @abstractmethod
    def set_seed(self, seed: int) -> None:
        """Make the next reset start the first episodes of `seed`, and upload what that changes."""

    @abstractmethod
    def launch_reset(self) -> None:
        """Start the next episode in every env, and set `_has_reset`."""

    @abstractmethod
    def _validate_actions(self, actions: Any) -> Array:
        """Return `actions` in the form that `step_unchecked` takes, or raise a `UserError`."""

    @abstractmethod
    def step_unchecked(self, actions: Array) -> Step:
        """Apply contiguous `actions[env, agent, head]`, and reset the envs whose episodes end."""

    @abstractmethod
    def allocate_entity_state(self) -> Entities:
        """Return buffers for `write_entity_state`, from `backend.allocate_output`."""

    @abstractmethod
    def write_entity_state(self, output: Entities, final: bool) -> None:
        """Write the true state into `output`; with `final`, at the end of the last episode."""

    @abstractmethod
    def state_dict(self) -> StateDict:
        """Return env-major copies of the state, which are the same on every backend."""

    @abstractmethod
    def load_state_dict(self, state: StateDict) -> None: ...


def clear_step_results(step: Step) -> None:
    """Give the arrays or tensors that describe the previous step their values after a reset."""
    step.reward[:] = 0
    step.terminated[:] = False
    step.truncated[:] = False
    step.final_obs[:] = 0
    step.winner[:] = -1


def to_env_major(field: np.ndarray, env_count: int) -> np.ndarray:
    """Return a copy of the laned `field[block, ..., lane]` as `[env, ...]`, without padding."""
    block_indices, lane_indices = np.divmod(np.arange(env_count), LANES)
    return np.ascontiguousarray(np.moveaxis(field, -1, 1)[block_indices, lane_indices])


def assign_env_major(field: np.ndarray, values: np.ndarray) -> None:
    """Write `values[env, ...]` into the laned `field[block, ..., lane]`."""
    block_indices, lane_indices = np.divmod(np.arange(len(values)), LANES)
    np.moveaxis(field, -1, 1)[block_indices, lane_indices] = values


def export_fields(fields: Arrays, env_count: int) -> Arrays:
    """Return an env-major copy of each of the laned `fields`."""
    return {name: to_env_major(field, env_count) for name, field in fields.items()}


def import_fields(fields: Arrays, env_count: int, state: StateDict) -> None:
    """Restore `fields` from the result of `export_fields`. Other keys of `state` are ignored."""
    arrays = export_fields(fields, env_count)
    copy_arrays(arrays, state)  # checks the names and shapes before `fields` change
    for name, field in fields.items():
        assign_env_major(field, arrays[name])


def export_records(records: np.ndarray, prefix: str, env_count: int) -> Arrays:
    """Return an env-major copy of each field of `records[block, ...]`, keyed `prefix.FIELD`."""
    return export_fields(dict(iterate_fields(records, prefix)), env_count)


def import_records(records: np.ndarray, prefix: str, env_count: int, state: StateDict) -> None:
    """Restore `records` from the result of `export_records`."""
    import_fields(dict(iterate_fields(records, prefix)), env_count, state)


@contextmanager
def preserve_lanes(laned_state: Sequence[np.ndarray], env_indices: np.ndarray) -> Iterator[None]:
    """On exit, restore the envs `env_indices` in each array of laned records."""
    block_indices, lane_indices = np.divmod(env_indices, LANES)
    # Every field is 32 bits wide, so these are views `[block, word, lane]`.
    word_arrays = [
        records.reshape(-1).view(np.uint32).reshape(len(records), -1, LANES)
        for records in laned_state
        if records.size
    ]
    saved_lanes = [words[block_indices, :, lane_indices] for words in word_arrays]
    yield
    for words, lanes in zip(word_arrays, saved_lanes, strict=True):
        words[block_indices, :, lane_indices] = lanes
