"""The child process of `compiler.py`: `python -m furball.kernels.cuda MODULE:KERNEL TARGET`."""

import pickle
import sys
from pkgutil import resolve_name
from typing import Any

from .. import records


def write_kernel_code(reference: str, target: Any) -> None:
    """Read the argument types from standard input, and write the code to standard output."""
    records.VECTOR_WIDTH = 1
    from .codegen import generate_code

    argument_types = pickle.load(sys.stdin.buffer)  # a pipe from the parent, never a file
    sys.stdout.buffer.write(generate_code(resolve_name(reference), argument_types, target))


if __name__ == "__main__":
    write_kernel_code(*sys.argv[1:])
