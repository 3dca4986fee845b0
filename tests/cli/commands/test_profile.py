import json

import pytest
from support.commands import run_command, run_json_command
from support.device_envs import requires_gpu

STEP_PHASES = ["flight", "weapons", "sight lines", "radar", "observation", "reward", "reset"]
TRAINING_PHASES = ["step", "inference", "advantages", "forward", "backward", "optimizer"]


@pytest.fixture(scope="module")
def trace_path(tmp_path_factory):
    return tmp_path_factory.mktemp("profile") / "trace.json"


@pytest.fixture(scope="module")
def air_profile(trace_path):
    return run_json_command(f"profile air --stage 6 --seconds 0.1 --trace '{trace_path}'")


def get_phase_row(summary, phase):
    (row,) = (row for row in summary["parts"] if row["name"] == phase)
    return row


@pytest.mark.parametrize("phase", STEP_PHASES)
def test_step_phase_is_timed(air_profile, phase):
    row = get_phase_row(air_profile["simulation"], phase)

    assert row["share"] > 0
    assert row["imbalance"] >= 1  # the slowest thread's time over the mean


@pytest.mark.parametrize("phase", STEP_PHASES)
def test_step_phase_is_vectorized(air_profile, phase):
    instruction_counts = get_phase_row(air_profile["simulation"], phase)["kernels"].values()

    vector_count = sum(count for count, _ in instruction_counts)
    scalar_count = sum(count for _, count in instruction_counts)
    assert vector_count > 5 * scalar_count


@pytest.mark.parametrize("phase", TRAINING_PHASES)
def test_training_phase_is_timed(air_profile, phase):
    assert get_phase_row(air_profile["training"], phase)["share"] > 0


@pytest.mark.usefixtures("air_profile")
def test_trace_has_events_for_every_phase(trace_path):
    events = json.loads(trace_path.read_text())["traceEvents"]

    assert {*STEP_PHASES, *TRAINING_PHASES} <= {event["name"] for event in events}


def test_table_names_the_kernels_of_a_phase(air_profile):
    kernel_counts = get_phase_row(air_profile["simulation"], "sight lines")["kernels"]
    largest_kernel = max(kernel_counts, key=lambda name: sum(kernel_counts[name]))

    assert largest_kernel in run_command("profile --only sim --seconds 0.01")


@pytest.mark.parametrize(("algo", "phase"), [("ppo", "backward"), ("maddpg", "critics")])
def test_algo_selects_the_profiled_learner(algo, phase):
    assert phase in run_command(f"profile prey --only train --algo {algo} --seconds 0.05")


@requires_gpu
def test_step_on_a_gpu_is_split_by_kernel():
    result = run_json_command("profile air --only sim --device cuda --envs 4096 --seconds 0.05")

    names = [part["name"] for part in result["simulation"]["parts"]]
    assert names == ["pack_actions", "step_envs", "action copy and launches"]
