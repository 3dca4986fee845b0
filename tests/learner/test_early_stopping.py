"""`early_stop_fraction`, in complete runs whose return cannot improve."""

import shutil

import pytest

from furball.core.storage.metrics import read_metrics
from furball.learner import TrainConfig, train

STEP_BUDGET = 400_000
CONFIG = TrainConfig(
    "spread",
    steps=STEP_BUDGET,
    rollout=2400,
    width=4,
    learning_rate=1e-9,
    muon_learning_rate=1e-9,
    early_stop_fraction=0.1,
    threads=1,
)


@pytest.fixture(scope="module")
def stopped_run(tmp_path_factory):
    return train(CONFIG.replace_settings(out=tmp_path_factory.mktemp("runs") / "stopped"))


def resume_copy(run_directory, **settings):
    """Resume a copy of the run, and return its last row of metrics."""
    copy_directory = shutil.copytree(run_directory, "copy")
    config = CONFIG.replace_settings(out=copy_directory, resume=True, **settings)
    return read_metrics(train(config))[-1]


def test_run_stops_when_the_return_stalls(stopped_run):
    last_row = read_metrics(stopped_run)[-1]

    assert last_row["finished"]
    assert 0.1 * STEP_BUDGET < last_row["steps"] < 0.75 * STEP_BUDGET


def test_resuming_a_stopped_run_does_not_train(stopped_run):
    assert resume_copy(stopped_run) == read_metrics(stopped_run)[-1]


def test_larger_fraction_lets_a_stopped_run_finish(stopped_run):
    assert resume_copy(stopped_run, early_stop_fraction=1)["steps"] >= STEP_BUDGET
