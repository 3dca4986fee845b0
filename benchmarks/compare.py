"""Measures Furball and the baseline libraries in interleaved rounds, and prints Markdown tables.

Run it on an idle Linux machine: python benchmarks/compare.py
"""

import json
import os
import subprocess
import sys
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import cyclopts
from baselines.protocol import RESULT_PREFIX, Speeds
from chart import draw_chart
from comparisons import (
    CHART_PANELS,
    SIMULATOR_CASES,
    TRAINER_CASES,
    BenchmarkCase,
    Comparison,
    list_comparisons,
)
from install_baselines import BASELINES_DIRECTORY, ensure_installed, get_process_environment
from markdown_table import print_header, print_row

from furball.core.profiling.timing import describe_machine

BENCHMARKS_DIRECTORY = Path(__file__).parent
AGENT_SPEED_KEY = "agent_steps_per_s"
POLICY_SPEED_KEY = "policy_agent_steps_per_s"
SEARCH_REPEAT_COUNT = 2  # measurements per env count, when searching for the fastest


@dataclass(frozen=True)
class CaseResult:
    env_count: int
    median_speeds: Speeds
    relative_range: float
    """(max - min) / median of the rounds' agent steps per second."""


class BenchmarkRunner:
    """Keeps one warm process per system and thread count, pinned to that many cores."""

    def __init__(self, exit_stack: ExitStack) -> None:
        self._exit_stack = exit_stack
        self._processes: dict[tuple[str, int], subprocess.Popen[str]] = {}

    def measure_case(self, case: BenchmarkCase, env_count: int | None, seconds: float) -> Speeds:
        process_key = (case.system, case.thread_count)
        if process_key not in self._processes:
            self._processes[process_key] = self._start_process(case.system, case.thread_count)
        process = self._processes[process_key]
        parameters = case.parameters | {"env_count": env_count, "thread_count": case.thread_count}
        print(json.dumps([parameters, seconds]), file=process.stdin, flush=True)
        for line in process.stdout:
            if line.startswith(RESULT_PREFIX):
                return json.loads(line.removeprefix(RESULT_PREFIX))
        sys.exit(f"{case.label} failed; see {get_log_path(case.system)}")

    def get_launcher(self, system: str, thread_count: int) -> tuple[list[str], dict[str, str]]:
        """Return the command that runs a Python script for `system`, and its environment."""
        python = ensure_installed(system)
        core_ids = sorted(os.sched_getaffinity(0))[:thread_count]
        command = ["taskset", "-c", ",".join(map(str, core_ids)), str(python)]
        return command, get_process_environment(python)

    def _start_process(self, system: str, thread_count: int) -> subprocess.Popen[str]:
        command, environment = self.get_launcher(system, thread_count)
        script_path = BENCHMARKS_DIRECTORY / "baselines" / f"time_{system}.py"
        process = subprocess.Popen(
            [*command, script_path],
            cwd=BASELINES_DIRECTORY,
            env=environment,
            text=True,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._exit_stack.enter_context(get_log_path(system).open("a")),
        )
        return self._exit_stack.enter_context(process)


def get_log_path(system: str) -> Path:
    return BASELINES_DIRECTORY / f"{system}.log"


def find_fastest_env_count(
    runner: BenchmarkRunner, case: BenchmarkCase, seconds: float
) -> int | None:
    def measure_best_speed(env_count: int | None) -> float:
        return max(
            runner.measure_case(case, env_count, seconds / SEARCH_REPEAT_COUNT)[AGENT_SPEED_KEY]
            for _ in range(SEARCH_REPEAT_COUNT)
        )

    if len(case.env_counts) == 1:
        return case.env_counts[0]
    print(f"Finding the fastest env count for {case.label}", file=sys.stderr)
    return max(case.env_counts, key=measure_best_speed)


def measure_cases(
    cases: list[BenchmarkCase],
    round_count: int,
    seconds: float,
    runner_class: type[BenchmarkRunner] = BenchmarkRunner,
) -> dict[BenchmarkCase, CaseResult]:
    BASELINES_DIRECTORY.mkdir(exist_ok=True)
    measurements: dict[BenchmarkCase, list[Speeds]] = {case: [] for case in cases}
    with ExitStack() as exit_stack:
        runner = runner_class(exit_stack)
        env_counts = {case: find_fastest_env_count(runner, case, seconds) for case in cases}
        for round_index in range(round_count):
            print(f"Round {round_index + 1} of {round_count}", file=sys.stderr)
            # Alternating the order cancels a steady drift in the machine's speed.
            for case in reversed(cases) if round_index % 2 else cases:
                measurements[case].append(runner.measure_case(case, env_counts[case], seconds))
    return {case: summarize_rounds(measurements[case], env_counts[case]) for case in cases}


