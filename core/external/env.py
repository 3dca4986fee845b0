"""A batch of PettingZoo `ParallelEnv`s with flat observations. All agents form one team."""

import string
import weakref
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv

from ..common.errors import UserError
from ..common.state import Arrays
from ..envs.base import Entities, Step
from ..envs.sides import compute_side_returns, group_sides
from ..envs.simple import SimpleEnv
from .instance import EnvInstance
from .isolation import check_distinct_instances
from .spaces import (
    MASK_KEY,
    BoxActionConverter,
    build_layout,
    convert_gym_space,
    flatten_observation,
    get_feature_space,
    get_head_sizes,
)


class PettingZooEnv(SimpleEnv):
    """Steps `num_envs` results of `create_env` one after another, and pads them to one layout."""

    rewards_dead_agents = False
    is_restorable = False  # PettingZoo has no way to restore an episode

    def __init__(
        self,
        game: str,
        create_env: Callable[[], ParallelEnv],
        num_envs: int,
        seed: int,
        threads: int | None,
    ) -> None:
        first_env = create_env()
        self.agents = list(first_env.possible_agents)
        observation_spaces = [
            convert_gym_space(first_env.observation_space(agent)) for agent in self.agents
        ]
        self._action_spaces = [
            convert_gym_space(first_env.action_space(agent)) for agent in self.agents
        ]
        self.agent_types = _infer_agent_types(self.agents, observation_spaces, self._action_spaces)
        self.sides = group_sides(self.agents, self.agent_types)
        self._feature_spaces = list(map(get_feature_space, observation_spaces))
        layout = build_layout(game, self._feature_spaces, self._action_spaces)
        super().__init__(layout, [0] * len(self.agents), num_envs, seed, threads)

        self.envs = [first_env, *(create_env() for _ in range(self.num_envs - 1))]
        check_distinct_instances(game, self.envs)
        weakref.finalize(self, _close_envs, self.envs)
        self._instances = [EnvInstance(game, env) for env in self.envs]
        self._observation_sizes = [spaces.flatdim(space) for space in self._feature_spaces]
        self._default_mask = np.array([self._pad_mask(space) for space in self._action_spaces])
        self._box_converters = [
            BoxActionConverter(space, layout.bounds)
            for space in self._action_spaces
            if layout.is_continuous
        ]
        self._state_space = getattr(first_env, "state_space", None)
        self._is_agent_truncated = np.zeros((self.num_envs, len(self.agents)), bool)

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        weakref.finalize(self, _close_envs, self.envs)

    def restart(self, env_indices: np.ndarray) -> None:
        for env_index in env_indices:
            is_first_episode = self._episode_counts[env_index] == 1
            self._instances[env_index].reset(int(self.rng_keys[env_index]), is_first_episode)

    def step(self, actions: Any) -> Step:
        step = super().step(actions)
        has_early_truncation = self._find_early_truncations()
        step.final_obs[has_early_truncation] = step.obs[has_early_truncation]
        return step

    def get_truncated_agents(self, step: Step) -> np.ndarray:
        return self._is_agent_truncated

    def _find_early_truncations(self) -> np.ndarray:
        """Return a mask of the envs whose episode continues although an agent was truncated."""
        return self._is_agent_truncated.any(axis=1) & ~self._step.first

    def advance(self, actions: np.ndarray, step: Step) -> None:
        for env_index in range(self.num_envs):
            self._step_env(env_index, actions[env_index], step)
        if not np.isfinite(step.reward).all():
            raise UserError(f"{self.layout.game} returned a reward that is not finite")

    def _step_env(self, env_index: int, actions: np.ndarray, step: Step) -> None:
        instance = self._instances[env_index]
        actions_by_agent = {}
        for agent_index, agent in enumerate(self.agents):
            if step.alive[env_index, agent_index]:
                actions_by_agent[agent] = self._convert_action(
                    agent_index, actions[agent_index], step.mask[env_index, agent_index]
                )
        result = instance.step(actions_by_agent)
        step.reward[env_index] = [result.rewards.get(agent, 0) for agent in self.agents]
        self._is_agent_truncated[env_index] = [
            agent in result.truncated_agents for agent in self.agents
        ]
        has_ended = not instance.alive_agents
        step.truncated[env_index] = has_ended and bool(result.truncated_agents)
        step.terminated[env_index] = has_ended and not result.truncated_agents

    def _convert_action(self, agent_index: int, action: np.ndarray, mask: np.ndarray) -> Any:
        """Convert `action[head]` to an element of the agent's space.

        A masked choice is replaced by the first legal choice of its head.
        """
        if self.layout.is_continuous:
            return self._box_converters[agent_index].convert_action(action)
        space = self._action_spaces[agent_index]
        has_one_head = len(self.heads) == 1
        head_masks = [mask] if has_one_head else np.split(mask, np.cumsum(self.heads)[:-1])
        legal_choices = [
            choice if head_mask[choice] else head_mask.argmax()
            for choice, head_mask in zip(action, head_masks, strict=True)
        ]
        if isinstance(space, spaces.Discrete):
            return int(space.start + legal_choices[0])
        return space.start + np.reshape(legal_choices[: space.nvec.size], space.shape)

    def _check_size(self, array: np.ndarray, expected_size: int, description: str) -> None:
        if len(array) != expected_size:
            raise UserError(
                f"{self.layout.game} returned {description} of {len(array)} values; "
                f"its space has {expected_size}"
            )

    def _pad_mask(self, space: Any, agent_mask: Any = None) -> np.ndarray:
        """Return an agent's mask as `[sum(heads)]`, with at least one legal choice in each head.

        Without `agent_mask`, every choice of `space` is legal.
        """
        if self.layout.is_continuous:
            return np.ones(sum(self.heads), bool)
        sizes = get_head_sizes(space)
        is_legal = np.ones(sum(sizes), bool) if agent_mask is None else np.hstack(agent_mask) != 0
        self._check_size(is_legal, sum(sizes), "a mask")
        padded_masks = [np.zeros(size, bool) for size in self.heads]
        for head_index, head_mask in enumerate(np.split(is_legal, np.cumsum(sizes)[:-1])):
            padded_masks[head_index][: len(head_mask)] = head_mask
        for padded_mask in padded_masks:
            padded_mask[0] |= not padded_mask.any()
        return np.concatenate(padded_masks)

    def observe(self, env_indices: np.ndarray, step: Step) -> None:
        step.obs[env_indices] = 0
        step.mask[env_indices] = self._default_mask
        for env_index in env_indices:
            self._write_env_observations(env_index, step)
        if not np.isfinite(step.obs[env_indices]).all():
            raise UserError(f"{self.layout.game} returned an observation that is not finite")
        if "state" in self.world:
            self.world["state"][env_indices] = self._read_env_states(env_indices)

    def _write_env_observations(self, env_index: int, step: Step) -> None:
        instance = self._instances[env_index]
        step.alive[env_index] = [agent in instance.alive_agents for agent in self.agents]
        for agent_index, agent in enumerate(self.agents):
            obs = instance.observations.get(agent)
            if obs is None:
                continue
            try:
                flat_obs = flatten_observation(self._feature_spaces[agent_index], obs)
            except (LookupError, TypeError, ValueError) as error:
                raise UserError(
                    f"{self.layout.game} returned an observation for {agent!r} that does not "
                    f"match its space ({type(error).__name__}: {error})"
                ) from None
            self._check_size(flat_obs, self._observation_sizes[agent_index], "an observation")
            step.obs[env_index, agent_index, : len(flat_obs)] = flat_obs
            if isinstance(obs, Mapping) and MASK_KEY in obs:
                agent_mask = obs[MASK_KEY]
            else:
                agent_mask = instance.infos.get(agent, {}).get(MASK_KEY)
            if agent_mask is not None:
                action_space = self._action_spaces[agent_index]
                step.mask[env_index, agent_index] = self._pad_mask(action_space, agent_mask)

    def statistics(self, final_state: Arrays) -> Arrays:
        return compute_side_returns(self.sides, final_state["earned"])

    def state(self, final: bool = False) -> Entities:
        """Return the env's `state()` as global features if it has a `state_space`.

        That call is expensive, so it is made on every step only after the first call of this one.
        """
        entities = super().state(final)
        if self._state_space is None:
            return entities
        if "state" not in self.world:
            self.world["state"] = self._read_env_states(self._all_env_indices)
        global_features = self.read_state(final=final).get("state", self.world["state"])
        has_early_truncation = self._find_early_truncations()[:, None]
        global_features = np.where(has_early_truncation, self.world["state"], global_features)
        return entities._replace(rows=entities.rows[..., :0], global_features=global_features)

    def _read_env_states(self, env_indices: np.ndarray) -> np.ndarray:
        states: list[Any] = [self.envs[env_index].state() for env_index in env_indices]
        if isinstance(self._state_space, spaces.Dict | spaces.Tuple):
            states = [spaces.flatten(self._state_space, state) for state in states]
        flat_states = np.array([np.ravel(state) for state in states], np.float32)
        if not np.isfinite(flat_states).all():
            raise UserError(f"{self.layout.game} returned a state that is not finite")
        return flat_states

    def _get_state_arrays(self) -> Arrays:
        return {"episode_count": self._episode_counts}


def _infer_agent_types(
    agents: Sequence[Any],
    observation_spaces: Sequence[spaces.Space],
    action_spaces: Sequence[spaces.Space],
) -> np.ndarray:
    """Number the groups of agents with equal spaces, and equal names but for trailing digits."""
    type_indices: dict[tuple[str, str, str], int] = {}
    agent_types = []
    for agent, observation_space, action_space in zip(
        agents, observation_spaces, action_spaces, strict=True
    ):
        signature = (str(agent).rstrip(string.digits), str(observation_space), str(action_space))
        agent_types.append(type_indices.setdefault(signature, len(type_indices)))
    return np.array(agent_types)


def _close_envs(envs: list[ParallelEnv]) -> None:
    for env in envs:
        env.close()
