"""`furball bench`: measures the speed of simulation, training or inference."""

import json
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from ...core.common.console import print_progress
from ...core.common.errors import UserError, normalize_name
from ...core.common.files import write_atomically
from ...core.common.validation import get_set_fields, validate_value
from ...core.envs.base import is_external_game
from ...core.profiling.timing import describe_machine
from ...core.registry import BUILTIN_GAMES, get_canonical_name
from ...core.run_options import inherit_run_options
from ...core.storage.migrations import migrate_settings
from ...learner.config.fields import AlgorithmName
from ..benchmark_case import (
    REFERENCE_ROLLOUT,
    SWEEPS,
    BenchmarkCase,
    BenchmarkKind,
    Device,
    Measurement,
    MeasurementSeconds,
    Precision,
)
from ..common import (
    NO_GAME_OPTIONS,
    GameOptionFlags,
    JsonFlag,
    print_json,
    print_table,
)

_Speed = Annotated[float, Field(ge=1e-9, le=1e15)]
_SPEED_KEY = "agent_steps_per_s"
_NO_SWEEP = ""  # the sweep name of a single measurement
# A measurement is compared with the baseline's measurement that has the same values for these keys.
_CASE_KEYS = (
    "kind",
    "game",
    "options",
    "policy",
    "envs",
    "threads",
    "device",
    "precision",
    "rollout",
    "algo",
)
_COLUMN_TITLES = {
    "agents": "agents",
    "envs": "envs",
    "megabytes": "MB",
    "threads": "threads",
    "device": "device",
    "precision": "precision",
    "rollout": "rollout",
    "minibatch": "minibatch",
    "env_steps_per_s": "env-steps/s",
    _SPEED_KEY: "agent-steps/s",
    "policy_agent_steps_per_s": "policy agent-steps/s",
    "microseconds_per_call": "µs/call",
    "efficiency": "parallel efficiency",
    "against_baseline": "ratio to baseline",
}


def run_benchmark(
    kind: str = "sim",
    game: str = "air",
    /,
    *,
    envs: int | None = None,
    threads: int | None = None,
    policy: str | None = None,
    algo: AlgorithmName = "ppo",
    device: Device = "cpu",
    precision: Precision = "auto",
    rollout: int = REFERENCE_ROLLOUT,
    sweep: Literal["batch", "team", "threads", "device", "all"] | None = None,
    seconds: float = 2.0,
    save: Path | None = None,
    baseline: Path | None = None,
    as_json: JsonFlag = False,
    options: GameOptionFlags = NO_GAME_OPTIONS,
) -> None:
    """Measure the speed of simulation, training or inference.

    An agent step is one step of one living agent. In training, only the samples that the
    algorithm learns from count as agent steps.

    Parameters
    ----------
    kind
        The workload: sim times env.step, train times whole training iterations, and infer times
        policy.act in numpy.
    game
        The game to measure; `furball list games` names them.
    envs
        Number of parallel envs for sim and infer. The default gives each thread 2,048 agents,
        or a GPU about a million.
    threads
        Number of CPU threads. The default is one per core.
    policy
        For sim, the policy that acts instead of random actions; it is timed separately. For
        infer, the policy to time instead of a 128-128 MLP. For train, the opponent.
    algo
        The algorithm that train times. PPO and MAPPO use a 128-128 MLP and one epoch; the others
        use their default settings.
    device
        Where sim runs the game, and where train runs the game and the networks.
    precision
        The floating-point type of train's networks. auto is bfloat16 where the device supports it.
    rollout
        Samples per iteration of train. The minibatch of PPO and MAPPO is a sixteenth of it.
    sweep
        Repeat the measurement over batch sizes, team sizes or thread counts, and print the fastest
        setting. device measures each rollout size on the CPU and the GPU.
    seconds
        Duration of each measurement, after a warm-up.
    save
        Write the results to this JSON file, for a later --baseline.
    baseline
        A file written by --save. Each speed is also shown as a ratio to the saved speed with the
        same settings.
    """
    if normalize_name(kind) in BUILTIN_GAMES or is_external_game(kind):  # `furball bench GAME`
        game = kind
        kind = "sim"
    benchmark_kind = validate_value(kind, BenchmarkKind, "benchmark")
    if benchmark_kind != "train" and sweep == "device":
        raise UserError("--sweep device compares training speeds; run `furball bench train`")
    if benchmark_kind == "infer" and device != "cpu":
        raise UserError("bench infer times numpy; on a GPU, run `furball bench sim --policy NAME`")
    if benchmark_kind == "train" and envs is not None:
        raise UserError(f"bench train derives its env count from --rollout; remove --envs {envs}")
    seconds = validate_value(seconds, MeasurementSeconds, "seconds")
    base_case = BenchmarkCase(
        kind=benchmark_kind,
        game=get_canonical_name(game),
        options=inherit_run_options(game, [policy], get_set_fields(options)),
        env_count=envs,
        thread_count=threads,
        policy=policy,
        device=device,
        precision=precision,
        rollout=rollout,
        algo=algo,
    )
    baseline_speeds = _read_baseline_speeds(baseline) if baseline else {}
    measurements_by_sweep = {}
    for sweep_name, cases in _list_cases_by_sweep(base_case, sweep).items():
        measurements_by_sweep[sweep_name] = [
            _measure_case(case, seconds, baseline_speeds) for case in cases
        ]
    _add_parallel_efficiency(measurements_by_sweep.get("threads", []))
    result = _build_result(measurements_by_sweep, has_baseline=bool(baseline_speeds))
    if save:
        with write_atomically(save) as temporary_path:
            temporary_path.write_text(json.dumps(result, indent=2), encoding="utf-8")
    if as_json:
        print_json(result)
        return
    for sweep_name, measurements in measurements_by_sweep.items():
        title_suffix = f", by {sweep_name}" if sweep else ""
        title = f"{base_case.kind} {base_case.game}{title_suffix} ({measurements[0]['scenario']})"
        _print_measurements(title, measurements)
    for line in result["advice"]:
        print(line)
    gpu_prefix = f"{result['gpu']}, with " if "gpu" in result else ""
    print("On {}{cpu}, {cores} cores, {system}.".format(gpu_prefix, **result["hardware"]))


