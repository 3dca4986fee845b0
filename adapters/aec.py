"""A game as a PettingZoo AEC env, in which agents act in turn."""

from typing import Any

import numpy as np
import pettingzoo
from gymnasium import spaces
from pettingzoo.utils.conversions import parallel_to_aec

from ..core.common.errors import UserError
from ..core.doudizhu import SEATS
from ..core.registry import find_game, make
from .common import create_metadata
from .parallel import ParallelEnv
from .rendering import FrameRenderer
from .seeding import SeedTracker

MAX_FEATURE_VALUE = 4  # features count cards, and a deck has four of each rank


def aec_env(game: str, **options: Any) -> pettingzoo.AECEnv:
    """Return one env of `game`. `options` are `render_mode`, `seed` and the game's options."""
    if find_game(game).turn_based:
        return DoudizhuAecEnv(game, **options)
    return parallel_to_aec(ParallelEnv(game, **options))


class DoudizhuAecEnv(pettingzoo.AECEnv):
    """An action is a move number. The only reward is each seat's points, when the episode ends."""

    def __init__(
        self, game: str, render_mode: str | None = None, seed: int | None = None, **options: Any
    ) -> None:
        self._seeds = SeedTracker(seed)
        self.batched_env = make(game, 1, self._seeds.initial_seed, threads=1, **options)
        self._turn = self.batched_env.reset()
        self._is_episode_over = False
        # The batched env deals again when an episode ends; `reset` then uses that deal.
        self._has_unused_episode = True

        self.possible_agents = list(SEATS)
        self.agents = []
        layout = self.batched_env.layout
        (move_count,) = layout.heads
        subspaces = {
            "observation": spaces.Box(0, MAX_FEATURE_VALUE, (len(layout.features),), np.uint8),
            "action_mask": spaces.Box(0, 1, (move_count,), np.int8),
        }
        self.observation_spaces = {name: spaces.Dict(subspaces) for name in SEATS}
        self.action_spaces = {name: spaces.Discrete(move_count) for name in SEATS}
        self.metadata = create_metadata(self.batched_env) | {"is_parallelizable": False}
        self._renderer = FrameRenderer(self.batched_env, render_mode)
        self.render_mode = self._renderer.render_mode

    def observation_space(self, agent: str) -> spaces.Space:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space:
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: Any = None) -> None:
        seed = self._seeds.resolve_reset_seed(seed)
        if seed is not None or not self._has_unused_episode:
            self._turn = self.batched_env.reset(seed)
        self._is_episode_over = False
        self._has_unused_episode = False
        self.agents = list(SEATS)
        self.agent_selection = SEATS[0]
        self.rewards = dict.fromkeys(SEATS, 0.0)
        self._cumulative_rewards = dict.fromkeys(SEATS, 0.0)
        self.terminations = dict.fromkeys(SEATS, False)
        self.truncations = dict.fromkeys(SEATS, False)
        self.infos = {name: {} for name in SEATS}

    def observe(self, agent: str) -> dict[str, np.ndarray]:
        """Return the observation of `agent`. Its action mask is all zeros unless it is to move."""
        action_mask = np.zeros(self.batched_env.layout.heads, np.int8)
        if agent == self.agent_selection and not self._is_episode_over:
            legal_moves = self._turn.legal[0, : self._turn.counts[0]]
            action_mask[legal_moves] = 1
        obs = self.batched_env.get_observation(0, SEATS.index(agent), final=self._is_episode_over)
        return {"observation": obs, "action_mask": action_mask}

    def step(self, action: Any) -> None:
        if not self.agents:
            raise UserError("no episode is in progress; call reset() before step()")
        if self._is_episode_over:
            self._was_dead_step(action)
            return
        turn = self.batched_env.step(np.ravel(action))
        self._turn = turn
        self._seeds.record_step()
        self._is_episode_over = bool(turn.first[0])
        self._has_unused_episode = self._is_episode_over
        self.agent_selection = SEATS[turn.seat[0]]
        if self._is_episode_over:
            self.rewards = dict(zip(SEATS, turn.points[0].tolist(), strict=True))
            self.terminations = dict.fromkeys(SEATS, True)
            self.infos = {name: {"winner": int(turn.winner[0])} for name in SEATS}
            self._accumulate_rewards()

    def render(self) -> np.ndarray | None:
        empty_mask = np.zeros((len(SEATS), 0), bool)  # the renderer does not draw legal moves
        return self._renderer.render_frame(0, empty_mask, final=self._is_episode_over)

    def close(self) -> None:
        """Do nothing: the env holds no external resources."""