def summarize_rounds(rounds: list[Speeds], env_count: int | None) -> CaseResult:
    median_speeds = {}
    for key in rounds[0]:
        if key.endswith("_per_s"):
            median_speeds[key] = median(speeds[key] for speeds in rounds)
    agent_speeds = [speeds[AGENT_SPEED_KEY] for speeds in rounds]
    return CaseResult(
        env_count=env_count or int(rounds[0]["envs"]),
        median_speeds=median_speeds,
        relative_range=(max(agent_speeds) - min(agent_speeds)) / median_speeds[AGENT_SPEED_KEY],
    )


def format_speed(speed: float) -> str:
    return f"{speed / 1e6:.3g}M" if speed >= 1000 else f"{speed:.3g}"


def print_table(header: tuple[str, ...], rows: list[tuple[str, ...]]) -> None:
    if not rows:
        return
    print()
    print_header(header)
    for row in rows:
        print_row(row)


def print_speeds(
    title: str, cases: list[BenchmarkCase], results: dict[BenchmarkCase, CaseResult]
) -> None:
    rows = []
    for case in cases:
        if case in results:
            result = results[case]
            rows.append(
                (
                    case.label,
                    f"{result.env_count:,}",
                    format_speed(result.median_speeds["env_steps_per_s"]),
                    format_speed(result.median_speeds[AGENT_SPEED_KEY]),
                    f"{result.relative_range:.0%}",
                )
            )
    print_table((title, "Envs", "Env-steps/s", "Agent-steps/s", "Range of rounds"), rows)


def print_policy_speeds(results: dict[BenchmarkCase, CaseResult]) -> None:
    rows = []
    for case, result in results.items():
        if POLICY_SPEED_KEY in result.median_speeds:
            rows.append((case.label, format_speed(result.median_speeds[POLICY_SPEED_KEY])))
    print_table(("Scripted policy alone", "Agent-steps/s"), rows)


def print_ratios(comparisons: list[Comparison], results: dict[BenchmarkCase, CaseResult]) -> None:
    rows = []
    for comparison in comparisons:
        if comparison.case not in results or comparison.baseline not in results:
            continue
        speed_key = f"{comparison.step_unit}_steps_per_s"
        speed = results[comparison.case].median_speeds[speed_key]
        ratio = speed / results[comparison.baseline].median_speeds[speed_key]
        if comparison.target_ratio is None:
            target = ""
        elif ratio < comparison.target_ratio:
            target = f"{comparison.target_ratio}, missed"
        else:
            target = str(comparison.target_ratio)
        unit = f"{comparison.step_unit}-steps"
        rows.append(
            (comparison.case.label, comparison.baseline.label, unit, f"{ratio:.2f}", target)
        )
    print_table(("Case", "Baseline", "Unit", "Ratio", "Target"), rows)


def main(
    *keywords: str,
    rounds: int = 7,
    seconds: float = 1.2,
    chart: Path = BENCHMARKS_DIRECTORY.parent / "docs" / "speed.svg",
) -> None:
    """Compare Furball's speed with other libraries', which are first installed under .peers.

    Parameters
    ----------
    keywords
        Measure only the cases whose label contains one of these, and draw no chart.
    rounds
        Number of measurements of each case; the median is reported.
    seconds
        Duration of each measurement.
    chart
        The SVG file to draw the chart of docs/results/peers.md in.
    """
    core_count = len(os.sched_getaffinity(0))
    cases = []
    for case in SIMULATOR_CASES + TRAINER_CASES:
        is_selected = not keywords or any(keyword in case.label for keyword in keywords)
        if is_selected and case.thread_count <= core_count:
            cases.append(case)
    results = measure_cases(cases, rounds, seconds)

    print("On {cpu}, {cores} cores, {system}, Python {python}.".format(**describe_machine()))
    print_speeds("Simulator", SIMULATOR_CASES, results)
    print_speeds("Trainer", TRAINER_CASES, results)
    print_policy_speeds(results)
    print_ratios(list_comparisons(), results)
    if not keywords:
        panels = {}
        for title, panel_cases in CHART_PANELS.items():
            panels[title] = {
                case.label: results[case].median_speeds[AGENT_SPEED_KEY] for case in panel_cases
            }
        draw_chart(panels, chart)


if __name__ == "__main__":
    cyclopts.run(main)