def _list_cases_by_sweep(
    base_case: BenchmarkCase, sweep: str | None
) -> dict[str, list[BenchmarkCase]]:
    if sweep is None:
        return {_NO_SWEEP: [base_case]}
    sweep_names = [sweep]
    if sweep == "all":
        # The device sweep includes the batch sweep.
        sweep_names = ["device" if base_case.kind == "train" else "batch", "team", "threads"]
    cases_by_sweep = {}
    for sweep_name in sweep_names:
        cases = SWEEPS[sweep_name](base_case)
        if cases:
            cases_by_sweep[sweep_name] = cases
    if not cases_by_sweep:
        raise UserError(f"{base_case.game} has a fixed team size; choose another --sweep")
    return cases_by_sweep


def _get_case_key(measurement: Measurement) -> str:
    return json.dumps([measurement.get(name) for name in _CASE_KEYS], sort_keys=True)


def _read_baseline_speeds(path: Path) -> dict[str, float]:
    """Return agent steps per second by case key, from a file that any version's --save wrote."""
    speeds = {}
    try:
        for saved_measurement in json.loads(path.read_text(encoding="utf-8-sig"))["results"]:
            measurement = migrate_settings(saved_measurement)
            speed = validate_value(measurement[_SPEED_KEY], _Speed, _SPEED_KEY)
            speeds[_get_case_key(measurement)] = speed
    except (ValueError, LookupError, TypeError, AttributeError):
        raise UserError(f"{path} is not a baseline file; write one with --save") from None
    return speeds


def _measure_case(
    case: BenchmarkCase, seconds: float, baseline_speeds: dict[str, float]
) -> Measurement:
    measurement = case.measure_speed(seconds)
    speed = measurement[_SPEED_KEY]
    print_progress(
        f"{measurement['envs']:,} envs, {measurement['threads']} threads: "
        f"{speed:,.0f} agent-steps/s"
    )
    baseline_speed = baseline_speeds.get(_get_case_key(measurement))
    if baseline_speed is not None:
        measurement["against_baseline"] = speed / baseline_speed
    return measurement


def _add_parallel_efficiency(thread_sweep: list[Measurement]) -> None:
    """Add speed per thread, as a fraction of the speed of the first, single-threaded entry."""
    for measurement in thread_sweep:
        ideal_speed = measurement["threads"] * thread_sweep[0][_SPEED_KEY]
        measurement["efficiency"] = measurement[_SPEED_KEY] / ideal_speed


def _build_result(
    measurements_by_sweep: dict[str, list[Measurement]], has_baseline: bool
) -> dict[str, Any]:
    """Return the fastest measurement, with every measurement under the key "results"."""
    all_measurements = []
    advice = []
    for sweep_name, measurements in measurements_by_sweep.items():
        all_measurements += measurements
        if sweep_name not in (_NO_SWEEP, "team"):  # team size is not a performance setting
            advice.append(_recommend_flags(sweep_name, measurements))
    has_match = any("against_baseline" in measurement for measurement in all_measurements)
    if has_baseline and not has_match:
        advice.append("The baseline has no measurement with these settings.")
    details = {"hardware": describe_machine(), "advice": advice, "results": all_measurements}
    return _find_fastest(all_measurements) | details


def _find_fastest(measurements: list[Measurement]) -> Measurement:
    return max(measurements, key=lambda measurement: measurement[_SPEED_KEY])


def _recommend_flags(sweep_name: str, measurements: list[Measurement]) -> str:
    fastest = _find_fastest(measurements)
    if sweep_name == "threads":
        flag_names = ["threads"]
    elif fastest["kind"] == "train":
        flag_names = ["rollout", "device"]
    else:
        flag_names = ["envs"]
    flags = " ".join(f"--{name} {fastest[name]}" for name in flag_names)
    if sweep_name == "device":
        return f"Best here: {flags}. {_compare_devices(measurements)}"
    return f"Best here: {flags}."


def _compare_devices(measurements: list[Measurement]) -> str:
    speeds: dict[str, dict[int, float]] = {"cpu": {}, "cuda": {}}
    for measurement in measurements:
        speeds[measurement["device"]][measurement["rollout"]] = measurement[_SPEED_KEY]
    if not speeds["cuda"]:
        return "There is no GPU."
    for rollout, gpu_speed in sorted(speeds["cuda"].items()):
        if gpu_speed > speeds["cpu"][rollout]:
            return f"The GPU is first faster than the CPU at a rollout of {rollout:,}."
    return "The GPU is slower than the CPU at every rollout size."


def _print_measurements(title: str, measurements: list[Measurement]) -> None:
    present_keys = set().union(*measurements)
    column_keys = [key for key in _COLUMN_TITLES if key in present_keys]
    rows = []
    for measurement in measurements:
        rows.append([measurement.get(key, "") for key in column_keys])
    print_table(title, [_COLUMN_TITLES[key] for key in column_keys], rows)
