"""Searches for better parameters of the scripted pilot `ace`, with CMA-ES.

Usage: python benchmarks/tune_ace.py runs/air-1 runs/air-2 --generations 30

After each generation it prints the median fitness and the mean of the search distribution. Copy
that mean into kernels/air/pilots/tactics.py if it beats the values there.
"""

import json
from multiprocessing import get_context
from statistics import fmean
from typing import Any

import cma
import cyclopts
import numpy as np

from furball.core import evaluate, load_policy
from furball.kernels.air.pilots.tactics import Tactics

POPULATION_SIZE = 20
EPISODE_COUNT = 80  # per opponent and scenario
SCRIPTED_OPPONENTS = ("veteran", "ace")
TEAM_SCENARIOS = ({"stage": 5}, {"red": "3x any", "blue": "3x any"})

DRAW_COEF = 0.25
DAMAGE_COEF = 0.3
DAMAGE_SCALE = 100  # hit points
MAX_SELF_PLAY_DRAW_RATE = 0.07  # a higher rate is penalized
SELF_PLAY_DRAW_PENALTY_COEF = 0.6

FIELDS_BELOW_ONE = ("gun_cone_cosine", "enemy_gun_cone_cosine", "missile_cone_cosine", "discount")
MIN_PARAMETER_SCALE = 0.2  # lets a parameter whose default is near zero vary


def decode_tactics(solution: np.ndarray) -> Tactics:
    """Map the origin to the default tactics, and a unit step to about half of a default value."""
    values = {}
    for (name, default), offset in zip(Tactics()._asdict().items(), solution, strict=True):
        if name in FIELDS_BELOW_ONE:
            value = 1 - (1 - default) * np.exp(offset / 2)
        else:
            value = default + offset * max(abs(default), MIN_PARAMETER_SCALE) / 2
        values[name] = round(float(value), 3)
    return Tactics(**values)


def compute_score(result: dict[str, Any]) -> float:
    draw_rate = result["draws"] / EPISODE_COUNT
    damage_margin = np.tanh((result["damage_dealt"] - result["damage_taken"]) / DAMAGE_SCALE)
    return result["win_rate"] + DRAW_COEF * draw_rate + DAMAGE_COEF * damage_margin


def compute_fitness(tactics: Tactics, extra_opponents: tuple[str, ...], seed: int) -> float:
    policy: Any = load_policy("air/ace")
    policy.tactics = tactics

    def evaluate_against(opponent: Any, **options: Any) -> dict[str, Any]:
        return evaluate("air", policy, opponent, EPISODE_COUNT, seed, threads=1, **options)

    results = [evaluate_against(opponent) for opponent in SCRIPTED_OPPONENTS + extra_opponents]
    results += [evaluate_against("ace", **options) for options in TEAM_SCENARIOS]
    self_play_draw_rate = evaluate_against(policy)["draws"] / EPISODE_COUNT
    excess_draw_rate = max(self_play_draw_rate - MAX_SELF_PLAY_DRAW_RATE, 0)
    return fmean(map(compute_score, results)) - SELF_PLAY_DRAW_PENALTY_COEF * excess_draw_rate


def main(*opponents: str, generations: int = 30, spread: float = 0.7) -> None:
    """Tune `ace` against the scripted pilots and any other policies.

    Parameters
    ----------
    opponents
        Additional duel opponents: run directories or policy files.
    generations
        Number of CMA-ES generations.
    spread
        Initial standard deviation of the search, where 1 is about half of a parameter's value.
    """
    origin = np.zeros(len(Tactics()))
    strategy = cma.CMAEvolutionStrategy(origin, spread, {"verbose": -9, "popsize": POPULATION_SIZE})
    with get_context("spawn").Pool() as pool:
        for generation in range(generations):
            solutions = strategy.ask()
            jobs = [(decode_tactics(solution), opponents, generation) for solution in solutions]
            fitnesses = pool.starmap(compute_fitness, jobs, chunksize=1)
            strategy.tell(solutions, [-fitness for fitness in fitnesses])  # CMA-ES minimizes
            mean_tactics = decode_tactics(strategy.mean)
            print(f"{np.median(fitnesses):.3f} {json.dumps(mean_tactics._asdict())}", flush=True)


if __name__ == "__main__":
    cyclopts.run(main)
