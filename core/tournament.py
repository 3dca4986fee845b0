"""A round-robin tournament, with Elo ratings and a cross-play matrix."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations, product
from pathlib import Path
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

from .common.errors import UserError, normalize_name
from .common.validation import MAX_SEED, validate_integer
from .envs.base import BatchedEnv
from .evaluation.confidence_intervals import compute_clustered_rate_interval
from .evaluation.episode_log import count_by_initial_state, sum_by_initial_state
from .evaluation.evaluate import MAX_EPISODE_COUNT, PolicySource, is_gpu_requested, play_sides
from .evaluation.ratings import compute_ratings
from .game import Options
from .policies.neural import NeuralPolicy
from .policy_loader import check_policy_name, load_policy, resolve_policy_name
from .registry import BUILTIN_GAMES, find_game, make
from .run_options import inherit_shared_run_options
from .storage.run_directory import list_saved_steps, split_run_name

MAX_POLICY_COUNT = 100
MIN_PARALLEL_SECONDS = 4.0  # of remaining matches, above which starting processes saves time


@dataclass(frozen=True)
class _Match:
    """The episodes between one pair of policies. It is pickled for worker processes."""

    game: str
    first_policy: PolicySource
    second_policy: PolicySource
    episode_count: int
    seed: int
    options: Options
    device: Any


class _MatchResult(NamedTuple):
    """Counts `[initial state]`, each over the episodes from both sides."""

    first_wins: np.ndarray
    second_wins: np.ndarray
    episode_counts: np.ndarray


def tournament(
    game: str,
    policies: Sequence[str],
    games: int = 200,
    seed: int = 0,
    threads: int | None = None,
    variants: Mapping[str, Options] | None = None,
    log_message: Callable[[str], None] = lambda message: None,
    inherits_run_options: bool = True,
    device: Any = None,
    **options: Any,
) -> dict[str, Any]:
    """Play `games` episodes between each pair of `policies`, half of them from each side.

    Args:
        game: The name of the game.
        policies: Names for `load_policy`. `RUN@all` stands for the policy of each tenth of a run.
        games: The number of episodes for each pair and variant.
        seed: Seeds the initial states and the sampling of actions.
        threads: The number of threads or processes; by default one for each core.
        variants: Named overrides of `options`. Each pair plays a match in each variant.
        log_message: Receives the result of each match, and warnings.
        inherits_run_options: Whether `options` override those that the runs among `policies` were
            trained with, instead of the game's defaults. The runs must then agree.
        device: "cuda" plays the matches on the GPU.
        options: The game's options.

    Returns:
        `standings`, sorted by rating; `cross_play`, the win rate of each row of `policies` against
        each column; `games_per_pair`; the `scenario` and its `options`; and with variants,
        `win_rate_by_variant`.
    """
    episode_count = validate_integer(games, "games", 2, MAX_EPISODE_COUNT)
    names = _expand_policy_names([policies] if isinstance(policies, str) else policies)
    if not 2 <= len(names) <= MAX_POLICY_COUNT:
        raise UserError(f"a tournament takes 2 to {MAX_POLICY_COUNT} policies, not {len(names)}")
    participants = [_load_participant(name, game) for name in names]
    if inherits_run_options:
        options = inherit_shared_run_options(game, names, options)
    scenario = find_game(game).describe_scenario(options)
    options = find_game(game).resolve_paths(options)
    _check_env(make(game, 1, seed, threads, **options), log_message)

    overrides_by_variant = variants or {"": {}}
    pairs = list(combinations(range(len(names)), 2))
    schedule = list(product(enumerate(overrides_by_variant), pairs))
    matches = [
        _Match(
            game=game,
            first_policy=participants[first_index],
            second_policy=participants[second_index],
            episode_count=episode_count,
            seed=(int(seed) + variant_index) % (MAX_SEED + 1),  # the variants are independent
            options=options | overrides_by_variant[variant],
            device=device,
        )
        for (variant_index, variant), (first_index, second_index) in schedule
    ]
    results_by_variant: dict[str, list[_MatchResult]] = {}
    for ((_, variant), pair), result in zip(schedule, _play_matches(matches, threads), strict=True):
        results_by_variant.setdefault(variant, []).append(result)
        first_score = f"{names[pair[0]]} {result.first_wins.sum()}"
        second_score = f"{names[pair[1]]} {result.second_wins.sum()}"
        log_message(f"{variant} {first_score}, {second_score}".strip())

    pair_results = [
        _MatchResult(*np.concatenate(variant_results, axis=1))
        for variant_results in zip(*results_by_variant.values(), strict=True)
    ]
    summary = {"scenario": scenario, "options": options} | _rank_policies(names, pair_results)
    if variants:
        summary["win_rate_by_variant"] = {
            variant: _compute_win_rates(names, results, episode_count)
            for variant, results in results_by_variant.items()
        }
    return summary


def _expand_policy_names(policies: Sequence[str | Path]) -> list[str]:
    """Replace each `RUN@all` by the run's `RUN@STEP` names, and remove duplicates."""
    names = []
    for policy in policies:
        name = _format_policy_name(policy)
        run_directory, suffix = split_run_name(name)
        if run_directory and normalize_name(suffix) == "all":
            prefix = name.removesuffix(suffix)
            names += [f"{prefix}{step}" for step in list_saved_steps(run_directory)]
        else:
            names.append(name)
    return list(dict.fromkeys(names))


