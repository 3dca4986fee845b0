"""Fitness in a turn-based game: the mean win rate against baselines and a run's past policies."""

from statistics import fmean
from typing import Any

from ..policy_loader import find_policy_file, load_policy_file
from ..registry import find_game
from ..storage.run_directory import find_policy_run, get_saved_policy_path, select_past_steps
from .evaluate import evaluate


def get_opponent_pool(game: str, policy: str) -> dict[str, str]:
    """Return, by label, the game's baselines and up to three earlier policies of the same run."""
    game = find_game(game).name
    pool = {name: f"{game}/{name}" for name in find_game(game).baseline_policies}
    path = find_policy_file(policy, game)
    run_directory = find_policy_run(path) if path else None
    if path is None or run_directory is None:
        return pool
    _, header = load_policy_file(path)
    for step in select_past_steps(run_directory, before_step=header.training.get("steps", 0)):
        pool[f"@{step}"] = str(get_saved_policy_path(run_directory, step))
    return pool


def compute_fitness(
    game: str,
    policy: str,
    episode_count: int,
    seed: int,
    thread_count: int | None,
    previous_result: dict[str, Any] | None = None,
    **options: Any,
) -> dict[str, Any]:
    """Return `pool`, the win rate against each pool opponent, and `fitness`, their mean.

    `previous_result` is a result of `evaluate` with the same arguments, which is reused if its
    opponent is in the pool.
    """
    win_rates = {}
    for label, opponent in get_opponent_pool(game, policy).items():
        if previous_result and previous_result["opponent"] in (label, opponent):
            result = previous_result
        else:
            result = evaluate(game, policy, opponent, episode_count, seed, thread_count, **options)
        win_rates[label] = result["win_rate"]
    return {"fitness": fmean(win_rates.values()), "pool": win_rates}
