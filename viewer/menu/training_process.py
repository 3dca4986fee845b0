"""Runs `furball train` as a subprocess, so that the viewer never imports torch."""

import os
import subprocess
import tempfile
from collections.abc import Sequence

from ...core.common.processes import has_failed, start_process, stop_process


class TrainingProcess:
    def __init__(self, arguments: Sequence[str]) -> None:
        thread_count = max((os.cpu_count() or 1) - 1, 1)  # leaves one core for the window
        self.is_stopping = False
        self._stderr_file = tempfile.TemporaryFile()  # noqa: SIM115 (`close` closes it)
        self._process = start_process(
            "furball",
            "train",
            *arguments,
            f"--threads={thread_count}",
            thread_count=thread_count,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=self._stderr_file,
        )

    @property
    def is_running(self) -> bool:
        return self._process.poll() is None

    def read_error_message(self) -> str:
        """Return the last line of standard error if the process has failed, and otherwise ""."""
        if not has_failed(self._process):
            return ""
        self._stderr_file.seek(0)
        lines = self._stderr_file.read().decode(errors="replace").splitlines()
        return lines[-1].removeprefix("furball: ") if lines else "the training process was killed"

    def request_stop(self) -> None:
        """Signal the process, once, to save a checkpoint and exit."""
        if not self.is_stopping:
            self.is_stopping = True
            stop_process(self._process)

    def close(self) -> None:
        """Stop the process, and wait until it has exited."""
        self.request_stop()
        self._process.wait()
        self._stderr_file.close()
