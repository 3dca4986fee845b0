"""The interface of a batched env, and validation of the arguments that its callers pass."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from ..common.copying import MemoryLayoutMixin
from ..common.errors import UserError
from ..common.state import StateDict
from ..common.validation import Seed, ThreadCount, validate_integer, validate_value

MAX_ENV_COUNT = 1 << 22
MAX_BATCH_BYTES = 16 << 30  # a batch is also limited to half of the machine's memory
GAUSSIAN_HEAD_SIZE = 2  # a continuous head outputs a mean and a log standard deviation

Snapshot = dict[str, np.ndarray]  # one env at one step, as named arrays


def is_external_game(name: str) -> bool:
    """Return whether `name` has the form `module:attribute`, which imports a user's code."""
    return ":" in name


class Step(NamedTuple):
    """The result of `reset` or `step`, as views that the next call overwrites.

    An env whose episode ends is reset in the same step.
    """

    obs: np.ndarray  # float32 [env, agent, feature]
    mask: np.ndarray  # bool [env, agent, sum(heads)]: the legal choices
    reward: np.ndarray  # float32 [env, agent], for the action that led to `obs`
    alive: np.ndarray  # bool [env, agent], at the time of `obs`
    terminated: np.ndarray  # bool [env]: the rules ended the episode
    truncated: np.ndarray  # bool [env]: a time limit outside the rules ended the episode
    first: np.ndarray  # bool [env]: `obs` is the first observation of an episode
    final_obs: np.ndarray  # like `obs`: the last observation, where an episode has just ended
    winner: np.ndarray  # int32 [env]: the team that has just won, otherwise -1


class Entities(NamedTuple):
    """The true state of a batch, for a centralized critic."""

    rows: np.ndarray  # float32 [env, entity, feature]; the agents are the first entities
    present: np.ndarray  # bool [env, entity]
    team: np.ndarray  # [entity]
    global_features: np.ndarray  # float32 [env, feature]: features of no entity, such as the time
    observed_columns: tuple[int, ...] = ()  # columns of `rows` that every observation contains


