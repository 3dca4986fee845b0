"""Dou Dizhu policies, which assign a value to each legal move and play the highest."""

from abc import abstractmethod
from collections.abc import Callable
from itertools import cycle
from typing import Literal

import numpy as np

from ..common.errors import UserError
from ..envs.base import BatchedEnv
from ..policies.base import Policy
from .turn import EnvSelection, LegalMoves, Turn

CHUNK_MOVE_COUNT = 4096  # approximate; the features of this many moves stay in the CPU cache


class Player(Policy):
    """`play` takes a batch's `Turn`. `act` takes a mask over all moves, as PettingZoo provides."""

    # Set where the values estimate the result: from -1 to 1 for "wp", and in stakes for "adp".
    objective: Literal["wp", "adp", ""] = ""

    @abstractmethod
    def compute_values(self, legal_moves: LegalMoves) -> np.ndarray:
        """Return a value for each of `legal_moves.moves`."""

    def select_moves(self, legal_moves: LegalMoves) -> np.ndarray:
        """Return the move with the highest value in each turn."""
        values = self.compute_values(legal_moves)
        return legal_moves.moves[legal_moves.find_best_indices(values)]

    def play(self, turn: Turn, envs: EnvSelection | None = None) -> np.ndarray:
        """Return a move number for each table, or for the tables that `envs` selects."""
        env_indices = turn.resolve_env_indices(slice(None) if envs is None else envs)
        moves = turn.legal[env_indices, 0]
        unforced_rows = np.flatnonzero(turn.counts[env_indices] > 1)
        if not len(unforced_rows):
            return moves
        chunk_indices = turn.counts[env_indices[unforced_rows]].cumsum() // CHUNK_MOVE_COUNT
        chunk_starts = np.flatnonzero(np.diff(chunk_indices)) + 1
        for rows in np.split(unforced_rows, chunk_starts):
            moves[rows] = self.select_moves(turn.gather_legal_moves(env_indices[rows]))
        return moves

    def ranked(self, turn: Turn, env: int = 0) -> list[tuple[int, float]]:
        """Return the legal moves of table `env` as (move number, value), highest value first."""
        legal_moves = turn.gather_legal_moves(turn.resolve_env_indices(env))
        values = self.compute_values(legal_moves)
        order = np.argsort(-values, stable=True)
        return [(int(legal_moves.moves[index]), float(values[index])) for index in order]

    def compute_actions(
        self, obs: np.ndarray, mask: np.ndarray, hidden_state: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        move_counts = mask.sum(axis=1)
        if not move_counts.all() or mask.all(axis=1).any():
            raise UserError(
                "mask must mark the legal moves of each turn; pass it, or use `play(turn)`"
            )
        _, moves = mask.nonzero()
        legal_moves = LegalMoves(obs=obs.astype(np.uint8), move_counts=move_counts, moves=moves)
        return self.select_moves(legal_moves).astype(np.int32)[:, None]


class RandomPlayer(Player):
    def compute_values(self, legal_moves: LegalMoves) -> np.ndarray:
        return self.rng.random(len(legal_moves.moves))


def create_action_fn(
    env: BatchedEnv, player: Player | None, pool_size: int
) -> Callable[[Turn], np.ndarray]:
    """Return a function that plays `player` in every seat, for benchmarks.

    Without a player it plays random legal moves, from `pool_size` precomputed samples per table.
    """
    if player is not None:
        return player.play
    env_indices = np.arange(env.num_envs)
    uniform_samples = cycle(np.random.default_rng(0).random((pool_size, env.num_envs)))

    def sample_moves(turn: Turn) -> np.ndarray:
        slot_indices = (next(uniform_samples) * turn.counts).astype(np.intp)
        return turn.legal[env_indices, slot_indices]

    return sample_moves


def encode_moves(legal_moves: LegalMoves) -> np.ndarray:
    """Return uint8 `[move, feature]`: each move, the hand that it leaves, and that hand's plan."""
    # Imported here so that loading a policy does not import numba, which is slow.
    from ...kernels.doudizhu.move_features import compute_move_features

    return compute_move_features(legal_moves.obs, legal_moves.move_counts, legal_moves.moves)
