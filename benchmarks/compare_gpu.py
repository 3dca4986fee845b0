"""Measures Furball and JaxMARL on one GPU in interleaved rounds, and prints Markdown tables.

It needs JAX with CUDA, JaxMARL 0.2.0, flax and optax in the same environment as Furball:
python benchmarks/compare_gpu.py
"""

import os
import sys

import cyclopts
import torch
from compare import (
    AGENT_SPEED_KEY,
    BenchmarkRunner,
    format_speed,
    measure_cases,
    print_ratios,
    print_speeds,
    print_table,
)
from comparisons import BenchmarkCase, Comparison, create_air_case, create_furball_case

SPREAD_ROLLOUT = 3 * 32 * 32_768  # agents, steps and envs

DUEL = create_air_case("duel", 1, "duel", (1 << 19,), device="cuda")
FOUR_VS_FOUR = create_air_case("4v4", 4, "mountain_corridor", (1 << 18,), device="cuda")
TEN_VS_TEN = create_air_case("10v10", 10, "urban", (1 << 17,), device="cuda")
SPREAD = create_furball_case("spread", (1 << 22,), kind="sim", game="spread", device="cuda")
MICRO = create_furball_case("micro 2s3z", (1 << 18,), kind="sim", game="micro", device="cuda")
JAXMARL_SPREAD = BenchmarkCase(
    "jaxmarl", "JaxMARL spread", {"scenario": "MPE_simple_spread_v3"}, (1 << 16, 1 << 19)
)
JAXMARL_MICRO = BenchmarkCase("jaxmarl", "JaxMARL 2s3z", {"scenario": "2s3z"}, (1 << 13, 1 << 15))
SPREAD_PPO = create_furball_case(
    "PPO on spread", kind="train", game="spread", device="cuda", rollout=SPREAD_ROLLOUT
)
JAXMARL_PPO = BenchmarkCase(
    "jaxmarl_ppo", "JAX PPO on JaxMARL spread", {"scenario": "MPE_simple_spread_v3"}, (32_768,)
)
SELF_PLAY = create_furball_case("PPO self-play, 256x3", kind="self_play")

SIMULATOR_CASES = [DUEL, FOUR_VS_FOUR, TEN_VS_TEN, SPREAD, JAXMARL_SPREAD, MICRO, JAXMARL_MICRO]
TRAINER_CASES = [SELF_PLAY, SPREAD_PPO, JAXMARL_PPO]
COMPARISONS = [
    Comparison(SPREAD, JAXMARL_SPREAD, target_ratio=3),
    Comparison(MICRO, JAXMARL_MICRO, target_ratio=3),
    Comparison(SPREAD_PPO, JAXMARL_PPO, target_ratio=None),
]
TARGET_SPEEDS = {DUEL: 800e6, FOUR_VS_FOUR: 500e6, TEN_VS_TEN: 300e6, SELF_PLAY: 60e6}  # on an H100


class GpuRunner(BenchmarkRunner):
    """Runs every system in this environment, on all cores."""

    def get_launcher(self, system: str, thread_count: int) -> tuple[list[str], dict[str, str]]:
        # By default, JAX would reserve three quarters of the GPU's memory in each process.
        return [sys.executable], os.environ | {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}


def main(*keywords: str, rounds: int = 5, seconds: float = 0.5) -> None:
    """Compare Furball's speed on a GPU with JaxMARL's, and with its targets.

    Parameters
    ----------
    keywords
        Measure only the cases whose label contains one of these.
    rounds
        Number of measurements of each case; the median is reported.
    seconds
        Duration of each measurement.
    """
    cases = [
        case
        for case in SIMULATOR_CASES + TRAINER_CASES
        if not keywords or any(keyword in case.label for keyword in keywords)
    ]
    results = measure_cases(cases, rounds, seconds, GpuRunner)

    print(f"On {torch.cuda.get_device_name()}, with torch {torch.__version__}.")
    print_speeds("Simulator", SIMULATOR_CASES, results)
    print_speeds("Trainer", TRAINER_CASES, results)
    print_ratios(COMPARISONS, results)
    target_rows = []
    for case, target_speed in TARGET_SPEEDS.items():
        if case in results:
            speed = results[case].median_speeds[AGENT_SPEED_KEY]
            target = format_speed(target_speed) + (", missed" if speed < target_speed else "")
            target_rows.append((case.label, format_speed(speed), target))
    print_table(("Case", "Agent-steps/s", "Target on an H100"), target_rows)


if __name__ == "__main__":
    cyclopts.run(main)
