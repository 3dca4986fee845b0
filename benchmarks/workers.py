"""Compares training the air duel in one process and on Ray workers, with equal sample budgets.

It prints each run's speed and win rate, and then the driver's time per gradient step.
Usage: python benchmarks/workers.py
"""

import contextlib
import io
import tempfile
from collections import defaultdict
from pathlib import Path

import cyclopts

from furball.core import evaluate
from furball.core.storage.metrics import read_metrics
from furball.learner import TrainConfig, train
from furball.learner.config.resolve import resolve_config
from furball.learner.factory import create_learner

DUEL_CONFIG = TrainConfig("air", {"stage": 4}, threads=1)
WORKER_COUNTS = (0, 1, 2)
EVALUATION_EPISODE_COUNT = 2000
PROFILED_ITERATION_COUNT = 10


def measure_training(worker_count: int, step_count: int, seed: int) -> None:
    with tempfile.TemporaryDirectory() as output_directory:
        config = DUEL_CONFIG.replace_settings(
            workers=worker_count, steps=step_count, seed=seed, out=Path(output_directory)
        )
        with contextlib.redirect_stderr(io.StringIO()):
            run_directory = train(config)
        first_row, *_, last_row = read_metrics(run_directory)
        result = evaluate("air", run_directory, "veteran", EVALUATION_EPISODE_COUNT)
    # Starting from the first row excludes compilation and starting the workers.
    sample_count = last_row["steps"] - first_row["steps"]
    seconds = last_row["seconds"] - first_row["seconds"]
    print(
        f"seed {seed}, {worker_count} workers: {sample_count / seconds:,.0f} samples/s, "
        f"win rate {result['win_rate']:.1%}",
        flush=True,
    )


def profile_gradient_step(worker_count: int) -> None:
    config = resolve_config(DUEL_CONFIG.replace_settings(workers=worker_count))
    with create_learner(config) as learner:
        learner.run_iteration(progress=0)  # warm-up
        learner.timer.start(lambda: None)
        for _ in range(PROFILED_ITERATION_COUNT):
            learner.run_iteration(progress=0)
    records = learner.timer.records
    gradient_step_count = sum(record.name == "optimizer" for record in records)
    phase_milliseconds: dict[str, float] = defaultdict(float)
    for record in records:
        phase_milliseconds[record.name] += 1000 * (record.end - record.start) / gradient_step_count
    kilobytes = sum(parameter.nbytes for parameter in learner.ppo.parameters) / 1000
    phases = ", ".join(f"{name} {duration:.1f}" for name, duration in phase_milliseconds.items())
    print(
        f"{worker_count} workers: {kilobytes:.0f} kB of weights; ms per gradient step: {phases}",
        flush=True,
    )


def main(steps: int = 40_000_000, seeds: int = 3) -> None:
    """Train with 0, 1 and 2 workers, and print the speeds.

    Parameters
    ----------
    steps
        Number of samples per run.
    seeds
        Number of runs per worker count.
    """
    for seed in range(seeds):
        for worker_count in WORKER_COUNTS:
            measure_training(worker_count, steps, seed)
    for worker_count in WORKER_COUNTS:
        profile_gradient_step(worker_count)


if __name__ == "__main__":
    cyclopts.run(main)
