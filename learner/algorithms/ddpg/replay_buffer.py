"""The replay buffer: one preallocated array per field, with uniform or prioritized sampling."""

import math
from typing import NamedTuple

import numpy as np
import psutil

from ....core.common.errors import UserError
from ....core.common.state import Arrays, StateDict, copy_arrays
from ....core.envs.base import Layout
from ....kernels.cpu import sum_tree

MAX_MEMORY_FRACTION = 0.25  # of the machine's memory; saving a checkpoint takes twice as much again
PRIORITY_EPSILON = 1e-3  # added to each TD error, so that every transition can be sampled again
# A sum tree has two float64 nodes per leaf, and its leaf count is rounded up to a power of two.
TREE_BYTES_PER_LEAF = 16
MAX_TREE_BYTES_PER_TRANSITION = 2 * TREE_BYTES_PER_LEAF


class Transitions(NamedTuple):
    """A transition is one step of one env. The agents are those that learn."""

    obs: np.ndarray  # float32 [transition, agent, feature]
    action_mask: np.ndarray  # bool [transition, agent, sum(heads)]
    is_alive: np.ndarray  # bool [transition, agent]
    actions: np.ndarray  # float32 [transition, agent, action_size]: one-hot, or from -1 to 1
    reward: np.ndarray  # float32 [transition, agent]
    is_terminated: np.ndarray  # bool [transition]; False at a truncation
    next_obs: np.ndarray
    next_action_mask: np.ndarray
    next_is_alive: np.ndarray


def get_action_size(layout: Layout) -> int:
    """Return the size of an agent's action vector, in which each discrete head is one-hot."""
    return len(layout.heads) if layout.is_continuous else sum(layout.heads)


class ReplayBuffer:
    """A ring buffer of `capacity` transitions.

    A transition is sampled in proportion to its TD error to the power of `priority_exponent`
    (alpha in prioritized experience replay); 0 samples uniformly.
    """

    def __init__(
        self, capacity: int, layout: Layout, agent_count: int, priority_exponent: float
    ) -> None:
        self.capacity = capacity
        self.priority_exponent = priority_exponent
        self.is_prioritized = priority_exponent > 0
        field_specs = _get_field_specs(layout, agent_count)
        self._leaf_count = 1 << (capacity - 1).bit_length() if self.is_prioritized else 0
        _check_memory_limit(field_specs, capacity, self._leaf_count)
        self.arrays = Transitions(
            **{
                name: np.zeros((capacity, *shape), dtype)
                for name, (shape, dtype) in field_specs.items()
            }
        )
        self._priority_tree = np.zeros(2 * self._leaf_count)
        self._added_count = 0
        self._max_priority = 1.0

    def __len__(self) -> int:
        return min(self._added_count, self.capacity)

    def __getitem__(self, indices: np.ndarray) -> Transitions:
        return Transitions._make(array.take(indices, axis=0) for array in self.arrays)

    def add_transitions(self, transitions: Transitions) -> None:
        """Overwrite the oldest transitions. New ones get the highest priority so far."""
        indices = (self._added_count + np.arange(len(transitions.obs))) % self.capacity
        for array, values in zip(self.arrays, transitions, strict=True):
            array[indices] = values
        self._added_count += len(indices)
        if self.is_prioritized:
            priorities = np.full(len(indices), self._max_priority)
            sum_tree.set_leaves(self._priority_tree, indices, priorities)

    def sample_indices(
        self, sample_count: int, correction_exponent: float, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return transition indices and their importance weights, which have mean 1.

        A `correction_exponent` (beta) of 1 fully corrects the bias of prioritized sampling.
        """
        if not self.is_prioritized:
            return rng.integers(0, len(self), sample_count), np.ones(sample_count, np.float32)
        stratified_fractions = (np.arange(sample_count) + rng.random(sample_count)) / sample_count
        indices = np.empty(sample_count, np.int64)
        sum_tree.find_leaves(self._priority_tree, stratified_fractions, indices)
        importance_weights = self._priority_tree[self._leaf_count + indices] ** -correction_exponent
        return indices, (importance_weights / importance_weights.mean()).astype(np.float32)

    def update_priorities(self, indices: np.ndarray, td_errors: np.ndarray) -> None:
        """Set priorities from absolute TD errors, unless one of them is not finite."""
        if not self.is_prioritized or not np.isfinite(td_errors).all():
            return
        priorities = (td_errors.astype(np.float64) + PRIORITY_EPSILON) ** self.priority_exponent
        self._max_priority = max(self._max_priority, float(priorities.max()))
        sum_tree.set_leaves(self._priority_tree, indices, priorities)

    def _get_filled_views(self) -> Arrays:
        return {name: array[: len(self)] for name, array in self.arrays._asdict().items()}

    def state_dict(self) -> StateDict:
        """The arrays are views, because a copy could take a quarter of the machine's memory."""
        return {
            "added_count": self._added_count,
            "max_priority": self._max_priority,
            "priority_tree": self._priority_tree,
            "transitions": self._get_filled_views(),
        }

    def load_state_dict(self, state: StateDict) -> None:
        self._added_count = state["added_count"]
        self._max_priority = state["max_priority"]
        copy_arrays({"priority_tree": self._priority_tree}, state)
        copy_arrays(self._get_filled_views(), state["transitions"])


class _FieldSpec(NamedTuple):
    shape: tuple[int, ...]  # of one transition
    dtype: type[np.generic]


def _get_field_specs(layout: Layout, agent_count: int) -> dict[str, _FieldSpec]:
    obs = _FieldSpec((agent_count, len(layout.features)), np.float32)
    action_mask = _FieldSpec((agent_count, sum(layout.heads)), np.bool_)
    is_alive = _FieldSpec((agent_count,), np.bool_)
    return {
        "obs": obs,
        "action_mask": action_mask,
        "is_alive": is_alive,
        "actions": _FieldSpec((agent_count, get_action_size(layout)), np.float32),
        "reward": _FieldSpec((agent_count,), np.float32),
        "is_terminated": _FieldSpec((), np.bool_),
        "next_obs": obs,
        "next_action_mask": action_mask,
        "next_is_alive": is_alive,
    }


def _check_memory_limit(field_specs: dict[str, _FieldSpec], capacity: int, leaf_count: int) -> None:
    transition_bytes = sum(
        math.prod(shape) * np.dtype(dtype).itemsize for shape, dtype in field_specs.values()
    )
    required_bytes = transition_bytes * capacity + TREE_BYTES_PER_LEAF * leaf_count
    available_bytes = MAX_MEMORY_FRACTION * psutil.virtual_memory().total
    if required_bytes > available_bytes:
        max_capacity = int(available_bytes / (transition_bytes + MAX_TREE_BYTES_PER_TRANSITION))
        raise UserError(
            f"a replay buffer of {capacity:,} transitions needs {required_bytes / 2**30:,.1f} GB, "
            f"over {MAX_MEMORY_FRACTION:.0%} of the memory; "
            f"use --buffer-size {max_capacity} or less"
        )
