"""Plays Dou Dizhu in a `LiveSession`, and reports the best moves of the seat to move."""

from collections.abc import Sequence

import numpy as np

from ...kernels.doudizhu.features import SEAT_COUNT
from ..envs.base import Snapshot
from .cards import move_text
from .env import CARDS_TEXT_DTYPE, DoudizhuEnv
from .players import Player
from .turn import Turn

REPORTED_MOVE_COUNT = 6


class TurnActionInspector:
    """Dou Dizhu's `Inspector`. A person plays in the terminal, so no seat is human-controlled."""

    def __init__(
        self, env: DoudizhuEnv, players: Sequence[Player], seed: int, is_human_controlled: bool
    ) -> None:
        self.actions = np.zeros(env.num_envs, np.int64)
        self.labels: Snapshot = {}
        self._seat_teams = env.team
        self._players = players
        for team, player in enumerate(players):
            player.rng = np.random.default_rng([seed, team])

    def compute_actions(self, step: Turn) -> None:
        for team, player in enumerate(self._players):
            env_indices = np.flatnonzero(self._seat_teams[step.seat] == team)
            self.actions[env_indices] = player.play(step, env_indices)

    def describe_choices(self, step: Turn, env_index: int) -> Snapshot:
        """Return the best moves and their values, which are blank for a scripted player."""
        team = int(self._seat_teams[step.seat[env_index]])
        player = self._players[team]
        move_names = np.zeros(REPORTED_MOVE_COUNT, CARDS_TEXT_DTYPE)
        values = np.zeros(REPORTED_MOVE_COUNT, np.float32)
        if player.objective:
            best_moves = player.ranked(step, env_index)[:REPORTED_MOVE_COUNT]
            for index, (move, value) in enumerate(best_moves):
                move_names[index] = move_text(move) or "pass"
                values[index] = value
        return {"legal": np.zeros((SEAT_COUNT, 0), bool), "options": move_names, "values": values}
