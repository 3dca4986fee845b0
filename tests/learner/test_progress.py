"""Saving does not depend on the display."""

import io
import os
import signal
import sys
from pathlib import Path

import pytest

from furball.core.storage.checkpoint import read_checkpoint
from furball.learner import TrainConfig, train
from furball.learner.algorithms.ppo.learner import OnPolicyLearner
from furball.learner.progress import ProgressDisplay

CONFIG = TrainConfig("spread", steps=2048, rollout=512, width=8, threads=1, out=Path("r\u00fcn"))


class BrokenTerminal(io.StringIO):
    def isatty(self):
        return True

    def write(self, text):
        raise OSError("Input/output error")


def open_closed_pipe():
    read_descriptor, write_descriptor = os.pipe()
    os.close(read_descriptor)
    return os.fdopen(write_descriptor, "w", encoding="utf-8")


def read_saved_step_count():
    return read_checkpoint(CONFIG.out / "resume.safetensors").state["runner"]["steps"]


@pytest.mark.parametrize(
    "open_stream",
    [open_closed_pipe, BrokenTerminal, lambda: io.TextIOWrapper(io.BytesIO(), "ascii")],
    ids=["closed_pipe", "hang_up", "ascii"],
)
def test_run_finishes_without_a_working_display(open_stream, monkeypatch):
    with open_stream() as stream:
        monkeypatch.setattr(sys, "stderr", stream)

        train(CONFIG)

    assert read_saved_step_count() >= CONFIG.steps


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no SIGHUP")
@pytest.mark.parametrize(("handler", "is_finished"), [("SIG_DFL", False), ("SIG_IGN", True)])
def test_hang_up_saves_and_stops_except_under_nohup(handler, is_finished, monkeypatch):
    run_iteration = OnPolicyLearner.run_iteration

    def hang_up_twice(learner, progress):
        signal.raise_signal(signal.SIGHUP)
        signal.raise_signal(signal.SIGHUP)
        return run_iteration(learner, progress)

    monkeypatch.setattr(OnPolicyLearner, "run_iteration", hang_up_twice)
    previous_handler = signal.signal(signal.SIGHUP, getattr(signal, handler))
    try:
        train(CONFIG)
    finally:
        signal.signal(signal.SIGHUP, previous_handler)

    assert read_saved_step_count() > 0
    assert (read_saved_step_count() >= CONFIG.steps) == is_finished


def test_last_row_is_saved_before_it_is_shown(monkeypatch):
    saved_step_counts = {}

    def record_saved_step_count(display, row, progress, is_last_row):
        saved_step_counts[is_last_row] = read_saved_step_count()

    monkeypatch.setattr(ProgressDisplay, "show_row", record_saved_step_count)

    train(CONFIG)

    assert saved_step_counts[True] >= CONFIG.steps
