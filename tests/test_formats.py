"""Files that release 0.1.0 wrote still open, and its runs continue as they would have."""

import json
import math
import shutil
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file
from support.commands import run_command, run_json_command
from support.format1 import FORMAT1_DIRECTORY, extract_archive
from support.record_format1 import RUNS

from furball.core import evaluate, load_policy
from furball.core.storage.checkpoint import read_checkpoint
from furball.core.storage.metrics import read_metrics
from furball.core.storage.migrations import checkpoint as checkpoint_migration
from furball.core.storage.run_directory import read_config
from furball.learner import TrainConfig, runner, train
from furball.learner.collection.episode_tracker import UNKNOWN_COHORT, EpisodeTracker

RUN_DIRECTORY = Path("run")
EXPECTED_DIRECTORY = Path("continued")
TIMING_METRICS = ("seconds", "steps_per_s")
# These allow for another processor's rounding. One gradient step moves a weight by about 1e-3.
WEIGHT_TOLERANCE = 1e-4
METRIC_TOLERANCE = 1e-3
SWEEP_COMMAND = (
    "sweep spread --vary learning_rate=0.001,0.01 --ent-coef 0.02 --steps 1024 "
    "--width 8 --rollout 512 --horizon 16 --minibatch 128 --precision float32 --games 20 "
    "--seeds 2 --out sweep"
)


def report_episodes_when_they_end(monkeypatch):
    """The release reported each episode in the rollout in which it ended."""
    record_episodes = EpisodeTracker.record_episodes

    def record_in_closed_cohort(tracker, *arguments):
        tracker._running_cohort_indices[:] = tracker._rollout_index
        record_episodes(tracker, *arguments)
        tracker._running_cohort_indices[:] = UNKNOWN_COHORT

    monkeypatch.setattr(EpisodeTracker, "record_episodes", record_in_closed_cohort)


def continue_recorded_run(name, monkeypatch):
    """Resume the recorded run to the step count at which `EXPECTED_DIRECTORY` was recorded."""
    extract_archive(f"runs/{name}")
    report_episodes_when_they_end(monkeypatch)
    # Which iterations get a row depends on the clock, so write the rows that the release wrote.
    logged_steps = {row["steps"] for row in read_metrics(EXPECTED_DIRECTORY)}
    monkeypatch.setattr(runner, "CHECKPOINT_INTERVAL_SECONDS", math.inf)
    monkeypatch.setattr(
        runner.Runner, "_is_log_due", lambda self, logger: self.step_count in logged_steps
    )
    game, _, settings = RUNS[name]
    functions = {key: settings[key] for key in ("network", "rewards") if key in settings}
    total_steps = int((EXPECTED_DIRECTORY / "steps.txt").read_text(encoding="utf-8"))
    config = TrainConfig(game, out=RUN_DIRECTORY, resume=True, steps=total_steps, **functions)
    train(config if game == "doudizhu" else config.replace_settings(eval_fraction=0))


def compute_max_weight_error(actual_directory, expected_directory):
    actual = load_file(actual_directory / "policy.safetensors")
    expected = load_file(expected_directory / "policy.safetensors")
    assert actual.keys() == expected.keys()
    return max(np.abs(actual[name] - expected[name]).max() for name in expected)


def flatten_metrics_row(row):
    """Return the metrics that do not depend on the clock, with those of a task as `TASK/NAME`."""
    metrics = {
        name: value
        for name, value in row.items()
        if name not in (*TIMING_METRICS, "tasks", "promotions", "settled")
    }
    for task_name, task_metrics in row["tasks"].items():
        metrics |= {f"{task_name}/{name}": value for name, value in task_metrics.items()}
        metrics.pop(f"{task_name}/settled", None)
    return metrics


def assert_same_metrics(actual_directory, expected_directory):
    actual_rows = read_metrics(actual_directory)
    expected_rows = read_metrics(expected_directory)
    for actual_row, expected_row in zip(actual_rows, expected_rows, strict=True):
        assert actual_row.get("promotions", {}).keys() == expected_row.get("promotions", {}).keys()
        actual = flatten_metrics_row(actual_row)
        expected = flatten_metrics_row(expected_row)
        assert {name: actual.get(name) for name in expected} == pytest.approx(
            expected, rel=METRIC_TOLERANCE, abs=METRIC_TOLERANCE
        )


def get_trial_modification_times():
    return {path: path.stat().st_mtime_ns for path in Path("sweep").glob("*/*.safetensors")}


@pytest.mark.parametrize("name", RUNS)
def test_migrated_run_continues_as_in_the_release(name, monkeypatch):
    continue_recorded_run(name, monkeypatch)

    assert compute_max_weight_error(RUN_DIRECTORY, EXPECTED_DIRECTORY) <= WEIGHT_TOLERANCE
    assert_same_metrics(RUN_DIRECTORY, EXPECTED_DIRECTORY)


