"""Matchmaking: which opponents a learner plays on each task, and when its policy joins the pool."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from ...core.common.state import StateDict, Stateful
from ..config.sections import LeagueConfig
from ..curriculum import ScheduledTask
from ..networks.base import ActorCritic
from .members import ANY_PAST_POLICY, Matchup, PolicyId
from .opponents import TaskOpponent
from .payoffs import PayoffTable
from .pool import LeaguePool

# PFSP adds the weight of this loss rate to every past policy, so that its score stays up to date.
PFSP_EPSILON = 0.02
# The fraction of a fully regressed stage's episodes that return to the stage's own opponent.
REGRESSION_OPPONENT_FRACTION = 0.5


class Matchmaker(Stateful, Protocol):
    """Chooses one learner's opponents from `pool`, which other learners may share."""

    @property
    def pool(self) -> LeaguePool: ...

    def update_pool(self, learner_id: PolicyId, network: ActorCritic, progress: float) -> None:
        """Add a copy of `network` if one is due. Called per rollout, after the curriculum."""
        ...

    def sample_matchup(
        self, learner_id: PolicyId, task: ScheduledTask, payoffs: PayoffTable
    ) -> Matchup:
        """Return the opponents of `task` in the next rollout."""
        ...


def compute_pfsp_probabilities(scores: np.ndarray, exponent: float) -> np.ndarray:
    """Prioritized fictitious self-play: p ∝ (1 - score)^exponent + PFSP_EPSILON^exponent."""
    sampling_weights = (1 - scores) ** exponent + PFSP_EPSILON**exponent
    return sampling_weights / sampling_weights.sum()


class LeagueMatchmaker:
    """Plays each task's own opponent until the curriculum ends, and then the league.

    The league mixes self-play, past policies chosen by PFSP, and `scripted_names` in the
    proportions of `config.league`. A game lists those names in `TrainingSpec.league_opponents`.
    """

    def __init__(
        self,
        pool: LeaguePool,
        task_opponents: Sequence[TaskOpponent],
        scripted_names: Sequence[str],
        config: LeagueConfig,
    ) -> None:
        self.pool = pool
        self._task_opponents = task_opponents
        self._scripted_names = scripted_names
        self._config = config
        self._last_past_policy_progress = 0.0

    def update_pool(self, learner_id: PolicyId, network: ActorCritic, progress: float) -> None:
        if not any(opponent.is_league_task for opponent in self._task_opponents):
            return
        # Resuming with a larger budget makes `progress` decrease.
        self._last_past_policy_progress = min(self._last_past_policy_progress, progress)
        elapsed_fraction = progress - self._last_past_policy_progress
        if not self.pool.past_policies or elapsed_fraction >= 1 / self._config.snapshots:
            self.pool.add_past_policy(network.export_weights(), learner_id)
            self._last_past_policy_progress = progress

    def sample_matchup(
        self, learner_id: PolicyId, task: ScheduledTask, payoffs: PayoffTable
    ) -> Matchup:
        task_opponent = self._task_opponents[task.task_index]
        task_opponent_id = self.pool.get_policy_id(task_opponent.name, learner_id)
        if not (task_opponent.is_league_task and task.is_curriculum_finished):
            return Matchup(opponent_ids=(task_opponent_id,), probabilities=(1.0,))

        task_opponent_fraction = REGRESSION_OPPONENT_FRACTION * task.regression
        probabilities = {
            opponent_id: fraction * (1 - task_opponent_fraction)
            for opponent_id, fraction in self._get_league_fractions(learner_id).items()
        }
        probabilities.setdefault(task_opponent_id, 0.0)
        probabilities[task_opponent_id] += task_opponent_fraction

        past_policy_ids = self.pool.past_policy_ids
        scores = payoffs.compute_scores(learner_id, past_policy_ids)
        pfsp_probabilities = compute_pfsp_probabilities(scores, self._config.pfsp_exponent)
        return Matchup(
            opponent_ids=tuple(probabilities),
            probabilities=tuple(probabilities.values()),
            past_policy_ids=past_policy_ids,
            past_policy_probabilities=tuple(pfsp_probabilities.tolist()),
        )

    def state_dict(self) -> StateDict:
        return {
            "last_past_policy_progress": self._last_past_policy_progress,
            "pool": self.pool.state_dict(),
        }

    def load_state_dict(self, state: StateDict) -> None:
        self._last_past_policy_progress = state["last_past_policy_progress"]
        self.pool.load_state_dict(state["pool"])

    def _get_league_fractions(self, learner_id: PolicyId) -> dict[PolicyId, float]:
        self_play_fraction, past_fraction, scripted_fraction = self._config.opponent_fractions
        fractions = {learner_id: self_play_fraction, ANY_PAST_POLICY: past_fraction}
        for name in self._scripted_names:
            opponent_id = self.pool.get_policy_id(name, learner_id)
            fraction = scripted_fraction / len(self._scripted_names)
            fractions[opponent_id] = fractions.get(opponent_id, 0.0) + fraction
        return fractions
