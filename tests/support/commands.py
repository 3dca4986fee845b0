"""Runs `furball` command lines in the test process."""

import io
import json
import shlex
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path

from furball.cli.main import main

FORMAT1_DIRECTORY = Path(__file__).parents[1] / "data" / "format1"
SMALL_ROLLOUT_FLAGS = "--rollout 2048 --horizon 16"
SHORT_TRAINING_FLAGS = f"--steps 4096 {SMALL_ROLLOUT_FLAGS}"


@dataclass(frozen=True)
class CommandResult:
    exit_status: int
    stdout: str
    stderr: str


def execute_command(command_line):
    """Run `furball` with the arguments in `command_line`, which are split as a shell would."""
    exit_status = 0
    with redirect_stdout(io.StringIO()) as stdout, redirect_stderr(io.StringIO()) as stderr:
        try:
            main(shlex.split(command_line))
        except SystemExit as system_exit:
            exit_status = system_exit.code
    return CommandResult(exit_status, stdout.getvalue(), stderr.getvalue())


def run_command(command_line):
    """Return the standard output of a command that must succeed."""
    result = execute_command(command_line)
    assert result.exit_status == 0, result.stderr
    return result.stdout


def run_json_command(command_line):
    return json.loads(run_command(f"{command_line} --json"))


def run_failing_command(command_line):
    """Return the error line of a command that must exit with status 2."""
    result = execute_command(command_line)
    assert result.exit_status == 2, result
    return result.stderr.splitlines()[-1]
