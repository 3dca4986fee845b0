"""The base class for a new game, which implements `restart`, `advance` and `observe`."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...kernels.records import allocate_aligned
from ..common.errors import UserError
from ..common.state import Arrays, StateDict, copy_arrays
from .array_state import ALL_ENVS, TEAM_COUNT, ArrayStateEnv, EnvSelector, compute_key_counters
from .base import Entities, Layout, Step
from .episode_stats import REWARD_PREFIX
from .phase_timing import PhaseTimingMixin

RULES_PHASE, OBSERVATION_PHASE, RESET_PHASE = range(3)
NO_WINNER = -1
RNG_KEY_SHIFT = 33  # keeps the top 31 bits of a 64-bit counter, which are a nonnegative int32


class SimpleEnv(PhaseTimingMixin, ArrayStateEnv):
    """Implements action validation, truncation, auto-reset, totals, snapshots and checkpoints.

    A subclass stores its state in `world` and modifies those arrays in place.

    Attributes:
        world: The game's state, as named arrays `[env, ...]`. The viewer can render a world that
            has `x` and `y` of shape `[env, entity]`, with the agents as the first entities.
        time_limit: The number of steps after which an episode is truncated, if any.
        has_winner: Whether `advance` sets `step.winner`.
        reward_terms: The components of the reward. `statistics` returns each but the first as
            `reward.NAME`, and the first is the remainder of the return.
        extent: The half-width of the world, for rendering.
        step_duration: The simulated seconds of one step, for playback.
        step_counts: int32 `[env]`, the steps taken in the current episode.
        rng_keys: int32 `[env]`, a random key that depends on the seed, the env and the episode.
    """

    time_limit: int | None = None

    def __init__(
        self, layout: Layout, team: Sequence[int], num_envs: int, seed: int, threads: int | None
    ) -> None:
        """`team` is the team of each agent: one or more 0s, followed by any number of 1s."""
        super().__init__(num_envs, seed, threads)
        self.layout = layout
        self.team = _validate_team(team)
        self._step = self._allocate_step(allocate_aligned)
        self.world: Arrays = {}
        self.step_counts = np.zeros(self.num_envs, np.int32)
        self.rng_keys = np.zeros(self.num_envs, np.int32)
        self._episode_returns = np.zeros((self.num_envs, len(team)), np.float32)
        # The names are also keys of snapshots and replays.
        self._episode_state = {
            "step": self.step_counts,
            "earned": self._episode_returns,
            "winner": self._step.winner,
        }
        self._final_state: Arrays = {}
        self._set_seed(self.seed)

    @abstractmethod
    def restart(self, env_indices: np.ndarray, /) -> None:
        """Set the initial state of the envs `env_indices`, using `uniform` or `rng_keys`."""

    @abstractmethod
    def advance(self, actions: np.ndarray, step: Step, /) -> None:
        """Apply validated `actions`. Fill `step.reward`, and set any `terminated` and `winner`."""

    @abstractmethod
    def observe(self, env_indices: np.ndarray, step: Step, /) -> None:
        """Fill `step.obs` for `env_indices`, and `mask` and `alive` unless they are always true."""

    def statistics(self, final_state: Arrays, /) -> Arrays:
        """Return extra `totals`, each `[env, team]`, from `read_state` of finished episodes."""
        return {}

    def uniform(self, envs: np.ndarray, *shape: int) -> np.ndarray:
        """Return samples `[len(envs), *shape]` in [0, 1), for the envs with the indices `envs`.

        They depend only on the seed, the env, the episode and the step.
        """
        from ...kernels.rng import fill_uniform  # numba is slow to import

        samples = np.empty((len(envs), *shape), np.float32)
        if samples.size:
            rows = samples.reshape(len(envs), -1)
            fill_uniform(self.rng_keys[envs], self.step_counts[envs], rows)
        return samples

    def reset(self, seed: int | None = None) -> Step:
        if seed is not None:
            self._set_seed(seed)
        self._has_reset = True
        step = self._step
        step.reward[:] = 0
        step.terminated[:] = False
        step.truncated[:] = False
        step.first[:] = True
        step.winner[:] = NO_WINNER
        self._reset_envs(self._all_env_indices)
        return step

    def step(self, actions: Any) -> Step:
        self._require_reset()
        actions = self._validate_actions(actions)
        step = self._step

        self._begin_phases()
        step.terminated[:] = False
        step.winner[:] = NO_WINNER
        self.advance(actions, step)
        self._episode_returns += step.reward
        self.step_counts += 1
        if self.time_limit:
            # For booleans, `a > b` is `a and not b`.
            np.greater(self.step_counts >= self.time_limit, step.terminated, out=step.truncated)
        np.logical_or(step.terminated, step.truncated, out=step.first)
        self._end_phase(RULES_PHASE)

        self.observe(self._all_env_indices, step)
        self._end_phase(OBSERVATION_PHASE)

        finished_env_indices = step.first.nonzero()[0]
        if len(finished_env_indices):
            self._save_final_state(finished_env_indices)
            self._reset_envs(finished_env_indices)
            self._end_phase(RESET_PHASE)
        return step

    def read_state(self, env_indices: EnvSelector = ALL_ENVS, final: bool = False) -> Arrays:
        """Return `world` for `env_indices`, with `step`, `earned` (the returns) and `winner`.

        With `final`, the values are those at the end of each env's last finished episode.
        """
        self._require_reset()
        arrays = self._episode_state | self.world
        if final and self._final_state:
            arrays = self._final_state
        elif final:
            arrays = {name: np.zeros_like(values) for name, values in arrays.items()}
        return {name: values[env_indices] for name, values in arrays.items()}

    def sum_by_team(self, values: np.ndarray) -> np.ndarray:
        """Sum `values[env, agent]` into `[env, team]`."""
        return values @ np.eye(TEAM_COUNT, dtype=np.float32)[self.team]

    def totals(self, envs: np.ndarray) -> Arrays:
        final_state = self.read_state(self._resolve_env_indices(envs), final=True)
        returns = final_state["earned"]
        totals = {"agents": self.sum_by_team(np.ones_like(returns))} | self.statistics(final_state)
        first_term, *other_terms = self.reward_terms
        other_returns = sum(totals[REWARD_PREFIX + term] for term in other_terms)
        totals[REWARD_PREFIX + first_term] = self.sum_by_team(returns) - other_returns
        return totals

    def state(self, final: bool = False) -> Entities:
        """Return all agents' observations. A subclass overrides this to give the true state."""
        self._require_reset()
        obs = self._step.final_obs if final else self._step.obs
        return Entities(
            rows=obs,
            present=self._step.alive | final,
            team=self.team,
            global_features=np.empty((self.num_envs, 0), np.float32),
        )

    def state_dict(self) -> StateDict:
        return {name: values.copy() for name, values in self._get_state_arrays().items()}

    def load_state_dict(self, state: StateDict) -> None:
        copy_arrays(self._get_state_arrays(), state)

    def _get_state_arrays(self) -> Arrays:
        """Return the live arrays that a checkpoint holds, by their keys in it."""
        world_arrays = {f"world.{name}": values for name, values in self.world.items()}
        return {
            "step_count": self.step_counts,
            "episode_return": self._episode_returns,
            "winner": self._step.winner,
            "rng_key": self.rng_keys,
            "episode_count": self._episode_counts,
            **world_arrays,
        }

    def _set_seed(self, seed: int) -> None:
        self._env_keys = self._generate_env_keys(seed, self.num_envs)
        self._episode_counts = np.zeros(self.num_envs, np.uint64)  # episodes started

    def _count_started_episodes(self, env_index: int) -> int:
        return int(self._episode_counts[env_index])

    def _get_env_selector(self, env_indices: np.ndarray) -> np.ndarray | slice:
        """Return a slice if `env_indices` is the whole batch, since slicing is much faster."""
        return ALL_ENVS if len(env_indices) == self.num_envs else env_indices

    def _save_final_state(self, env_indices: np.ndarray) -> None:
        selector = self._get_env_selector(env_indices)
        self._step.final_obs[selector] = self._step.obs[selector]
        for name, values in (self._episode_state | self.world).items():
            if name not in self._final_state:
                self._final_state[name] = np.zeros_like(values)
            self._final_state[name][selector] = values[selector]

    def _reset_envs(self, env_indices: np.ndarray) -> None:
        selector = self._get_env_selector(env_indices)
        self._episode_counts[selector] += 1
        counters = compute_key_counters(self._env_keys[selector], self._episode_counts[selector])
        self.rng_keys[selector] = counters >> RNG_KEY_SHIFT
        self.step_counts[selector] = 0
        self._episode_returns[selector] = 0
        self.restart(env_indices)
        self.observe(env_indices, self._step)


def _validate_team(team: Sequence[int]) -> np.ndarray:
    team_indices = list(team)
    red_count = team_indices.count(0)
    if red_count == 0 or team_indices != [0] * red_count + [1] * (len(team_indices) - red_count):
        raise UserError(f"team must be one or more 0s followed by any 1s, not {team_indices}")
    return np.array(team_indices)
