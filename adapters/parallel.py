"""A game as a PettingZoo Parallel env, with the agents of both teams."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pettingzoo
from gymnasium import spaces

from ..core.common.errors import UserError
from ..core.registry import make_simultaneous
from .common import (
    create_action_space,
    create_feature_space,
    create_metadata,
    get_flat_state,
)
from .rendering import FrameRenderer
from .seeding import SeedTracker

AgentDict = dict[str, Any]  # keyed by agent name


class ParallelEnv(pettingzoo.ParallelEnv):
    """One env of `game`, whose agents are red_0, ..., blue_0, ..., or agent_0, ... with one team.

    An agent terminates when it dies. With `keep_dead`, it stays until the episode ends and
    receives its team's final reward. Every episode starts with all of `possible_agents`, as
    SuperSuit and TorchRL require, so the empty slots of a smaller team count as dead agents.
    `options` are the game's options, as for `make`.
    """

    def __init__(
        self,
        game: str,
        render_mode: str | None = None,
        keep_dead: bool = False,
        seed: int | None = None,
        **options: Any,
    ) -> None:
        self._seeds = SeedTracker(seed)
        env = make_simultaneous(game, 1, self._seeds.initial_seed, threads=1, **options)
        self.batched_env = env
        self._last_step = env.reset()
        self._keeps_dead_agents = keep_dead
        self._is_episode_over = False
        # The batched env resets itself when an episode ends; `reset` then uses that new episode.
        self._has_unused_episode = True

        self.possible_agents = _list_agent_names(env.team)
        self.agents = []
        self._agent_indices = {name: index for index, name in enumerate(self.possible_agents)}
        feature_count = len(env.layout.features)
        self.observation_spaces = {
            name: create_feature_space(feature_count) for name in self.possible_agents
        }
        self.action_spaces = {
            name: create_action_space(env.layout) for name in self.possible_agents
        }
        self.state_space = create_feature_space(get_flat_state(env).shape[1])
        self.metadata = create_metadata(env)
        self._renderer = FrameRenderer(env, render_mode)
        self.render_mode = self._renderer.render_mode

    def observation_space(self, agent: str) -> spaces.Space:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space:
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: Any = None) -> tuple[AgentDict, AgentDict]:
        seed = self._seeds.resolve_reset_seed(seed)
        if seed is not None or not self._has_unused_episode:
            self._last_step = self.batched_env.reset(seed)
        self._is_episode_over = False
        self._has_unused_episode = False
        self.agents = list(self.possible_agents)
        return self._key_by_agent(self._last_step.obs[0].copy()), self._get_infos()

    def step(
        self, actions: AgentDict
    ) -> tuple[AgentDict, AgentDict, AgentDict, AgentDict, AgentDict]:
        if not self.agents:
            raise UserError("no episode is in progress; call reset() before step()")
        step = self.batched_env.step(self._stack_actions(actions))
        self._last_step = step
        self._seeds.record_step()
        self._is_episode_over = bool(step.first[0])
        self._has_unused_episode = self._is_episode_over

        if self._is_episode_over:
            obs = step.final_obs[0]
            terminations = dict.fromkeys(self.agents, bool(step.terminated[0]))
        elif self._keeps_dead_agents:
            obs = step.obs[0]
            terminations = dict.fromkeys(self.agents, False)
        else:
            obs = step.obs[0]
            terminations = self._key_by_agent((~step.alive[0]).tolist())
        observations = self._key_by_agent(obs.copy())
        rewards = self._key_by_agent(step.reward[0].tolist())
        truncations = dict.fromkeys(self.agents, bool(step.truncated[0]))
        infos = self._get_infos()

        if self._is_episode_over:
            self.agents = []
        else:
            self.agents = [name for name in self.agents if not terminations[name]]
        return observations, rewards, terminations, truncations, infos

    def state(self) -> np.ndarray:
        return get_flat_state(self.batched_env, final=self._is_episode_over)[0]

    def render(self) -> np.ndarray | None:
        return self._renderer.render_frame(0, self._last_step.mask[0], final=self._is_episode_over)

    def _stack_actions(self, actions: AgentDict) -> np.ndarray:
        """Return `[1, agent, head]`, with zeros for the agents that have terminated."""
        for name in self.agents:
            if name not in actions:
                raise UserError(f"there is no action for {name}; give one for each of env.agents")
        layout = self.batched_env.layout
        noop_action = np.zeros(len(layout.heads), layout.action_dtype)
        rows = []
        for name in self.possible_agents:
            row = np.ravel(actions[name]) if name in self.agents else noop_action
            if row.shape != noop_action.shape:
                raise UserError(
                    f"the action of {name} must have {noop_action.size} elements, not {row.size}"
                )
            rows.append(row)
        return np.array([rows])

    def _key_by_agent(self, values: Sequence[Any] | np.ndarray) -> AgentDict:
        """Return the entries of `values`, indexed by agent, for the agents in `self.agents`."""
        return {name: values[self._agent_indices[name]] for name in self.agents}

    def _get_infos(self) -> AgentDict:
        if self._is_episode_over:
            return {name: {"winner": int(self._last_step.winner[0])} for name in self.agents}
        if self.batched_env.layout.is_continuous:
            return {name: {} for name in self.agents}
        masks = self._last_step.mask[0].astype(np.int8)  # [agent, choice]
        return {name: {"action_mask": mask} for name, mask in self._key_by_agent(masks).items()}


def _list_agent_names(team_indices: np.ndarray) -> list[str]:
    prefixes = ("red", "blue") if team_indices.any() else ("agent",)
    names = []
    for team_index, prefix in enumerate(prefixes):
        team_size = np.count_nonzero(team_indices == team_index)
        names += [f"{prefix}_{member_index}" for member_index in range(team_size)]
    return names


parallel_env = ParallelEnv