def _format_policy_name(policy: str | Path) -> str:
    """Keep a path object from being read as one of the game's policies, or as a run's name."""
    is_bare_name = isinstance(policy, Path) and len(policy.parts) == 1 and policy.exists()
    return f"./{policy}" if is_bare_name else str(policy)


def _check_env(env: BatchedEnv, log_message: Callable[[str], None]) -> None:
    if not env.team.any():
        raise UserError("a tournament needs a scenario with agents on both sides")
    if not env.has_winner:
        raise UserError(f"{env.layout.game} has no winner; compare returns with `furball eval`")
    if not env.is_symmetric:
        log_message("The sides differ, and each policy plays both: it may have learned only red.")


def _load_participant(name: str, game: str) -> PolicySource:
    """Load a network once, since its run may still be training. Other policies stay names."""
    check_policy_name(name, game)
    policy = load_policy(name, game=game)
    return policy if isinstance(policy, NeuralPolicy) else resolve_policy_name(name, game)


def _play_matches(matches: list[_Match], thread_count: int | None) -> Iterator[_MatchResult]:
    """Yield the results in order.

    A small batch gains little from threads, so a long list is distributed over processes.
    """
    from ..kernels.cpu.threads import clamp_thread_count  # numba is slow to import

    for match_index, match in enumerate(matches):
        start_time = perf_counter()
        yield _play_match(match, thread_count)
        # The duration of the first match may include compilation, and another process would not
        # know a game that the user has registered in this one.
        if match_index == 0 or normalize_name(match.game) not in BUILTIN_GAMES:
            continue
        if is_gpu_requested(match.game, match.device):
            continue
        remaining_matches = matches[match_index + 1 :]
        remaining_seconds = (perf_counter() - start_time) * len(remaining_matches)
        process_count = min(clamp_thread_count(thread_count), len(remaining_matches))
        if remaining_seconds > MIN_PARALLEL_SECONDS and process_count > 1:
            yield from _play_matches_in_processes(remaining_matches, process_count)
            return


def _play_matches_in_processes(matches: list[_Match], process_count: int) -> Iterator[_MatchResult]:
    from joblib import Parallel, delayed

    pool: Any = Parallel(process_count, return_as="generator", max_nbytes=None)
    return pool(delayed(_play_match)(match, thread_count=1) for match in matches)


