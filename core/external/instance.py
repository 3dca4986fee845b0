"""One `ParallelEnv` behind a single interface, whichever version of the PettingZoo API it has."""

import copy
import inspect
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from gymnasium.utils import EzPickle
from gymnasium.utils.env_checker import data_equivalence
from pettingzoo import ParallelEnv

from ..common.errors import UserError

AgentDict = Mapping[Any, Any]  # keyed by agent name

_RESET_RESULTS = ("observations", "infos")
_STEP_RESULTS = ("observations", "rewards", "terminations", "truncations", "infos")


class StepResult(NamedTuple):
    rewards: AgentDict
    truncated_agents: set[Any]  # those that a time limit ended, and not the rules


class EnvInstance:
    """Validates the results of `env`, and holds the latest `observations` and `infos`.

    It also accepts the API before PettingZoo 1.21, which SMAC's wrapper has: `reset` takes no seed
    and returns only observations, and `step` returns observations, rewards, dones and infos.
    """

    def __init__(self, game: str, env: ParallelEnv) -> None:
        self.env = env
        self.observations: AgentDict = {}
        self.infos: AgentDict = {}
        self.alive_agents: set[Any] = set()
        self._game = game
        self._has_seed_parameter = _has_seed_parameter(env)
        # `EzPickle` copies only constructor arguments, so a copy must replay the episode.
        self._needs_replay = any(isinstance(item, EzPickle) for item in iterate_nested_envs(env))
        self._episode_seed: int | None = None
        self._episode_actions: list[dict[Any, Any]] = []

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        if self._needs_replay and self._episode_seed is not None:
            self._replay_episode(self._episode_seed)

    def reset(self, seed: int, is_first_episode: bool) -> None:
        env: Any = self.env
        self._episode_seed = seed
        self._episode_actions = []
        if self._has_seed_parameter:
            result = env.reset(seed=seed)
        else:
            if is_first_episode and hasattr(env, "seed"):  # only once, since it restarts StarCraft
                env.seed(seed)
            result = env.reset()
        if isinstance(result, Mapping):
            result = (result, {})
        self._check_result(result, "reset", _RESET_RESULTS)
        self.observations, self.infos = result
        self._set_alive_agents(set(env.agents))

    def step(self, actions: dict[Any, Any]) -> StepResult:
        if self._needs_replay:
            self._episode_actions.append({agent: copy.copy(actions[agent]) for agent in actions})
        result: Any = self.env.step(actions)
        if _is_done_result(result):
            observations, rewards, dones, infos = result
            result = (observations, rewards, dones, {}, infos)
        self._check_result(result, "step", _STEP_RESULTS)
        self.observations, rewards, terminations, truncations, self.infos = result
        self._check_agent_names(rewards, "rewards")
        terminated_agents = {agent for agent in terminations if terminations[agent]}
        truncated_agents = {agent for agent in truncations if truncations[agent]}
        self._set_alive_agents(set(self.env.agents) - terminated_agents - truncated_agents)
        return StepResult(rewards, truncated_agents - terminated_agents)

    def _set_alive_agents(self, agents: set[Any]) -> None:
        self._check_agent_names(self.observations, "observations")
        unknown_agents = agents.difference(self.env.possible_agents)
        if unknown_agents:
            raise UserError(
                f"{self._game} has the agent {unknown_agents.pop()!r}; add it to possible_agents"
            )
        self.alive_agents = agents

    def _check_agent_names(self, values: AgentDict, description: str) -> None:
        if values and values.keys().isdisjoint(self.env.possible_agents):
            raise UserError(f"{self._game} must return {description} by its agents' names")

    def _check_result(self, result: Any, method_name: str, names: tuple[str, ...]) -> None:
        if not _is_tuple_of_dicts(result, len(names)):
            raise UserError(f"{self._game}: {method_name} must return dicts of {', '.join(names)}")

    def _replay_episode(self, seed: int) -> None:
        expected_observations = dict(self.observations)
        episode_actions = self._episode_actions
        self.reset(seed, is_first_episode=True)
        for actions in episode_actions:
            self.step(actions)
        if not data_equivalence(dict(self.observations), expected_observations):
            raise UserError(
                f"cannot copy {self._game} during an episode: it pickles only its arguments, and "
                "its seed does not determine the episode; seed all its randomness in reset"
            )


def iterate_nested_envs(env: object) -> Iterator[object]:
    """Yield `env`, and recursively each of its attributes that has `reset` and `step` methods."""
    visited_ids = {id(env)}
    pending = [env]
    while pending:
        current = pending.pop()
        yield current
        for value in getattr(current, "__dict__", {}).values():
            is_env = all(callable(getattr(type(value), name, None)) for name in ("reset", "step"))
            if is_env and id(value) not in visited_ids:
                visited_ids.add(id(value))
                pending.append(value)


def _has_seed_parameter(env: ParallelEnv) -> bool:
    return any(
        parameter.name == "seed" or parameter.kind is parameter.VAR_KEYWORD
        for parameter in inspect.signature(env.reset).parameters.values()
    )


def _is_tuple_of_dicts(result: Any, length: int) -> bool:
    is_sequence = isinstance(result, tuple | list) and len(result) == length
    return is_sequence and all(isinstance(item, Mapping) for item in result)


def _is_done_result(result: Any) -> bool:
    """Return whether `result` is `(observations, rewards, dones, infos)`."""
    if not _is_tuple_of_dicts(result, len(_STEP_RESULTS) - 1):
        return False
    return all(isinstance(info, Mapping) for info in result[-1].values())
