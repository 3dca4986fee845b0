"""A run survives interrupts, kills and divergence, and nothing overwrites it."""

import itertools
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import torch
from support.training import DEVICES, create_small_config

from furball.core import UserError, load_policy
from furball.core.storage.checkpoint import read_checkpoint
from furball.core.storage.metrics import read_metrics
from furball.core.storage.run_directory import lock_run_directory, read_config
from furball.learner import TrainConfig, train
from furball.learner.algorithms.ppo.learner import OnPolicyLearner
from furball.learner.common.interrupts import raise_deferred_interrupt

# Short episodes take this run through every stage, and into the league.
CURRICULUM_CONFIG = create_small_config(
    options={"time_limit": 12}, steps=60_000, width=32, snapshots=8
)
POLL_INTERVAL_SECONDS = 0.002


@pytest.fixture(scope="module")
def curriculum_run(tmp_path_factory):
    """An uninterrupted run of `CURRICULUM_CONFIG`. A test that changes it must copy it."""
    return train(CURRICULUM_CONFIG.replace_settings(out=tmp_path_factory.mktemp("runs") / "run"))


def copy_run(run_directory):
    return Path(shutil.copytree(run_directory, "copy"))


def call_before_iteration(monkeypatch, iteration_index, callback):
    """Call `callback(learner)` once, just before the iteration with that index."""
    run_iteration = OnPolicyLearner.run_iteration
    iteration_indices = itertools.count()

    def run_patched_iteration(learner, progress):
        if next(iteration_indices) == iteration_index:
            callback(learner)
        return run_iteration(learner, progress)

    monkeypatch.setattr(OnPolicyLearner, "run_iteration", run_patched_iteration)


def read_state(run_directory):
    return read_checkpoint(Path(run_directory) / "resume.safetensors").state


def count_past_policies(run_directory):
    return len(read_state(run_directory)["learner"]["matchmaker"]["pool"]["past_policies"])


def list_saved_policies(run_directory):
    return sorted(path.name for path in (run_directory / "checkpoints").iterdir())


def assert_same_final_state(actual_run, expected_run):
    actual = read_state(actual_run)
    expected = read_state(expected_run)
    assert actual["runner"]["steps"] == expected["runner"]["steps"]
    np.testing.assert_equal(actual["learner"], expected["learner"])


def kill_when_file_appears(command, run_directory, pattern):
    with subprocess.Popen(command) as process:
        while not any(run_directory.glob(pattern)):
            assert process.poll() is None
            time.sleep(POLL_INTERVAL_SECONDS)
        process.kill()


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    ("settings", "iteration_index", "signal_number"),
    [
        ({}, 3, signal.SIGINT),  # in the curriculum; the others are in the league
        ({"precision": "bfloat16", "bc_coef": 1}, 25, signal.SIGTERM),
        ({"algo": "mappo", "rnn_hidden_size": 8, "optimizer": "adam"}, 25, signal.SIGINT),
    ],
    ids=["ppo", "bfloat16", "recurrent_mappo"],
)
def test_interrupted_run_resumes_to_the_same_final_state(
    settings, iteration_index, signal_number, device, monkeypatch, curriculum_run
):
    config = CURRICULUM_CONFIG.replace_settings(device=device, **settings)
    uninterrupted_run = train(config) if settings or device != "cpu" else curriculum_run
    assert count_past_policies(uninterrupted_run) > 2
    call_before_iteration(
        monkeypatch, iteration_index, lambda learner: signal.raise_signal(signal_number)
    )
    interrupted_run = train(config)
    assert read_metrics(interrupted_run)[-1]["steps"] < config.steps

    resumed_run = train(TrainConfig(resume=True))

    assert resumed_run == interrupted_run
    assert read_metrics(resumed_run)[-1]["steps"] >= config.steps
    if device == "cpu":  # a GPU sums in no fixed order
        assert_same_final_state(resumed_run, uninterrupted_run)