def _play_match(match: _Match, thread_count: int | None) -> _MatchResult:
    _, sides = play_sides(
        match.game,
        match.first_policy,
        match.second_policy,
        match.episode_count,
        match.seed,
        thread_count,
        match.options,
        always_swaps=True,
        device=match.device,
    )
    outcomes_by_side = [side.log.outcomes for side in sides]
    counts = [
        sum_by_initial_state([outcomes > 0 for outcomes in outcomes_by_side]),
        sum_by_initial_state([outcomes < 0 for outcomes in outcomes_by_side]),
        count_by_initial_state(outcomes_by_side),
    ]
    return _MatchResult(*np.array(counts, np.int8))


def _count_wins(policy_count: int, pair_results: Sequence[_MatchResult]) -> np.ndarray:
    """Return the number of episodes `[winner, loser]`."""
    win_counts = np.zeros((policy_count, policy_count), int)
    first_indices, second_indices = np.triu_indices(policy_count, 1)
    win_counts[first_indices, second_indices] = [pair.first_wins.sum() for pair in pair_results]
    win_counts[second_indices, first_indices] = [pair.second_wins.sum() for pair in pair_results]
    return win_counts


def _list_stronger_opponents(
    names: list[str], pair_results: Sequence[_MatchResult]
) -> dict[str, list[str]]:
    """Return by name the opponents whose win rate in decided episodes is significantly over 1/2."""
    stronger_opponents: dict[str, list[str]] = {name: [] for name in names}
    for (first_name, second_name), result in zip(combinations(names, 2), pair_results, strict=True):
        decided_counts = result.first_wins + result.second_wins
        if not decided_counts.any():
            continue
        low, high = compute_clustered_rate_interval(result.first_wins, decided_counts)
        if low > 0.5:
            stronger_opponents[second_name].append(first_name)
        elif high < 0.5:
            stronger_opponents[first_name].append(second_name)
    return stronger_opponents


def _rank_policies(names: list[str], pair_results: Sequence[_MatchResult]) -> dict[str, Any]:
    """`pair_results` are in the order of `combinations(names, 2)`."""
    episode_counts = pair_results[0].episode_counts
    episode_count = int(episode_counts.sum())
    leads = np.array([pair.first_wins - pair.second_wins for pair in pair_results])
    ratings, rating_intervals = compute_ratings((episode_counts + leads) / 2, episode_counts)
    stronger_opponents = _list_stronger_opponents(names, pair_results)

    win_counts = _count_wins(len(names), pair_results)
    is_pair = ~np.eye(len(names), dtype=bool)
    draw_counts = (episode_count - win_counts - win_counts.T) * is_pair
    scores = np.where(is_pair, (win_counts + draw_counts / 2) / episode_count, np.inf)
    standings = []
    for index, name in enumerate(names):
        standings.append(
            {
                "policy": name,
                "rating": float(ratings[index]),
                "rating_interval": rating_intervals[index].tolist(),
                "wins": int(win_counts[index].sum()),
                "losses": int(win_counts[:, index].sum()),
                "draws": int(draw_counts[index].sum()),
                "worst_score": float(scores[index].min()),
                "worst_against": names[scores[index].argmin()],
                "beaten_by": stronger_opponents[name],
            }
        )
    return {
        "policies": names,
        "games_per_pair": episode_count,
        "standings": sorted(standings, key=lambda row: -row["rating"]),
        "cross_play": np.where(is_pair, win_counts / episode_count, np.array(None)).tolist(),
    }


def _compute_win_rates(
    names: list[str], pair_results: Sequence[_MatchResult], episodes_per_pair: int
) -> dict[str, float]:
    win_counts = _count_wins(len(names), pair_results)
    win_rates = win_counts.sum(axis=1) / (episodes_per_pair * (len(names) - 1))
    return dict(zip(names, win_rates.tolist(), strict=True))