@dataclass(frozen=True)
class Layout:
    """The observation and action spaces, on which a policy and an env must agree.

    Attributes:
        game: The name of the game.
        version: The version of the game's rules.
        features: The name of each observation feature.
        heads: The number of choices of each action head.
        bounds: The `(low, high)` limits of each head if actions are continuous, otherwise empty.
    """

    game: str
    version: int
    features: tuple[str, ...]
    heads: tuple[int, ...]
    bounds: tuple[tuple[float, float], ...] = ()

    @classmethod
    def continuous(
        cls, game: str, version: int, features: tuple[str, ...], *bounds: tuple[float, float]
    ) -> "Layout":
        """Return a layout with one continuous head for each `(low, high)` in `bounds`."""
        return cls(game, version, features, (GAUSSIAN_HEAD_SIZE,) * len(bounds), bounds)

    @property
    def is_continuous(self) -> bool:
        return bool(self.bounds)

    @property
    def action_dtype(self) -> type:
        return np.float32 if self.is_continuous else np.int32

    @property
    def description(self) -> str:
        """The observation and action sizes, for error messages."""
        if self.is_continuous:
            return f"{len(self.features)} features and {len(self.heads)} continuous actions"
        return f"{len(self.features)} features and heads {self.heads}"

    def is_compatible(self, other: "Layout") -> bool:
        """Return whether a policy for one layout can act in an env with the other.

        An external game has no feature names or version, so only its sizes and bounds count.
        """
        if is_external_game(self.game) or is_external_game(other.game):
            return self.description == other.description and self.bounds == other.bounds
        return self == other

    def sample_actions(self, shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
        """Return uniform random actions `[*shape, head]`, ignoring any action mask."""
        action_shape = (*shape, len(self.heads))
        if self.is_continuous:
            return self.scale_actions(2 * rng.random(action_shape, np.float32) - 1)
        return rng.integers(0, self.heads, action_shape, np.int32)

    def scale_actions(self, actions: np.ndarray) -> np.ndarray:
        """Map continuous `actions` from [-1, 1] to `bounds`. Discrete actions are unchanged."""
        if not self.is_continuous:
            return actions
        low, high = np.array(self.bounds, np.float32).T
        return low + (actions.clip(-1, 1) + 1) / 2 * (high - low)


class BatchedEnv(MemoryLayoutMixin):
    """A batch of independent envs of one game, either simultaneous or turn-based.

    Env `i` of seed `s` plays the same episodes at any batch size and thread count. A copy from
    `pickle` or `copy.deepcopy` continues exactly as the original does.
    """

    layout: Layout
    team: np.ndarray  # [agent]: the team of each agent
    reward_terms: tuple[str, ...]  # the names of the components of the reward
    is_symmetric = False  # the teams can be swapped
    has_winner = True  # otherwise episodes are compared by return only
    opponent = "random"  # the default policy of team 1
    nbytes = 0  # the total size of the batch's buffers
    phases: Mapping[str, tuple[Any, ...]] = MappingProxyType({})  # the kernels of each step phase

    def __init__(self, num_envs: int, seed: int, threads: int | None) -> None:
        from ...kernels.cpu.threads import clamp_thread_count  # numba is slow to import

        self.num_envs = validate_integer(num_envs, "num_envs", 1, MAX_ENV_COUNT)
        self.seed: int = validate_value(seed, Seed, "seed")
        requested_threads = validate_value(threads, ThreadCount | None, "threads")
        self.thread_count: int = clamp_thread_count(requested_threads)
        self._has_reset = False

    def split_episode_count(self, episode_count: int) -> np.ndarray:
        """Return how many of `episode_count` episodes each env plays, as evenly as possible."""
        return (episode_count + np.arange(self.num_envs)[::-1]) // self.num_envs

    def compile_phases(self) -> None:
        """Compile the kernels of `phases` in this process, as cached code cannot be inspected."""

    def start_phase_timer(self) -> np.ndarray:
        """Return a `[thread, phase]` array, to which each later step adds its CPU cycles."""
        raise self._create_unsupported_error("start_phase_timer")

    def _create_unsupported_error(self, method_name: str) -> UserError:
        return UserError(f"the env of {self.layout.game} does not implement {method_name}()")

    def _generate_env_keys(self, seed: int, count: int) -> np.ndarray:
        """Set `self.seed`, and return uint64 keys that depend only on it and on the env index."""
        self.seed = validate_value(seed, Seed, "seed")
        return np.random.PCG64(self.seed).random_raw(count)

    def _require_reset(self) -> None:
        if not self._has_reset:
            raise UserError("call reset() first")

    def _check_memory_limit(self, buffers: Iterable[tuple[tuple[int, ...], DTypeLike]]) -> None:
        """Add `(shape, dtype)` buffers to `nbytes`, and raise before too much is allocated."""
        import psutil

        for shape, dtype in buffers:
            self.nbytes += math.prod(shape) * np.dtype(dtype).itemsize
        available_bytes = min(MAX_BATCH_BYTES, psutil.virtual_memory().total // 2)
        if self.nbytes > available_bytes:
            max_env_count = self.num_envs * available_bytes // self.nbytes
            raise UserError(
                f"{self.num_envs:,} envs of this size need {self.nbytes / 2**30:.0f} GB, and a "
                f"batch may take {available_bytes >> 30} GB; use under {max_env_count:,} envs"
            )

    def _validate_env_index(self, env_index: int) -> int:
        self._require_reset()
        return validate_integer(env_index, "env", 0, self.num_envs - 1)

    def _get_action_axes(self) -> dict[str, int]:
        """Return the name and size of each axis of the actions that `step` takes."""
        return {"env": self.num_envs, "agent": len(self.team), "head": len(self.layout.heads)}

    def _validate_action_shape(self, actions: Any) -> np.ndarray:
        axes = self._get_action_axes()
        shape = tuple(axes.values())
        try:
            actions = np.asarray(actions)
        except (ValueError, TypeError, RuntimeError) as error:
            raise UserError(f"actions must be an array of shape {shape}: {error}") from None
        if actions.shape != shape:
            raise UserError(
                f"actions must have shape {shape} ({', '.join(axes)}), not {actions.shape}"
            )
        return actions

    def _validate_integer_actions(self, actions: Any) -> np.ndarray:
        """Return `actions` as contiguous int32 or int64. The caller checks their range."""
        actions = self._validate_action_shape(actions)
        if actions.dtype.kind not in "iu":
            raise UserError(f"actions must be integers, not {actions.dtype}")
        return np.ascontiguousarray(actions, np.int32 if actions.dtype == np.int32 else np.int64)


class Env(BatchedEnv, ABC):
    """A batch of envs in which all agents act simultaneously.

    A subclass must implement `reset`, `step` and `totals`. The other methods are optional: `state`
    enables a centralized critic, `snapshot` the viewer, `frame` custom rewards, and `state_dict`
    with `load_state_dict` resuming in the middle of an episode.
    """

    agent_types: np.ndarray | None = None  # [agent]: groups of like agents, where `team` is not one
    sides: Mapping[str, np.ndarray] = MappingProxyType({})  # agent indices by name; see `sides.py`
    rewards_dead_agents = True  # dead agents keep receiving their team's rewards
    is_restorable = False  # `load_state_dict` restores the episodes in progress
    choice_names: Mapping[str, Sequence[str]] = MappingProxyType({})  # by the name of the head

    @property
    def heads(self) -> tuple[int, ...]:
        return self.layout.heads

    @property
    def laned_state(self) -> Sequence[np.ndarray]:
        """The live laned records `[block, ...]` that hold all of `state_dict`, if there are any."""
        return ()

    def get_choice_names(self) -> dict[str, list[str]]:
        """Return `choice_names`, or the indices of heads and choices if the game names none."""
        if self.choice_names:
            return {head: list(map(str, names)) for head, names in self.choice_names.items()}
        return {
            f"head {head_index}": list(map(str, range(choice_count)))
            for head_index, choice_count in enumerate(self.heads)
        }

    @abstractmethod
    def reset(self, seed: int | None = None) -> Step:
        """Start the next episode in every env, or with `seed` the first episode of that seed."""

    @abstractmethod
    def step(self, actions: Any) -> Step:
        """Apply `actions[env, agent, head]`. Invalid actions raise and leave the state as it is."""

    @abstractmethod
    def totals(self, envs: np.ndarray) -> dict[str, np.ndarray]:
        """Return statistics `[env, team]` of the last finished episode of each of `envs`.

        They include `agents`, the size of the team, and `reward.NAME` for each of `reward_terms`,
        summed over the team.
        """

    def get_truncated_agents(self, step: Step) -> np.ndarray:
        """Return the agents that a time limit ended in the latest `step`, as a mask.

        It broadcasts to `[env, agent]`. `step.final_obs` and the final `state` are valid for them.
        """
        return (step.truncated & ~step.terminated)[:, None]

    def state(self, final: bool = False) -> Entities:
        """Return the true state; with `final`, at the end of each env's last finished episode."""
        raise self._create_unsupported_error("state")

    def snapshot(self, index: int, final: bool = False) -> Snapshot:
        """Return a copy of env `index`; with `final`, at the end of its last finished episode."""
        raise self._create_unsupported_error("snapshot")

    def frame(self) -> Mapping[str, np.ndarray]:
        """Return named state and events `[env, agent]` after the last step, before any reset."""
        raise self._create_unsupported_error("frame")

    def state_dict(self) -> StateDict:
        """Return copies `[env, ...]` of all the state on which future steps depend."""
        return {}

    def load_state_dict(self, state: StateDict) -> None:
        """Restore the result of `state_dict` from an env with the same options and size."""

    def set_shaping_scale(self, scale: float) -> None:
        """Set the coefficients of the shaping reward terms to `scale` times their initial value."""

    @cached_property
    def _all_env_indices(self) -> np.ndarray:
        return np.arange(self.num_envs)

    def _resolve_env_indices(self, envs: Any) -> np.ndarray:
        """Convert `envs`, a numpy index of any kind, to an array of env indices."""
        try:
            return self._all_env_indices[envs]
        except IndexError as error:
            raise UserError(f"envs must be indices or a mask of this batch: {error}") from None

    def _create_action_range_error(self, actions: np.ndarray) -> UserError:
        is_out_of_range = (actions < 0) | (actions >= self.heads)
        env_index, agent_index, head_index = np.argwhere(is_out_of_range)[0]
        action = actions[env_index, agent_index, head_index]
        return UserError(
            f"actions[{env_index}, {agent_index}, {head_index}] is {action}, "
            f"but that head takes 0 to {self.heads[head_index] - 1}"
        )
