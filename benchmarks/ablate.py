"""Trains MAPPO with one setting changed at a time, and prints the scores as a Markdown table.

Every run has the same sample budget and one thread. Usage: python benchmarks/ablate.py
"""

import tempfile
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

import cyclopts
from markdown_table import print_header, print_row

from furball.core import evaluate
from furball.learner import TrainConfig, train

EVALUATION_EPISODE_COUNT = 2000


@dataclass(frozen=True)
class Experiment:
    config: TrainConfig
    metric: str
    format_spec: str


EXPERIMENTS = [
    Experiment(
        TrainConfig("spread", algo="mappo", steps=3_000_000, threads=1),
        metric="mean_return",
        format_spec=".2f",
    ),
    Experiment(
        TrainConfig("micro", {"map": "2s3z"}, algo="mappo", steps=1_000_000, threads=1),
        metric="win_rate",
        format_spec=".0%",
    ),
]
ABLATIONS: list[dict[str, Any]] = [
    {},
    {"value_scale": "none"},
    {"critic": "global"},
    {"critic": "local"},
    {"algo": "ppo"},
    {"epochs": 3},
    {"clip_range": 0.05},
    {"clip_range": 0.5},
]


def measure_score(config: TrainConfig, metric: str) -> float:
    with tempfile.TemporaryDirectory() as temporary_directory:
        run_directory = train(config.replace_settings(out=Path(temporary_directory) / "run"))
        result = evaluate(
            config.game, run_directory, games=EVALUATION_EPISODE_COUNT, threads=1, **config.options
        )
    return result[metric]


def format_flags(settings: dict[str, Any]) -> str:
    flags = [f"`--{name.replace('_', '-')} {value}`" for name, value in settings.items()]
    return ", ".join(flags) or "none"


def format_scores(scores: list[float], format_spec: str) -> str:
    score_range = f"{min(scores):{format_spec}} to {max(scores):{format_spec}}"
    return f"{fmean(scores):{format_spec}} ({score_range})"


def main(seeds: int = 3) -> None:
    """Print the mean and range of each ablation's score.

    Parameters
    ----------
    seeds
        Number of training runs per table cell.
    """
    column_names = [f"{experiment.config.game} {experiment.metric}" for experiment in EXPERIMENTS]
    print_header(["Change", *column_names])
    for overrides in ABLATIONS:
        cells = [format_flags(overrides)]
        for experiment in EXPERIMENTS:
            scores = []
            for seed in range(seeds):
                config = experiment.config.replace_settings(seed=seed, **overrides)
                scores.append(measure_score(config, experiment.metric))
            cells.append(format_scores(scores, experiment.format_spec))
        print_row(cells)


if __name__ == "__main__":
    cyclopts.run(main)
