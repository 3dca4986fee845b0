"""Plays episodes in which a policy controls one team, or one side of an external game."""

from collections.abc import Callable

import numpy as np

from ..envs.base import Env
from ..envs.episode_means import compute_episode_means
from ..envs.episode_stats import (
    REWARD_PREFIX,
    EpisodeResults,
    EpisodeStats,
    get_episode_results,
    sum_episode_results,
)
from ..envs.sides import SIDE_RETURN_PREFIX, has_opposed_sides
from ..policies.base import Policy
from ..policies.lineup import Lineup
from ..policy_loader import load_policy

SIDE_OPPONENT = "random"
SECOND_TEAM_SIDE = "team 1"  # the name of a side in an asymmetric game with two teams


def play_episodes(
    env: Env,
    policy: Policy,
    opponent: Policy,
    *,
    side: str | None,
    episode_count: int,
    seed: int,
    should_stop: Callable[[], bool] = lambda: False,
) -> EpisodeStats | None:
    """Play a fixed number of episodes in each env, with `policy` as `side`.

    Return None as soon as `should_stop()`, since the episodes that end first are a biased sample.
    """
    teams, is_policy_agent = _assign_policy_agents(env, side)
    # A `Lineup` assigns whole teams, and a side may be part of one, so each policy has its own.
    policy_lineup = Lineup(env, [policy], lambda env_indices: (0, 0), seed)
    opponent_lineup = Lineup(env, [opponent], lambda env_indices: (0, 0), seed ^ 1)
    has_opponent = not is_policy_agent.all()
    remaining_counts = env.split_episode_count(episode_count)
    results = []
    step = env.reset(seed)
    while remaining_counts.any():
        if should_stop():
            return None
        is_active = remaining_counts > 0
        is_acting = step.alive & is_active[:, None]
        actions = policy_lineup.act(step._replace(alive=is_acting & is_policy_agent))
        if has_opponent:
            other_actions = opponent_lineup.act(step._replace(alive=is_acting & ~is_policy_agent))
            actions = np.where(is_policy_agent[..., None], actions, other_actions)
        step = env.step(actions)
        ended_indices = np.flatnonzero((step.terminated | step.truncated) & is_active)
        if len(ended_indices):
            remaining_counts[ended_indices] -= 1
            results.append(get_episode_results(env, step, ended_indices, teams[ended_indices]))
    if side is not None and side in env.sides:
        results = [_select_side_return(result, side) for result in results]
    return sum_episode_results(results, env.has_winner)


def evaluate_sides(env: Env, policy: Policy, stats: EpisodeStats) -> dict[str, float]:
    """Return `return_vs_random.SIDE` for each side, if they opposed each other in `stats`.

    A policy's returns against itself do not show how well it plays.
    """
    if not has_opposed_sides(compute_episode_means(stats)):
        return {}
    opponent = load_policy(SIDE_OPPONENT, game=env.layout.game)
    side_returns = {}
    for side in env.sides:
        side_stats = play_episodes(
            env, policy, opponent, side=side, episode_count=stats.episode_count, seed=env.seed
        )
        assert side_stats is not None
        side_returns[f"return_vs_random.{side}"] = side_stats.return_sum / stats.episode_count
    return side_returns


def _select_side_return(results: EpisodeResults, side: str) -> EpisodeResults:
    side_returns = results.totals[SIDE_RETURN_PREFIX + side]
    totals = {"agents": np.ones_like(side_returns), f"{REWARD_PREFIX}task": side_returns}
    return results._replace(totals=totals)


def _assign_policy_agents(env: Env, side: str | None) -> tuple[np.ndarray, np.ndarray]:
    """Return the policy's team `[env]`, and the mask `[env, agent]` of the agents that it plays."""
    teams = np.full(env.num_envs, int(side == SECOND_TEAM_SIDE))
    if env.is_symmetric:
        teams = np.arange(env.num_envs) % 2
    is_policy_agent = env.team == teams[:, None]
    if side is not None and side in env.sides:
        is_policy_agent &= np.isin(np.arange(len(env.team)), env.sides[side])
    return teams, is_policy_agent
