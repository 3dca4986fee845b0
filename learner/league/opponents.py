"""Resolves the `opponent` setting into the opponents of each task."""

from collections.abc import Sequence
from dataclasses import dataclass

from ...core.common.errors import UserError, normalize_name
from ...core.envs.base import Env
from .pool import is_current_policy


@dataclass(frozen=True)
class TaskOpponent:
    """A task's own opponent, and whether the league replaces it after the curriculum."""

    name: str
    is_league_task: bool

    def get_self_play_fraction(self, league_self_play_fraction: float) -> float:
        """Return the fraction of episodes in which the learner controls both teams."""
        if self.is_league_task:
            return league_self_play_fraction
        return 1.0 if is_current_policy(self.name) else 0.0


def resolve_task_opponents(
    opponent_name: str | None, reference_envs: Sequence[Env]
) -> list[TaskOpponent]:
    """Return the opponent of each task, given one env of each and the `opponent` setting.

    There is a league if `opponent_name` is "league", or after a curriculum with two teams. It plays
    the tasks whose teams are interchangeable.
    """
    has_curriculum = len(reference_envs) > 1
    has_two_teams = any(env.team.any() for env in reference_envs)
    is_league_requested = normalize_name(opponent_name or "") == "league"
    if not is_league_requested and not (has_curriculum and has_two_teams):
        return [
            TaskOpponent(opponent_name or env.opponent, is_league_task=False)
            for env in reference_envs
        ]
    if not any(env.is_symmetric for env in reference_envs):
        raise UserError(
            "a league needs a symmetric scenario, in which both teams have identical options; "
            "in air, give both teams the same options, or choose another --opponent"
        )
    return [TaskOpponent(env.opponent, is_league_task=env.is_symmetric) for env in reference_envs]
