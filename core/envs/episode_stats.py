"""The results of finished episodes, and their sums."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

import numpy as np

from .base import Env, Step

REWARD_PREFIX = "reward."  # of the reward terms among the keys of `Env.totals`

Number = TypeVar("Number", int, float)


@dataclass(frozen=True, kw_only=True)
class EpisodeStats:
    """Sums over finished episodes, from the perspective of one team. `EpisodeStats()` is zero.

    Attributes:
        episode_count: The number of episodes.
        win_count: The episodes that the team won.
        draw_count: The episodes that no team won.
        loss_count: The episodes that the other team won.
        has_winner: Whether the game has winners, without which the outcome counts mean nothing.
        is_self_play: Whether the learner also played the other team.
        squared_return_sum: The sum of the squared returns, for their variance.
        reward_sums: The return of the team's average agent, by reward term.
        statistic_sums: The game's other totals, which are reported as means per episode.
        event_counts: Counts from which a game computes its own metrics. They are not reported.
    """

    episode_count: int = 0
    win_count: int = 0
    draw_count: int = 0
    loss_count: int = 0
    has_winner: bool = False
    is_self_play: bool = False
    squared_return_sum: float = 0.0
    reward_sums: dict[str, float] = field(default_factory=dict)
    statistic_sums: dict[str, float] = field(default_factory=dict)
    event_counts: dict[str, int] = field(default_factory=dict)

    @property
    def return_sum(self) -> float:
        return sum(self.reward_sums.values())

    def __add__(self, other: "EpisodeStats") -> "EpisodeStats":
        return EpisodeStats(
            episode_count=self.episode_count + other.episode_count,
            win_count=self.win_count + other.win_count,
            draw_count=self.draw_count + other.draw_count,
            loss_count=self.loss_count + other.loss_count,
            has_winner=self.has_winner or other.has_winner,
            is_self_play=self.is_self_play or other.is_self_play,
            squared_return_sum=self.squared_return_sum + other.squared_return_sum,
            reward_sums=_add_by_name(self.reward_sums, other.reward_sums),
            statistic_sums=_add_by_name(self.statistic_sums, other.statistic_sums),
            event_counts=_add_by_name(self.event_counts, other.event_counts),
        )


def _add_by_name(first: Mapping[str, Number], second: Mapping[str, Number]) -> dict[str, Number]:
    sums = dict(first)
    for name, value in second.items():
        sums[name] = sums[name] + value if name in sums else value
    return sums


class EpisodeResults(NamedTuple):
    """The results of finished episodes, one row for each."""

    team: np.ndarray  # [episode]: the team from whose perspective the episode is counted
    winner: np.ndarray  # [episode]: the winning team, or -1
    totals: dict[str, np.ndarray]  # [episode, team], from `Env.totals`


def get_episode_results(
    env: Env, step: Step, env_indices: np.ndarray, team: np.ndarray
) -> EpisodeResults:
    """Return the results of `env_indices`, whose episodes ended in `step`."""
    return EpisodeResults(team, step.winner[env_indices], env.totals(env_indices))


def concatenate_episode_results(results: Sequence[EpisodeResults]) -> EpisodeResults:
    return EpisodeResults(
        team=np.concatenate([result.team for result in results]),
        winner=np.concatenate([result.winner for result in results]),
        totals={
            name: np.concatenate([result.totals[name] for result in results])
            for name in results[0].totals
        },
    )


def select_episode_results(results: EpisodeResults, selection: np.ndarray) -> EpisodeResults:
    """Return the episodes of `results` that the mask or indices `selection` select."""
    totals = {name: values[selection] for name, values in results.totals.items()}
    return EpisodeResults(results.team[selection], results.winner[selection], totals)


def sum_episode_results(results: Sequence[EpisodeResults], has_winner: bool) -> EpisodeStats:
    episode_count = sum(len(result.team) for result in results)
    if episode_count == 0:
        return EpisodeStats(has_winner=has_winner)
    team, winner, totals = concatenate_episode_results(results)
    episode_indices = np.arange(episode_count)
    team_totals = {name: values[episode_indices, team] for name, values in totals.items()}
    agent_counts = team_totals.pop("agents")
    rewards = {}
    statistics = {}
    for name, values in team_totals.items():
        if name.startswith(REWARD_PREFIX):
            rewards[name.removeprefix(REWARD_PREFIX)] = values / agent_counts
        else:
            statistics[name] = values
    returns = sum(rewards.values(), np.zeros(episode_count))
    win_count = int((winner == team).sum())
    draw_count = int((winner < 0).sum())
    return EpisodeStats(
        episode_count=episode_count,
        win_count=win_count,
        draw_count=draw_count,
        loss_count=episode_count - win_count - draw_count,
        has_winner=has_winner,
        squared_return_sum=np.square(returns).sum().item(),
        reward_sums={term: values.sum().item() for term, values in rewards.items()},
        statistic_sums={name: values.sum().item() for name, values in statistics.items()},
    )
