"""Policies, which map observations and action masks to actions in numpy."""

from abc import ABC, abstractmethod
from pkgutil import resolve_name
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..common.errors import UserError
from ..envs.base import Layout, is_external_game

LOG_STD_RANGE = (-3.0, 1.0)  # limits of a continuous action's log standard deviation
_LOG_EPSILON = np.float32(1e-30)  # keeps the argument of a logarithm positive


class PolicyRows(NamedTuple):
    """The validated arguments of `Policy.act`, with one contiguous row for each (env, agent)."""

    obs: np.ndarray  # float32 [row, feature]
    mask: np.ndarray  # bool [row, sum(heads)]
    env_count: int
    agent_count: int


class Policy(ABC):
    """Chooses actions for any number of envs. A subclass implements `compute_actions`."""

    hidden_size = 0  # floats of recurrent state for each agent
    _device_actor: Any = None
    max_chunk_rows = 1024  # rows for each `compute_actions`, so that temporaries stay in cache

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.rng = np.random.default_rng(0)
        self.thread_count: int | None = None  # for a multithreaded policy; None means all cores
        self._feature_count = len(layout.features)
        self._choice_count = sum(layout.heads)
        self._hidden_state = np.zeros((0, 0, 0), np.float32)  # [env, agent, hidden_size]

    def act(
        self, obs: ArrayLike, mask: ArrayLike | None = None, first: ArrayLike | None = None
    ) -> np.ndarray:
        """Return actions `[env, agent, head]` for `obs[env, agent, feature]`.

        `mask[env, agent, sum(heads)]` marks the legal choices. `first[env]` marks the envs whose
        episode has just started, and a recurrent policy requires it.

        If `obs` is a tensor on a GPU, so are the actions, and torch's generator samples them.
        """
        if getattr(obs, "is_cuda", False):
            return self._act_on_device(obs, mask, first)
        rows = self._validate_inputs(obs, mask, first)
        row_count = len(rows.obs)
        self._hidden_state = self._get_hidden_state(rows, first)
        hidden_state = self._hidden_state.reshape(row_count, self.hidden_size)
        self.check_agent_count(rows.agent_count)
        actions = self.compute_row_actions(
            np.arange(row_count), rows.obs, rows.mask, hidden_state, self.rng
        )
        return actions.reshape(rows.env_count, rows.agent_count, len(self.layout.heads))

    def probabilities(
        self, obs: ArrayLike, mask: ArrayLike | None = None, first: ArrayLike | None = None
    ) -> np.ndarray:
        """Return the distribution `[env, agent, sum(heads)]` from which `act` would now sample."""
        raise UserError("this policy has no probabilities")

    def fitted(self, layout: Layout) -> "Policy":
        """Return the policy that acts in an env with `layout`, or raise if there is none."""
        if self.layout is layout:
            return self
        are_external = is_external_game(self.layout.game) and is_external_game(layout.game)
        if are_external and self.layout.version < layout.version:
            raise UserError(
                f"the policy was trained for other spaces, or while Furball converted those of "
                f"{layout.game} wrongly (it dropped Dict keys beside 'observation', and did not "
                "scale or round actions to each agent's own Box); train it again"
            )
        if self.layout.is_compatible(layout):
            return self
        if not is_same_game(self.layout.game, layout.game):
            raise UserError(f"a policy for {self.layout.game} cannot play {layout.game}")
        has_equal_sizes = self.layout.description == layout.description
        env_description = "other features" if has_equal_sizes else layout.description
        raise UserError(
            f"the policy has {self.layout.description}, but {layout.game} with these options has "
            f"{env_description}; give the options that it was trained with"
        )

    def check_agent_count(self, agent_count: int) -> None:  # noqa: B027
        """Raise a `UserError` if the policy cannot act in an env with `agent_count` agents."""

    def check_input_shapes(self, obs: Any, mask: Any, first: Any) -> None:
        """Raise a `UserError` unless the arguments of `act`, arrays or tensors, fit together."""
        obs_shape = tuple(obs.shape)
        if len(obs_shape) != 3 or obs_shape[2] != self._feature_count:
            raise UserError(
                f"a policy for {self.layout.game} takes obs of shape "
                f"(env, agent, {self._feature_count}), not {obs_shape}"
            )
        mask_shape = (*obs_shape[:2], self._choice_count)
        if mask is not None and np.shape(mask) != mask_shape:
            raise UserError(f"the mask must have shape {mask_shape}, not {tuple(np.shape(mask))}")
        if self.hidden_size and (first is None or np.shape(first) != obs_shape[:1]):
            raise UserError(f"a recurrent policy needs first=step.first, of shape {obs_shape[:1]}")

    def get_agent_policy(self, agent_index: int) -> "Policy":
        """Return the part of this policy that acts for one agent."""
        return self

    def compute_row_actions(
        self,
        row_indices: np.ndarray,
        obs: np.ndarray,
        mask: np.ndarray,
        hidden_state: np.ndarray,
        rng: np.random.Generator,
    ) -> np.ndarray:
        """Call `compute_actions` in chunks. `row_indices` locates each row in `[env * agent]`."""
        if len(row_indices) <= self.max_chunk_rows:
            return self.compute_actions(obs, mask, hidden_state, rng)
        actions = []
        for start in range(0, len(row_indices), self.max_chunk_rows):
            chunk = slice(start, start + self.max_chunk_rows)
            actions.append(self.compute_actions(obs[chunk], mask[chunk], hidden_state[chunk], rng))
        return np.concatenate(actions)

    @abstractmethod
    def compute_actions(
        self, obs: np.ndarray, mask: np.ndarray, hidden_state: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """Return actions `[row, head]` for valid, contiguous rows, and update `hidden_state`."""

    def _get_hidden_state(self, rows: PolicyRows, first: ArrayLike | None) -> np.ndarray:
        """Return a copy of the hidden state, zeroed in new episodes or if the batch is resized."""
        shape = (rows.env_count, rows.agent_count, self.hidden_size)
        if not self.hidden_size:
            return np.zeros(shape, np.float32)
        if self._hidden_state.shape != shape:
            return np.zeros(shape, np.float32)
        return self._hidden_state * ~np.asarray(first, bool)[:, None, None]

    def _act_on_device(self, obs: Any, mask: Any, first: Any) -> Any:
        if self._device_actor is None or self._device_actor.device != obs.device:
            # That module imports torch, and every subclass of this class that a GPU can run.
            actor_class = resolve_name(f"{__package__}.device_actor:DeviceActor")
            self._device_actor = actor_class(self, obs.device)
        return self._device_actor.act(obs, mask, first)

    def _validate_inputs(
        self, obs: ArrayLike, mask: ArrayLike | None, first: ArrayLike | None
    ) -> PolicyRows:
        obs = np.ascontiguousarray(obs, np.float32)
        self.check_input_shapes(obs, mask, first)
        env_count, agent_count = obs.shape[:2]
        mask_shape = (env_count, agent_count, self._choice_count)
        mask = np.ones(mask_shape, bool) if mask is None else np.ascontiguousarray(mask, bool)
        return PolicyRows(
            obs=obs.reshape(-1, self._feature_count),
            mask=mask.reshape(-1, self._choice_count),
            env_count=env_count,
            agent_count=agent_count,
        )


def is_same_game(first_name: str, second_name: str) -> bool:
    """Return whether two names may denote one game. An external game may wrap any other."""
    if first_name == second_name:
        return True
    return is_external_game(first_name) or is_external_game(second_name)


class StochasticPolicy(Policy):
    """Samples each head from the softmax of its legal logits, or from a Gaussian if continuous."""

    is_greedy = False  # take the most likely action instead of sampling

    def __init__(self, layout: Layout) -> None:
        super().__init__(layout)
        head_sizes = np.array(layout.heads)
        self._head_offsets = np.cumsum(head_sizes) - head_sizes
        # [head, max(heads)]. Padding a short head with its last choice lets one argmax serve all.
        padded_choices = np.minimum(np.arange(head_sizes.max()), head_sizes[:, None] - 1)
        self.padded_choice_indices = self._head_offsets[:, None] + padded_choices

    @abstractmethod
    def compute_logits(self, obs: np.ndarray, hidden_state: np.ndarray) -> np.ndarray:
        """Return unmasked logits `[row, sum(heads)]`, and update `hidden_state` in place."""

    def probabilities(
        self, obs: ArrayLike, mask: ArrayLike | None = None, first: ArrayLike | None = None
    ) -> np.ndarray:
        rows = self._validate_inputs(obs, mask, first)
        hidden_state = self._get_hidden_state(rows, first).reshape(len(rows.obs), self.hidden_size)
        probabilities = self.compute_probabilities(rows.obs, rows.mask, hidden_state)
        return probabilities.reshape(rows.env_count, rows.agent_count, self._choice_count)

    def compute_probabilities(
        self, obs: np.ndarray, mask: np.ndarray, hidden_state: np.ndarray
    ) -> np.ndarray:
        """Return the distribution `[row, sum(heads)]` from which `compute_actions` samples."""
        if self.layout.is_continuous:
            raise UserError("continuous actions have no probabilities")
        head_sizes = self.layout.heads
        logits = np.where(mask, self.compute_logits(obs, hidden_state), -np.inf)
        if self.is_greedy:
            max_logits = np.maximum.reduceat(logits, self._head_offsets, axis=1)
            logits = np.where(logits == max_logits.repeat(head_sizes, axis=1), 0.0, -np.inf)
        log_normalizers = np.logaddexp.reduceat(logits, self._head_offsets, axis=1)
        return np.exp(logits - log_normalizers.repeat(head_sizes, axis=1))

    def compute_actions(
        self, obs: np.ndarray, mask: np.ndarray, hidden_state: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        logits = self.compute_logits(obs, hidden_state)
        if self.layout.is_continuous:
            mean = logits[:, ::2]
            std = np.exp(logits[:, 1::2].clip(*LOG_STD_RANGE))
            noise = 0 if self.is_greedy else rng.standard_normal(mean.shape, np.float32)
            return self.layout.scale_actions(mean + std * noise)
        scores = np.where(mask, logits, -np.inf)
        if not self.is_greedy:  # the argmax of logits plus Gumbel noise is a sample of the softmax
            scores -= np.log(rng.standard_exponential(mask.shape, np.float32) + _LOG_EPSILON)
        return scores.take(self.padded_choice_indices, axis=1).argmax(axis=2).astype(np.int32)


class RandomPolicy(StochasticPolicy):
    """Samples uniformly from the legal actions."""

    def compute_logits(self, obs: np.ndarray, hidden_state: np.ndarray) -> np.ndarray:
        return np.zeros((len(obs), self._choice_count), np.float32)

    def compute_actions(
        self, obs: np.ndarray, mask: np.ndarray, hidden_state: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        if self.layout.is_continuous:
            return self.layout.sample_actions((len(obs),), rng)
        return super().compute_actions(obs, mask, hidden_state, rng)
