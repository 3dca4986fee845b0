"""What `SimpleEnv` and the small built-in games share: snapshots, frames and action validation."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import Any

import numpy as np

from ..common.errors import UserError
from ..common.state import Arrays
from .base import Env, Snapshot, Step

TEAM_COUNT = 2
NO_TEAM = -1  # the team of an entity that is not an agent, and the winner of a running episode

EnvSelector = int | slice | np.ndarray
ALL_ENVS = slice(None)


def compute_key_counters(env_keys: np.ndarray, episode_counts: np.ndarray) -> np.ndarray:
    """Return the uint64 counters whose top bits are the random keys of the latest episodes."""
    return env_keys * (2 * episode_counts + 1)


class ArrayStateEnv(Env):
    """An env whose state can be read as named arrays `[env, ...]`."""

    phases = MappingProxyType({"rules": (), "observation": (), "reset": ()})
    is_restorable = True
    reward_terms = ("task",)
    has_winner = False
    extent = 1.0  # the half-width of the world, for rendering
    step_duration = 0.1  # the simulated seconds of one step, for playback
    _step: Step  # the result of `_allocate_step`

    @abstractmethod
    def read_state(self, env_indices: EnvSelector = ALL_ENVS, final: bool = False) -> Arrays:
        """Return the state of `env_indices`, with `step`, `earned` (the returns) and `winner`.

        With `final`, the values are those at the end of each env's last finished episode.
        """

    @abstractmethod
    def _count_started_episodes(self, env_index: int) -> int: ...

    def snapshot(self, index: int, final: bool = False) -> Snapshot:
        index = self._validate_env_index(index)
        state = self.read_state(index, final)
        if final and state["step"] == 0:
            raise UserError(f"env {index} has not finished an episode yet")
        winner = state.pop("winner")
        non_agent_count = len(state.get("x", self.team)) - len(self.team)
        started_episode_count = self._count_started_episodes(index)
        metadata = {
            "team": np.append(self.team, np.full(non_agent_count, NO_TEAM)),
            "alive": np.append(self._step.alive[index] | final, np.ones(non_agent_count, bool)),
            "episode": started_episode_count - 2 if final else started_episode_count - 1,
            "over": final,
            "winner": winner if final else NO_TEAM,
            "has_winner": self.has_winner,
            "extent": self.extent,
            "decision": self.step_duration,
        }
        return {name: np.array(value) for name, value in (metadata | state).items()}

    def frame(self) -> Mapping[str, np.ndarray]:
        current_state = self.read_state()
        final_state = self.read_state(final=True)
        is_finished = self._step.first[:, None]
        agent_count = len(self.team)
        frame = {}
        for name, values in current_state.items():
            if values.ndim == 2 and values.shape[1] >= agent_count:
                final_values = final_state[name][:, :agent_count]
                frame[name] = np.where(is_finished, final_values, values[:, :agent_count])
        return frame

    def _allocate_step(self, allocate: Callable[[tuple[int, ...], Any], np.ndarray]) -> Step:
        env_shape = (self.num_envs,)
        agent_shape = (self.num_envs, len(self.team))
        obs_shape = (*agent_shape, len(self.layout.features))
        buffer_specs = {
            "obs": (obs_shape, np.float32),
            "mask": ((*agent_shape, sum(self.heads)), bool),
            "reward": (agent_shape, np.float32),
            "alive": (agent_shape, bool),
            "terminated": (env_shape, bool),
            "truncated": (env_shape, bool),
            "first": (env_shape, bool),
            "final_obs": (obs_shape, np.float32),
            "winner": (env_shape, np.int32),
        }
        self._check_memory_limit(buffer_specs.values())
        step = Step(**{name: allocate(*spec) for name, spec in buffer_specs.items()})
        step.mask[:] = True
        step.alive[:] = True
        return step

    def _validate_actions(self, actions: Any) -> np.ndarray:
        """Return `actions` as int32, or as float32 clipped to the layout's bounds."""
        if self.layout.is_continuous:
            actions = self._validate_action_shape(actions)
            if actions.dtype.kind not in "fiu" or not np.isfinite(actions).all():
                raise UserError("actions must be finite numbers")
            low, high = np.transpose(self.layout.bounds)
            return np.ascontiguousarray(actions.clip(low, high), np.float32)
        actions = self._validate_integer_actions(actions)
        unsigned_actions = actions.view(f"u{actions.itemsize}")  # negative values become large
        heads = self.heads
        if unsigned_actions.max() >= min(heads) and (unsigned_actions >= heads).any():
            raise self._create_action_range_error(actions)
        return actions.astype(np.int32, copy=False)
