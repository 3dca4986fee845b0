"""`furball profile`: measures the time in each phase of an env step and a training iteration."""

import json
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from ...core.common.files import write_atomically
from ...core.common.validation import get_set_fields, validate_value
from ...core.registry import find_game
from ...core.run_options import inherit_run_options
from ...learner.config.fields import AlgorithmName
from ..benchmark_case import BenchmarkCase, Device, MeasurementSeconds
from ..common import NO_GAME_OPTIONS, GameOptionFlags, JsonFlag, print_json, print_table

if TYPE_CHECKING:
    from ...core.profiling.phases import StepProfile

PhaseRow = dict[str, Any]
TraceEvent = dict[str, Any]

_HEADER = ("phase", "ns/agent-step", "time", "slowest thread", "vector/all float instructions")
_TRACED_STEP_COUNT = 200
_SIMULATION_PROCESS_ID = 0
_TRAINING_PROCESS_ID = 1


@dataclass(frozen=True)
class _Profile:
    summary: dict[str, Any]
    """The JSON output: the sizes and speeds, with a PhaseRow per phase under "parts"."""
    trace_events: list[TraceEvent]


def profile_game(
    game: str = "air",
    /,
    *,
    only: Literal["sim", "train"] | None = None,
    envs: int | None = None,
    threads: int | None = None,
    policy: str | None = None,
    algo: AlgorithmName = "ppo",
    device: Device = "cpu",
    seconds: float = 2.0,
    trace: Path | None = None,
    as_json: JsonFlag = False,
    options: GameOptionFlags = NO_GAME_OPTIONS,
) -> None:
    """Show the time spent in each phase of an env step and of a training iteration.

    Parameters
    ----------
    game
        The game to profile; `furball list games` names them.
    only
        Profile only the simulation or only training. The default is both.
    envs
        Number of parallel envs in the simulation. The default gives each thread 2,048 agents.
    threads
        Number of CPU threads. The default is one per core.
    policy
        The policy that acts in the simulation. The default is uniform random actions.
    algo
        The training algorithm to profile.
    device
        Where the game and the networks run. A GPU's step is split by kernel instead of by phase.
    seconds
        Duration of each of the two profiles, after compilation and a warm-up.
    trace
        Write a Chrome trace to this JSON file, for chrome://tracing or Perfetto.
    """
    seconds = validate_value(seconds, MeasurementSeconds, "seconds")
    case = BenchmarkCase(
        kind="sim",
        game=game,
        options=inherit_run_options(game, [policy], get_set_fields(options)),
        env_count=envs,
        thread_count=threads,
        policy=policy,
        device=device,
        algo=algo,
    )
    profiles = {}
    if only != "train":
        profile_simulation = _profile_gpu_simulation if device == "cuda" else _profile_simulation
        profiles["simulation"] = profile_simulation(case, seconds)
    if only != "sim":
        profiles["training"] = _profile_training(replace(case, kind="train", policy=None), seconds)
    if trace:
        trace_events = []
        for profile in profiles.values():
            trace_events += profile.trace_events
        with write_atomically(trace) as temporary_path:
            temporary_path.write_text(json.dumps({"traceEvents": trace_events}), encoding="utf-8")
    scenario = find_game(game).describe_scenario(case.options)
    for profile in profiles.values():
        profile.summary["scenario"] = scenario
    if as_json:
        print_json({name: profile.summary for name, profile in profiles.items()})
        return
    for name, profile in profiles.items():
        _print_summary(name, profile.summary)


def _profile_simulation(case: BenchmarkCase, seconds: float) -> _Profile:
    from ...core.profiling.phases import count_vector_instructions, profile_steps

    env = case.create_env()
    policy = case.load_policy()
    instruction_counts = count_vector_instructions(env)
    step_profile = profile_steps(env, policy, seconds)

    phase_durations = step_profile.phase_durations  # [step, thread, phase]
    thread_phase_seconds = phase_durations.sum(axis=0)
    wall_seconds = step_profile.durations.sum()
    # A step's kernel returns when its slowest thread does.
    kernel_seconds = phase_durations.sum(axis=2).max(axis=1).sum()
    phase_seconds = dict(zip(env.phases, thread_phase_seconds.mean(axis=0).tolist(), strict=True))
    phase_seconds["waiting for a thread"] = kernel_seconds - thread_phase_seconds.sum(axis=1).mean()
    phase_seconds["checks and Python"] = wall_seconds - kernel_seconds

    rows = _build_phase_rows(phase_seconds, step_profile.agent_step_count)
    kernel_rows = rows[: len(env.phases)]
    for row, thread_seconds in zip(kernel_rows, thread_phase_seconds.T, strict=True):
        has_run = thread_seconds.any()
        row["imbalance"] = thread_seconds.max() / thread_seconds.mean() if has_run else 1
        row["kernels"] = instruction_counts[row["name"]]
    summary = {
        "envs": env.num_envs,
        "threads": len(thread_phase_seconds),
        "agent_steps_per_s": step_profile.agent_step_count / wall_seconds,
        "parts": rows,
    }
    return _Profile(summary, _build_step_events(step_profile, list(env.phases)))


