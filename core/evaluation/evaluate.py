"""Evaluates one policy against another over a fixed number of episodes."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from os import PathLike
from typing import Any, NamedTuple

import numpy as np

from ..common.errors import UserError, normalize_name
from ..common.runtime import limit_blas_threads
from ..common.validation import validate_integer
from ..envs.base import BatchedEnv, Env, is_external_game
from ..envs.episode_stats import (
    REWARD_PREFIX,
    EpisodeResults,
    EpisodeStats,
    sum_episode_results,
)
from ..game import Options, RecordEpisodesFn
from ..policies.base import Policy
from ..policy_loader import check_policy_name, load_policy
from ..registry import find_game, make
from ..run_options import inherit_run_options
from .episode_log import EpisodeLog, compute_return_interval, compute_win_rate_interval
from .match import CpuMatch, Match
from .side_episodes import evaluate_sides

PolicySource = Policy | str | PathLike[str]  # a policy, or a name for `load_policy`

MAX_EPISODE_COUNT = 10**8
MAX_BATCH_AGENTS = 2048
MAX_GPU_BATCH_AGENTS = 1 << 17
_MAX_PENDING_RESULTS = 1000  # summed at this length, to bound memory


class SideResult(NamedTuple):
    """The episodes that the evaluated policy played as one team."""

    stats: EpisodeStats
    log: EpisodeLog


def evaluate(
    game: str,
    policy: PolicySource,
    opponent: PolicySource | None = None,
    games: int = 1000,
    seed: int = 0,
    threads: int | None = None,
    *,
    device: Any = None,
    **options: Any,
) -> dict[str, Any]:
    """Play `games` episodes of `policy` against `opponent`, by default the env's own opponent.

    `policy` plays team 0. In a symmetric game it plays half of the episodes as team 0, and the same
    initial states again as team 1. Each env plays a fixed number of episodes, so short episodes are
    not over-represented.

    If `policy` names a run, `options` override those that the run was trained with.
    With `device="cuda"`, the envs and both policies run on the GPU, which draws other samples.

    Returns:
        The `scenario` and its `options`; the outcome counts; `win_rate` and `mean_return`, with 95%
        intervals; and the means per episode of the game's statistics and of `reward_terms`. All are
        for the team of `policy`.
    """
    episode_count = validate_integer(games, "games", 1, MAX_EPISODE_COUNT)
    check_policy_name(policy, game)
    game_spec = find_game(game)
    options = inherit_run_options(game, [policy], options)
    for name in [opponent] if opponent else game_spec.list_policies(options):
        check_policy_name(name, game)
    env, sides = play_sides(
        game, policy, opponent, episode_count, seed, threads, options, device=device
    )

    result = {
        "policy": str(policy),
        "opponent": str(opponent or env.opponent) if env.team.any() else None,
        "scenario": game_spec.describe_scenario(options),
        "options": options,
        "has_winner": env.has_winner,
    }
    if game_spec.turn_based:
        result |= game_spec.turn_based.compute_metrics([side.stats for side in sides])
    result |= _summarize_sides(sides, env.reward_terms)
    if isinstance(env, Env) and env.sides:
        with limit_blas_threads():
            result |= evaluate_sides(env, load_team_policies(env, policy, None)[0], sides[0].stats)
    return result


def play_sides(
    game: str,
    policy: PolicySource,
    opponent: PolicySource | None,
    episode_count: int,
    seed: int,
    thread_count: int | None,
    options: Options,
    *,
    always_swaps: bool = False,
    device: Any = None,
) -> tuple[BatchedEnv, list[SideResult]]:
    """Play `policy` as team 0 and, if the game is symmetric or `always_swaps`, as team 1."""
    game_spec = find_game(game)
    is_on_gpu = is_gpu_requested(game, device)
    if device is not None:
        options = options | {"device": device}
    reference_env = make(game, 1, seed, thread_count, **options)
    check_opponent(reference_env, opponent)
    policies = load_team_policies(reference_env, policy, opponent)

    if reference_env.is_symmetric or always_swaps:
        episode_counts_by_team = [episode_count - episode_count // 2, episode_count // 2]
    else:
        episode_counts_by_team = [episode_count]
    env_count = min(
        episode_counts_by_team[0],
        max(
            (MAX_GPU_BATCH_AGENTS if is_on_gpu else MAX_BATCH_AGENTS) // len(reference_env.team), 1
        ),
        game_spec.get_max_env_count(options),
    )
    env = make(game, env_count, seed, thread_count, **options)
    turn_based = game_spec.turn_based
    create_match = CpuMatch
    if is_on_gpu:
        from .device_match import DeviceMatch  # imports torch

        create_match = DeviceMatch
    play_side = turn_based.play_episodes if turn_based else partial(play_episodes, create_match)
    sides = []
    with limit_blas_threads():
        for team, team_episode_count in enumerate(episode_counts_by_team):
            log = EpisodeLog(team_episode_count, env_count)
            stats = play_side(env, policies, team, team_episode_count, log.record_episodes)
            sides.append(SideResult(stats, log))
    return env, sides


def is_gpu_requested(game: str, device: Any) -> bool:
    """Return whether `make` would give a `DeviceEnv`. An external game has its own `device`."""
    is_cpu = device is None or normalize_name(str(device)) == "cpu"
    return not is_cpu and not is_external_game(find_game(game).name)


def get_ranking_metric(results: Iterable[dict[str, Any]]) -> str:
    """Return the key by which these results of `evaluate` are compared."""
    return "win_rate" if all(result["has_winner"] for result in results) else "mean_return"


def check_opponent(env: BatchedEnv, opponent: PolicySource | None) -> None:
    """Raise a `UserError` if `opponent` is given although `env` has only one team."""
    if opponent and not env.team.any():
        raise UserError(
            f"{env.layout.game} with these options has no other side; remove the opponent"
        )


def load_team_policies(
    env: BatchedEnv, policy: PolicySource, opponent: PolicySource | None
) -> list[Policy]:
    """Return `policy` and `opponent`, by default `env.opponent`, fitted to the layout of `env`."""
    policies = []
    for source in (policy, opponent or env.opponent):
        if not isinstance(source, Policy):
            source = load_policy(source, game=env.layout.game)
        policies.append(source.fitted(env.layout))
    return policies


def play_episodes(
    create_match: Callable[[Any, Sequence[Policy], int], Match],
    env: Env,
    policies: Sequence[Policy],
    team: int,
    episode_count: int,
    record_episodes: RecordEpisodesFn,
) -> EpisodeStats:
    """Play the first `episode_count` episodes of `env.seed`, with `policies[0]` as `team`."""
    match = create_match(env, policies, team)
    remaining_counts = env.split_episode_count(episode_count)
    stats = EpisodeStats()
    pending_results: list[EpisodeResults] = []
    step_count = 0
    while remaining_counts.any():
        is_active = remaining_counts > 0
        step_count += int(np.count_nonzero(is_active))
        ended_indices = match.play_step(is_active)
        if len(ended_indices):
            remaining_counts[ended_indices] -= 1
            results = match.get_results(ended_indices)
            pending_results.append(results)
            outcomes = np.where(results.winner == team, 1, np.where(results.winner < 0, 0, -1))
            record_episodes(ended_indices, outcomes, _compute_returns(results, team))
        if len(pending_results) >= _MAX_PENDING_RESULTS or not remaining_counts.any():
            stats += sum_episode_results(pending_results, env.has_winner)
            pending_results.clear()
    return EpisodeStats(statistic_sums={"steps": step_count}) + stats


def _compute_returns(results: EpisodeResults, team: int) -> np.ndarray:
    """Return `[episode]` the return of the average agent of `team`."""
    totals = results.totals
    rewards = [values[:, team] for name, values in totals.items() if name.startswith(REWARD_PREFIX)]
    return np.sum(rewards, axis=0) / totals["agents"][:, team]


def _summarize_sides(sides: Sequence[SideResult], reward_terms: tuple[str, ...]) -> dict[str, Any]:
    stats = sum((side.stats for side in sides), EpisodeStats())
    episode_count = stats.episode_count
    reward_means = {term: stats.reward_sums[term] / episode_count for term in reward_terms}
    mean_return = sum(reward_means.values())
    if not math.isfinite(mean_return):
        raise UserError("the game returned a reward that is not finite")

    statistic_sums = stats.statistic_sums
    statistics = {name: total / episode_count for name, total in statistic_sums.items()}
    if "shots" in statistic_sums and "hits" in statistic_sums:
        statistics["accuracy"] = statistic_sums["hits"] / max(statistic_sums["shots"], 1)
    return {
        "games": episode_count,
        "wins": stats.win_count,
        "losses": stats.loss_count,
        "draws": stats.draw_count,
        "win_rate": stats.win_count / episode_count,
        "win_rate_interval": compute_win_rate_interval([side.log.outcomes for side in sides]),
        "wins_by_team": [side.stats.win_count for side in sides],
        "mean_return": mean_return,
        "mean_return_interval": compute_return_interval([side.log.returns for side in sides]),
        **statistics,
        "reward_terms": reward_means,
    }