def test_repeatedly_killed_run_resumes_to_the_same_final_state():
    flags = "--time-limit 12 --steps 150000 --width 32 --rollout 2048 --horizon 16 --threads 1"
    command = [sys.executable, "-m", "furball", "train", "air", *flags.split(), "--out"]
    uninterrupted_run = Path("uninterrupted")
    killed_run = Path("killed")
    resume_command = [*command, killed_run, "--resume"]
    subprocess.run([*command, uninterrupted_run], check=True, capture_output=True)

    # Before the first checkpoint, in the curriculum, and in the league.
    kill_when_file_appears([*command, killed_run], killed_run, "config.json")
    kill_when_file_appears(resume_command, killed_run, "checkpoints/stage2.safetensors")
    kill_when_file_appears(resume_command, killed_run, "checkpoints/[6-9]????.safetensors")
    with (killed_run / "metrics.jsonl").open("a") as file:
        file.write('{"steps": 99')  # a row that a kill truncated
    subprocess.run(resume_command, check=True, capture_output=True)

    assert_same_final_state(killed_run, uninterrupted_run)
    logged_steps = [row["steps"] for row in read_metrics(killed_run)]
    assert logged_steps == sorted(set(logged_steps))
    assert list_saved_policies(killed_run) == list_saved_policies(uninterrupted_run)


def test_resuming_a_finished_run_leaves_its_checkpoint_unchanged(short_run):
    checkpoint_path = copy_run(short_run) / "resume.safetensors"
    previous_bytes = checkpoint_path.read_bytes()

    train(TrainConfig(resume=True, out=checkpoint_path.parent))

    assert checkpoint_path.read_bytes() == previous_bytes


def test_larger_budget_extends_a_finished_run():
    # Without annealing, the iterations do not depend on the total budget.
    config = create_small_config(schedule="constant", shaping_anneal_fraction=0)
    uninterrupted_run = train(config.replace_settings(steps=8192))
    extended_run = train(config.replace_settings(steps=4096))

    train(TrainConfig(resume=True, out=extended_run, steps=8192))

    assert_same_final_state(extended_run, uninterrupted_run)


def test_resuming_stores_the_changed_settings(short_run):
    run_directory = copy_run(short_run)

    train(TrainConfig(resume=True, out=run_directory, steps=8192, learning_rate=0.001))

    expected = read_config(short_run) | {"steps": 8192, "learning_rate": 0.001}
    assert read_config(run_directory) == expected


def test_budget_that_is_already_used_is_not_stored(short_run):
    run_directory = copy_run(short_run)

    train(TrainConfig(resume=True, out=run_directory, steps=10))

    assert read_config(run_directory) == read_config(short_run)


def test_larger_budget_continues_to_add_past_policies(curriculum_run):
    run_directory = copy_run(curriculum_run)

    train(TrainConfig(resume=True, out=run_directory, steps=2 * CURRICULUM_CONFIG.steps))

    # The second half of the new budget has room for 4 of the 8, less one for rounding.
    assert count_past_policies(run_directory) >= count_past_policies(curriculum_run) + 3


@pytest.mark.parametrize(
    "settings",
    [{"width": 64}, {"seed": 3}, {"tau": 0.5}, {"options": {"stage": 5}}, {"game": "tag"}],
    ids=str,
)
def test_resuming_refuses_a_changed_setting(settings, short_run):
    with pytest.raises(UserError, match="only the budget"):
        train(TrainConfig(resume=True, out=short_run, **settings))


def test_run_that_is_training_cannot_be_resumed(short_run):
    with lock_run_directory(short_run), pytest.raises(UserError, match="still training"):
        train(TrainConfig(resume=True, out=short_run))


