"""Runs a scenario of `ray_scenarios.py` once per test session, and returns what it observed."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

SCENARIO_SCRIPT = Path(__file__).with_name("ray_scenarios.py")
SCENARIO_TIMEOUT_SECONDS = 280
# New user, network and PID namespaces: the only interface is loopback, and no process survives.
UNSHARE_COMMAND = [
    "unshare",
    "--map-root-user",
    "--net",
    "--pid",
    "--fork",
    "--mount-proc",
    "--kill-child",
]
MAX_OUTPUT_CHARACTERS = 6000


class Observations:
    """A scenario's results by name. Reading one that it did not reach fails with its output."""

    def __init__(self, directory):
        self.directory = directory
        report_path = directory / "observations.json"
        self._values = json.loads(report_path.read_text("utf-8")) if report_path.exists() else {}

    def __getitem__(self, name):
        if name not in self._values:
            output = (self.directory / "output.log").read_text("utf-8", errors="replace")
            pytest.fail(f"the scenario did not record {name}:\n{output[-MAX_OUTPUT_CHARACTERS:]}")
        return self._values[name]


def run_scenario(tmp_path_factory, scenario_name, *arguments):
    """Return the scenario's `Observations`. All pytest-xdist workers share one run of it."""
    if not shutil.which("unshare") or subprocess.call([*UNSHARE_COMMAND, "true"]):
        pytest.skip("requires Linux namespaces")
    import fcntl  # Windows does not have it

    session_directory = tmp_path_factory.getbasetemp()
    if "PYTEST_XDIST_WORKER" in os.environ:
        session_directory = session_directory.parent
    directory = session_directory / scenario_name
    with directory.with_suffix(".lock").open("w") as lock_file:
        fcntl.flock(lock_file, fcntl.LOCK_EX)
        if not directory.exists():
            directory.mkdir()
            _run_in_namespaces(directory, scenario_name, arguments)
    return Observations(directory)


def _run_in_namespaces(directory, scenario_name, arguments):
    """An error or a timeout fails only the tests whose observations were not yet recorded."""
    with (directory / "output.log").open("w", encoding="utf-8") as output_file:
        try:
            subprocess.run(
                [*UNSHARE_COMMAND, sys.executable, SCENARIO_SCRIPT, scenario_name, *arguments],
                cwd=directory,
                env=os.environ | {"PYTHONPATH": str(SCENARIO_SCRIPT.parents[1])},
                stdout=output_file,
                stderr=subprocess.STDOUT,
                timeout=SCENARIO_TIMEOUT_SECONDS,
                check=False,
            )
        except subprocess.TimeoutExpired:
            print(f"timed out after {SCENARIO_TIMEOUT_SECONDS} s", file=output_file)
