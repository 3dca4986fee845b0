import json
from pathlib import Path

import pytest
from support.commands import FORMAT1_DIRECTORY, run_command, run_failing_command, run_json_command
from support.device_envs import requires_gpu

SPEED_KEY = "agent_steps_per_s"
THREAD_SWEEP_COMMAND = "bench --envs 512 --sweep threads --seconds 0.05"


@pytest.fixture(scope="module")
def baseline_path(tmp_path_factory):
    path = tmp_path_factory.mktemp("bench") / "baseline.json"
    run_command(f"{THREAD_SWEEP_COMMAND} --save '{path}'")
    return path


@pytest.mark.parametrize(
    ("kind", "size_flag", "agents_per_env"),
    # In training only red's one agent learns, so only it counts.
    [("sim", "--envs 32", 2), ("infer", "--envs 32", 2), ("train", "--rollout 4096", 1)],
)
def test_agent_speed_is_env_speed_times_agents(kind, size_flag, agents_per_env):
    # No aircraft dies within the time limit.
    result = run_json_command(f"bench {kind} air {size_flag} --seconds 0.05 --time-limit 5")

    assert result[SPEED_KEY] == pytest.approx(agents_per_env * result["env_steps_per_s"])


def test_result_records_the_conditions():
    result = run_json_command("bench spread --envs 32 --threads 1 --seconds 0.01")

    assert (result["kind"], result["game"]) == ("sim", "spread")
    assert (result["envs"], result["threads"]) == (32, 1)
    assert result["hardware"]["cpu"] != ""


def test_dead_agents_are_not_counted():
    result = run_json_command("bench --stage 7 --envs 64 --policy ace --seconds 0.05")

    mean_alive_count = result[SPEED_KEY] / result["env_steps_per_s"]
    assert result["agents"] > 9
    assert 1 < mean_alive_count < 9


def test_policy_is_timed_separately():
    result = run_json_command("bench --envs 16 --policy ace --seconds 0.01")

    assert result["policy_agent_steps_per_s"] > 0


def test_sweep_recommends_the_fastest_setting(baseline_path):
    result = json.loads(baseline_path.read_text())

    fastest = max(result["results"], key=lambda measurement: measurement[SPEED_KEY])
    assert result["advice"] == [f"Best here: --threads {fastest['threads']}."]


def test_each_measurement_is_compared_with_its_baseline(baseline_path):
    saved_measurements = json.loads(baseline_path.read_text())["results"]

    result = run_json_command(f"{THREAD_SWEEP_COMMAND} --baseline '{baseline_path}'")

    for saved, current in zip(saved_measurements, result["results"], strict=True):
        assert current["against_baseline"] == current[SPEED_KEY] / saved[SPEED_KEY]


def test_baseline_with_other_settings_is_reported(baseline_path):
    output = run_command(f"bench --envs 3 --seconds 0.05 --baseline '{baseline_path}'")

    assert "The baseline has no measurement with these settings." in output


@pytest.mark.parametrize("kind", ["sim", "train"])
def test_baseline_from_release_0_1_0_is_compared(kind):
    path = FORMAT1_DIRECTORY / f"bench_{kind}.json"
    saved = json.loads(path.read_text())
    # The saved precision is that of the recording machine, and must match for a comparison.
    precision = saved.get("precision", "auto")

    result = run_json_command(
        f"bench {kind} spread --threads 1 --precision {precision} --seconds 0.01 "
        f"--baseline '{path}'"
    )

    assert result["against_baseline"] == result[SPEED_KEY] / saved[SPEED_KEY]


@pytest.mark.parametrize("content", ["not json", "[]", '{"results": [{}]}', '{"results": [1]}'])
def test_invalid_baseline_is_rejected(content):
    Path("baseline.json").write_text(content)

    assert "not a baseline file" in run_failing_command("bench --baseline baseline.json")


@requires_gpu
def test_simulation_on_a_gpu_counts_both_agents_of_each_duel():
    result = run_json_command("bench sim air --device cuda --envs 4096 --seconds 0.05")

    assert result["device"] == "cuda"
    assert result["agent_steps_per_s"] == pytest.approx(2 * result["env_steps_per_s"])