@pytest.mark.parametrize(
    "corrupt_bytes",
    [lambda data: data[:-100], lambda data: data[:-1] + b"\x7f"],
    ids=["truncated", "changed_byte"],
)
def test_damaged_checkpoint_is_refused_without_being_overwritten(corrupt_bytes, short_run):
    checkpoint_path = copy_run(short_run) / "resume.safetensors"
    damaged_bytes = corrupt_bytes(checkpoint_path.read_bytes())
    checkpoint_path.write_bytes(damaged_bytes)

    with pytest.raises(UserError, match="damaged"):
        train(TrainConfig(resume=True, out=checkpoint_path.parent, steps=10_000))

    assert checkpoint_path.read_bytes() == damaged_bytes


def test_run_without_its_checkpoint_is_not_restarted(short_run):
    run_directory = copy_run(short_run)
    (run_directory / "resume.safetensors").unlink()

    with pytest.raises(UserError, match="--init"):
        train(TrainConfig(resume=True, out=run_directory))

    assert read_metrics(run_directory) == read_metrics(short_run)


def test_existing_run_is_not_overwritten(short_run):
    policy_path = short_run / "policy.safetensors"
    previous_bytes = policy_path.read_bytes()

    with pytest.raises(UserError, match="not empty"):
        train(create_small_config(steps=1, out=short_run))

    assert policy_path.read_bytes() == previous_bytes


def test_divergence_stops_the_run():
    config = create_small_config(steps=10**6, optimizer="adam", learning_rate=1e9, depth=8)

    with pytest.raises(UserError, match="not finite"):
        train(config)


def test_divergence_leaves_the_last_good_checkpoint(monkeypatch, curriculum_run):
    call_before_iteration(
        monkeypatch, 20, lambda learner: learner.ppo.parameters[0].data.fill_(torch.nan)
    )
    with pytest.raises(UserError, match="keeps the last good checkpoint"):
        train(CURRICULUM_CONFIG.replace_settings(out="diverged"))
    assert all(np.isfinite(array).all() for array in load_policy("diverged").arrays.values())

    train(TrainConfig(resume=True, out="diverged"))

    assert_same_final_state("diverged", curriculum_run)


def test_init_copies_the_network_of_a_policy():
    initial_run = train(create_small_config(steps=4096, width=24, rnn_hidden_size=8))
    config = create_small_config(
        steps=1, init=str(initial_run), seed=1, learning_rate=1e-9, muon_learning_rate=1e-9
    )

    arrays = load_policy(train(config)).arrays

    for name, initial_array in load_policy(initial_run).arrays.items():
        np.testing.assert_allclose(arrays[name], initial_array, atol=1e-6)


def test_run_resumes_after_its_init_policy_is_deleted():
    initial_run = train(create_small_config(steps=1, width=24, rnn_hidden_size=8))
    run_directory = train(create_small_config(steps=1, init=str(initial_run)))
    shutil.rmtree(initial_run)

    train(TrainConfig(resume=True, out=run_directory, steps=4096))

    assert read_metrics(run_directory)[-1]["steps"] == 4096


def test_run_that_cannot_fit_in_memory_is_refused():
    config = create_small_config(steps=1, width=4096, depth=16, rollout=2**24, minibatch=2**24)

    with pytest.raises(UserError, match="GB; lower --minibatch"):
        train(config)


def test_interrupt_during_a_wait_saves_the_finished_iterations(monkeypatch, tmp_path):
    run_iteration = OnPolicyLearner.run_iteration
    sample_counts = []

    def run_or_wait(learner, progress):
        if len(sample_counts) == 2:
            signal.raise_signal(signal.SIGINT)
            raise_deferred_interrupt()
        result = run_iteration(learner, progress)
        sample_counts.append(result.sample_count)
        return result

    monkeypatch.setattr(OnPolicyLearner, "run_iteration", run_or_wait)

    run_directory = train(create_small_config(steps=10**6, width=32, out=tmp_path / "run"))

    checkpoint = read_checkpoint(run_directory / "resume.safetensors")
    assert checkpoint.state["runner"]["steps"] == sum(sample_counts) > 0
