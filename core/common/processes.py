"""Starts and stops Furball subprocesses on POSIX and Windows."""

import os
import shlex
import signal
import subprocess
import sys
from typing import Any

if sys.platform == "win32":
    _STOP_SIGNAL = signal.CTRL_BREAK_EVENT
    _STOPPED_EXIT_CODE = 0xC000013A  # STATUS_CONTROL_C_EXIT
    _CREATION_FLAGS = subprocess.CREATE_NEW_PROCESS_GROUP
else:
    _STOP_SIGNAL = signal.SIGTERM
    _STOPPED_EXIT_CODE = -signal.SIGTERM
    _CREATION_FLAGS = 0


def quote_command(*arguments: str) -> str:
    """Join `arguments` into a command line, quoted for this platform's shell."""
    if sys.platform == "win32":
        return subprocess.list2cmdline(arguments)
    return shlex.join(arguments)


def get_available_signals(*names: str) -> list[signal.Signals]:
    """Return the signals among `names` that this platform defines."""
    return [member for member in signal.Signals if member.name in names]


def start_process(
    module: str, *arguments: str, thread_count: int, **pipes: Any
) -> subprocess.Popen[str]:
    """Run `python -m module`, passing `pipes` (stdin, stdout, stderr) to `Popen`.

    The process has its own session, so the terminal's Ctrl-C does not reach it. Otherwise
    `stop_process` would be its second signal, on which it exits without saving.
    """
    return subprocess.Popen(
        [sys.executable, "-P", "-m", module, *arguments],
        env=os.environ | {"PYTHONUTF8": "1", "OMP_NUM_THREADS": str(thread_count)},
        encoding="utf-8",
        start_new_session=True,
        creationflags=_CREATION_FLAGS,
        **pipes,
    )


def stop_process(process: subprocess.Popen[str]) -> None:
    """Signal `process` to save and exit, without waiting for it."""
    if process.poll() is None:
        process.send_signal(_STOP_SIGNAL)


def has_failed(process: subprocess.Popen[str]) -> bool:
    """Return whether `process` exited with an error, other than from `stop_process`."""
    return process.poll() not in (None, 0, _STOPPED_EXIT_CODE)