@pytest.mark.parametrize(
    ("name", "first_parameter", "second_parameter"),
    [
        ("spread_adam", "actor.1.weight", "actor.2.weight"),
        ("spread_adam", "actor.0.bias", "actor.1.bias"),
        ("spread_custom_network", "actor.module.2.weight", "actor.module.4.weight"),
    ],
)
def test_comparison_detects_swapped_optimizer_state(
    name, first_parameter, second_parameter, monkeypatch
):
    def migrate_with_swap(*arguments):
        state = checkpoint_migration.migrate_checkpoint(*arguments)
        optimizer_state = state["learner"]["ppo"]["optimizer"]
        first_state = optimizer_state[first_parameter]
        optimizer_state[first_parameter] = optimizer_state[second_parameter]
        optimizer_state[second_parameter] = first_state
        return state

    monkeypatch.setattr(runner, "migrate_checkpoint", migrate_with_swap)

    continue_recorded_run(name, monkeypatch)

    assert compute_max_weight_error(RUN_DIRECTORY, EXPECTED_DIRECTORY) > 2 * WEIGHT_TOLERANCE


def test_resuming_rewrites_the_run_in_format_2(monkeypatch):
    continue_recorded_run("spread_adam", monkeypatch)

    stored_config = json.loads((RUN_DIRECTORY / "config.json").read_text(encoding="utf-8"))
    assert stored_config["format"] == 2
    assert read_checkpoint(RUN_DIRECTORY / "resume.safetensors").format_version == 2


@pytest.mark.parametrize("name", ["ppo", "maddpg", "dmc"])
def test_policy_chooses_the_recorded_actions(name):
    policy = load_policy(FORMAT1_DIRECTORY / name)
    with np.load(FORMAT1_DIRECTORY / f"{name}.npz") as recording:
        is_first = np.ones(len(recording["obs"]), bool)

        actions = policy.act(recording["obs"], recording["mask"], is_first)

        np.testing.assert_allclose(actions, recording["actions"], atol=1e-5)


@pytest.mark.parametrize(
    ("name", "game"), [("ppo", "spread"), ("maddpg", "tag"), ("dmc", "doudizhu")]
)
def test_run_resumes_from_its_trained_weights(name, game):
    run_directory = Path(shutil.copytree(FORMAT1_DIRECTORY / name, name))
    previous_rows = read_metrics(run_directory)
    # A new network's biases are 0, and Muon's learning rate does not apply to them.
    previous_biases = {
        array_name: array
        for array_name, array in load_policy(run_directory).arrays.items()
        if array_name.endswith("bias")
    }
    assert any(bias.any() for bias in previous_biases.values())
    total_steps = previous_rows[-1]["steps"] + 1

    train(TrainConfig(game, out=run_directory, resume=True, steps=total_steps, learning_rate=1e-9))

    assert read_metrics(run_directory)[:-1] == previous_rows
    arrays = load_policy(run_directory).arrays
    for array_name, previous_bias in previous_biases.items():
        np.testing.assert_allclose(arrays[array_name], previous_bias, atol=1e-6)


def test_scenario_opens_with_the_files_that_it_names():
    scenario_path = FORMAT1_DIRECTORY / "scenario" / "raid.toml"

    result = evaluate("air", "ace", games=20, scenario=str(scenario_path))

    assert result["opponent"] == "veteran"
    assert result["games"] == 20
    assert result["wins"] > result["losses"]


def test_config_file_trains_the_same_run_as_in_the_release():
    extract_archive("train_toml_run")
    shutil.copy(FORMAT1_DIRECTORY / "train.toml", "train.toml")

    run_command("train spread --config train.toml --threads 1 --precision float32 --out new")

    new_settings = {"out": "new", "eval_fraction": 0.04}
    assert read_config(Path("new")) == read_config(RUN_DIRECTORY) | new_settings
    assert compute_max_weight_error(Path("new"), RUN_DIRECTORY) <= WEIGHT_TOLERANCE


def test_finished_sweep_is_reported_without_training():
    extract_archive("sweep")
    previous_times = get_trial_modification_times()

    output = run_json_command(SWEEP_COMMAND)

    assert get_trial_modification_times() == previous_times
    best_row, second_row, _ = output["results"]
    # The means are those of the release's results.csv.
    assert (best_row["settings"], best_row["mean"]) == ("learning_rate=0.01", -27.867442321777343)
    assert (second_row["settings"], second_row["seeds"]) == ("learning_rate=0.001", 2)


def test_sweep_evaluates_an_unfinished_trial_in_its_existing_directory():
    extract_archive("sweep")
    result_path = Path("sweep/rate=0.01,seed=1/result.json")
    expected_score = json.loads(result_path.read_text(encoding="utf-8"))["score"]
    result_path.unlink()

    run_command(SWEEP_COMMAND)

    assert not list(Path("sweep").glob("learning_rate=*"))
    score = json.loads(result_path.read_text(encoding="utf-8"))["score"]
    assert score == pytest.approx(expected_score, rel=METRIC_TOLERANCE)


@pytest.mark.parametrize(("kind", "flags"), [("sim", ""), ("train", "--precision float32")])
def test_benchmark_is_compared_with_a_saved_baseline(kind, flags):
    shutil.copy(FORMAT1_DIRECTORY / f"bench_{kind}.json", "baseline.json")

    output = run_json_command(
        f"bench {kind} spread {flags} --threads 1 --seconds 0.1 --baseline baseline.json"
    )

    assert output["against_baseline"] > 0
