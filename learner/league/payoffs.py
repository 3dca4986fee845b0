"""The payoff table: each learner's recent results against each member of the league."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ...core.common.state import Arrays, StateDict, copy_arrays
from ...core.evaluation.ratings import ELO_PER_LOGIT
from .members import PolicyId

SCORE_WINDOW = 500  # the time constant, in episodes, with which old results decay


@dataclass(frozen=True)
class MatchResult:
    """A learner's result against one opponent: 1 point for a win, and 0.5 for a draw."""

    points: float
    episode_count: int


class PayoffTable:
    """It has a row for each learner, and a column and an Elo rating for each policy id."""

    def __init__(self) -> None:
        self._row_indices: dict[PolicyId, int] = {}
        self._points = np.zeros((0, 0))
        self._episode_counts = np.zeros((0, 0))
        self._ratings = np.zeros(0)

    def add_opponent(self, rating: float) -> None:
        """Add the column of the next policy id, whose Elo `rating` is fixed."""
        new_column = ((0, 0), (0, 1))
        self._points = np.pad(self._points, new_column)
        self._episode_counts = np.pad(self._episode_counts, new_column)
        self._ratings = np.append(self._ratings, rating)

    def add_learner(self, learner_id: PolicyId) -> None:
        """Add the row of `learner_id`."""
        new_row = ((0, 1), (0, 0))
        self._row_indices[learner_id] = len(self._points)
        self._points = np.pad(self._points, new_row)
        self._episode_counts = np.pad(self._episode_counts, new_row)

    def record_results(self, learner_id: PolicyId, results: Mapping[PolicyId, MatchResult]) -> None:
        """Add `results`, which are keyed by opponent."""
        row_index = self._row_indices[learner_id]
        for opponent_id, result in results.items():
            cell = (row_index, opponent_id)
            decay = np.exp(-result.episode_count / SCORE_WINDOW)
            self._points[cell] = decay * self._points[cell] + result.points
            self._episode_counts[cell] = decay * self._episode_counts[cell] + result.episode_count

    def compute_scores(self, learner_id: PolicyId, opponent_ids: Sequence[PolicyId]) -> np.ndarray:
        """Return the learner's points per episode against each of `opponent_ids`.

        The prior is one win and one loss, so the score is 0.5 before the first episode.
        """
        points, episode_counts = self._get_results_with_prior(learner_id, opponent_ids)
        return points / episode_counts

    def estimate_rating(self, learner_id: PolicyId, opponent_ids: Sequence[PolicyId]) -> float:
        """Return the learner's Elo rating from its scores against `opponent_ids`, or 0 if none.

        Each score implies a rating. Their mean is weighted by each score's Fisher information.
        """
        if not opponent_ids:
            return 0.0
        points, episode_counts = self._get_results_with_prior(learner_id, opponent_ids)
        scores = points / episode_counts
        information = episode_counts * scores * (1 - scores)
        rating_differences = ELO_PER_LOGIT * np.log(scores / (1 - scores))
        implied_ratings = self._ratings[list(opponent_ids)] + rating_differences
        return float(implied_ratings @ information / information.sum())

    def state_dict(self) -> StateDict:
        return {name: array.copy() for name, array in self._get_arrays().items()}

    def load_state_dict(self, state: StateDict) -> None:
        copy_arrays(self._get_arrays(), state)

    def _get_arrays(self) -> Arrays:
        return {
            "points": self._points,
            "episode_counts": self._episode_counts,
            "ratings": self._ratings,
        }

    def _get_results_with_prior(
        self, learner_id: PolicyId, opponent_ids: Sequence[PolicyId]
    ) -> tuple[np.ndarray, np.ndarray]:
        cells = (self._row_indices[learner_id], list(opponent_ids))
        return self._points[cells] + 1, self._episode_counts[cells] + 2
