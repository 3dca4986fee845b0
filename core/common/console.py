"""Output to standard error whose failure does not stop the work that it describes."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TextIO


def discard_output(stream: TextIO) -> None:
    """Redirect `stream` to the null device, so that later writes and Python's last flush work."""
    null_descriptor = os.open(os.devnull, os.O_WRONLY)
    with suppress(OSError, ValueError):  # the stream has no descriptor, or is closed
        os.dup2(null_descriptor, stream.fileno())
    os.close(null_descriptor)


@contextmanager
def ignore_stderr_errors() -> Iterator[None]:
    """Suppress the errors of a closed pipe, a terminal that hung up, or a narrow encoding."""
    try:
        yield
    except OSError:
        discard_output(sys.stderr)
    except ValueError:  # a `UnicodeError`, or a closed file
        pass


def print_progress(message: str) -> None:
    """Print to standard error, if that works, so that standard output holds only the result."""
    if sys.stderr is not None:
        with ignore_stderr_errors():
            print(message, file=sys.stderr, flush=True)
