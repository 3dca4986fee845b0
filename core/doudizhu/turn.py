"""What the seats to move observe, and their legal moves."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..common.errors import UserError

EnvSelection = int | slice | Sequence[int] | np.ndarray  # indices or a boolean mask


class LegalMoves(NamedTuple):
    """The legal moves of a batch of turns, concatenated."""

    obs: np.ndarray  # uint8 [turn, feature]
    move_counts: np.ndarray  # [turn]
    moves: np.ndarray  # [move_counts.sum()]

    @property
    def turn_indices(self) -> np.ndarray:
        """The index of each move's turn."""
        return np.arange(len(self.move_counts)).repeat(self.move_counts)

    def find_best_indices(self, values: np.ndarray) -> np.ndarray:
        """Return, for each turn, the index in `moves` of its first move with the highest value."""
        start_indices = np.cumsum(self.move_counts) - self.move_counts
        max_values = np.fmax.reduceat(values, start_indices).repeat(self.move_counts)
        candidate_indices = np.flatnonzero((values == max_values) | np.isnan(max_values))
        return candidate_indices[np.searchsorted(candidate_indices, start_indices)]


class Turn(NamedTuple):
    """Read-only views, which the next step overwrites.

    A table whose episode ends is dealt again in the same step.
    """

    obs: np.ndarray  # uint8 [env, feature]: the observation of the seat to move
    legal: np.ndarray  # int16 [env, slot]: its legal move numbers, padded with -1
    counts: np.ndarray  # int32 [env]: the number of its legal moves
    seat: np.ndarray  # int32 [env]: 0 is the landlord, followed by 1 and 2
    winner: np.ndarray  # int32 [env]: 0 if the landlord has just won, 1 if the peasants, else -1
    points: np.ndarray  # float32 [env, seat]: of an episode that has just ended, else 0

    @property
    def first(self) -> np.ndarray:
        """bool [env]: an episode has just ended, and `obs` is the first of the next."""
        return self.winner >= 0

    def resolve_env_indices(self, envs: EnvSelection) -> np.ndarray:
        env_count = len(self.seat)
        try:
            return np.atleast_1d(np.arange(env_count)[envs])
        except IndexError as error:
            raise UserError(
                f"envs must be indices or a mask of the {env_count} tables: {error}"
            ) from None

    def gather_legal_moves(self, env_indices: np.ndarray) -> LegalMoves:
        """Return a copy of the observations and legal moves of these tables."""
        move_counts = self.counts[env_indices]
        start_indices = np.cumsum(move_counts) - move_counts
        slot_indices = np.arange(move_counts.sum()) - start_indices.repeat(move_counts)
        moves = self.legal[env_indices.repeat(move_counts), slot_indices]
        return LegalMoves(obs=self.obs[env_indices], move_counts=move_counts, moves=moves)
