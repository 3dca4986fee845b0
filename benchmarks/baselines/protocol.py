"""The line protocol between compare.py and a timing script, which has its own process and venv.

The script reads one JSON line `[parameters, seconds]` per measurement from standard input, and
answers with RESULT_PREFIX followed by a JSON object of speeds. Other output lines are ignored.
"""

import json
import sys
from collections.abc import Callable
from time import perf_counter
from typing import Any

RESULT_PREFIX = "speeds:"
WARMUP_SECONDS = 0.2

Speeds = dict[str, float]
MeasureFn = Callable[[float], Speeds]  # runs a workload for the given number of seconds


def serve_requests(create_measure_fn: Callable[..., MeasureFn]) -> None:
    """Answer requests until standard input closes.

    `create_measure_fn(**parameters)` is called once per distinct `parameters`, and the first
    measurement of its result is discarded as a warm-up.
    """
    measure_fns: dict[str, MeasureFn] = {}
    for line in sys.stdin:
        parameters, seconds = json.loads(line)
        cache_key = json.dumps(parameters)
        if cache_key not in measure_fns:
            measure_fns[cache_key] = create_measure_fn(**parameters)
            measure_fns[cache_key](WARMUP_SECONDS)
        speeds = measure_fns[cache_key](seconds)
        # The leading newline ends any partial line that the library under test has printed.
        print(f"\n{RESULT_PREFIX}", json.dumps(speeds), flush=True)


def compute_speeds(env_step_count: int, agent_step_count: int, elapsed_seconds: float) -> Speeds:
    return {
        "env_steps_per_s": env_step_count / elapsed_seconds,
        "agent_steps_per_s": agent_step_count / elapsed_seconds,
    }


def create_timed_loop(
    workload: Callable[[], Any], *, env_steps_per_call: int, agent_steps_per_call: int
) -> MeasureFn:
    """Return a function that calls `workload` repeatedly for a given number of seconds."""

    def measure_speeds(seconds: float) -> Speeds:
        call_count = 0
        start_time = perf_counter()
        while (elapsed_seconds := perf_counter() - start_time) < seconds:
            workload()
            call_count += 1
        return compute_speeds(
            call_count * env_steps_per_call, call_count * agent_steps_per_call, elapsed_seconds
        )

    return measure_speeds