def _profile_gpu_simulation(case: BenchmarkCase, seconds: float) -> _Profile:
    from ...core.profiling.device_timing import profile_device_steps

    env = case.create_env()
    kernel_seconds, agent_step_count = profile_device_steps(env, case.load_policy(), seconds)
    summary = {
        "envs": env.num_envs,
        "threads": env.num_envs,
        "agent_steps_per_s": agent_step_count / sum(kernel_seconds.values()),
        "parts": _build_phase_rows(kernel_seconds, agent_step_count),
    }
    return _Profile(summary, trace_events=[])


def _build_step_events(step_profile: "StepProfile", phase_names: list[str]) -> list[TraceEvent]:
    """Return one event per step, thread and phase.

    A thread runs the phases once per block of envs. The trace shows each phase's total for the
    step, with the totals placed consecutively.
    """
    events = []
    for step_index, step_start in enumerate(step_profile.start_times[:_TRACED_STEP_COUNT]):
        for thread_index, durations in enumerate(step_profile.phase_durations[step_index]):
            phase_start = step_start
            for name, duration in zip(phase_names, durations, strict=True):
                events.append(
                    _build_event(name, phase_start, duration, _SIMULATION_PROCESS_ID, thread_index)
                )
                phase_start += duration
    return events


def _profile_training(case: BenchmarkCase, seconds: float) -> _Profile:
    from ...learner.profiling import profile_training

    speeds, phase_intervals = profile_training(case.build_train_config(), seconds)
    phase_seconds: dict[str, float] = defaultdict(float)
    events = []
    for name, start_time, end_time in phase_intervals:
        duration = end_time - start_time
        phase_seconds[name] += duration
        events.append(_build_event(name, start_time, duration, _TRAINING_PROCESS_ID))
    agent_step_count = speeds["agent_steps_per_s"] * sum(phase_seconds.values())
    return _Profile(speeds | {"parts": _build_phase_rows(phase_seconds, agent_step_count)}, events)


def _build_phase_rows(phase_seconds: dict[str, float], agent_step_count: float) -> list[PhaseRow]:
    """Return each phase's nanoseconds per agent step, and its fraction of the total time."""
    total_seconds = sum(phase_seconds.values())
    return [
        {
            "name": name,
            "nanoseconds": 1e9 * seconds / agent_step_count,
            "share": seconds / total_seconds,
        }
        for name, seconds in phase_seconds.items()
    ]


def _build_event(
    name: str, start_time: float, duration: float, process_id: int, thread_id: int = 0
) -> TraceEvent:
    """Return a complete ("X") event of Chrome's trace format, from times in seconds."""
    return {
        "name": name,
        "ph": "X",
        "ts": 1e6 * start_time,
        "dur": 1e6 * duration,
        "pid": process_id,
        "tid": thread_id,
    }


def _print_summary(name: str, summary: dict[str, Any]) -> None:
    title = (
        f"{name.capitalize()}: {summary['envs']:,} envs, {summary['threads']} threads, "
        f"{summary['agent_steps_per_s']:,.0f} agent-steps/s ({summary['scenario']})"
    )
    rows = [_format_phase_row(row) for row in summary["parts"]]
    column_count = max(len(row) for row in rows)
    print_table(title, _HEADER[:column_count], rows)


def _format_phase_row(row: PhaseRow) -> list[str]:
    cells = [row["name"], f"{row['nanoseconds']:.1f}", f"{row['share']:.0%}"]
    if "kernels" not in row:
        return cells
    cells.append(f"{row['imbalance'] - 1:+.0%}")
    kernel_labels = []
    for kernel_name, (vector_count, scalar_count) in row["kernels"].items():
        total_count = vector_count + scalar_count
        if total_count:
            kernel_labels.append(f"{kernel_name} {vector_count}/{total_count}")
    if kernel_labels:
        cells.append(", ".join(kernel_labels))
    return cells
