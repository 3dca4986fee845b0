"""Runs Python code in a new interpreter."""

import os
import subprocess
import sys

# A build of the kernels that checks every index, and optimizes less in order to compile sooner.
# It targets a CPU without fused multiply-add, so its results do not depend on what LLVM fuses.
CHECKED_BUILD = {"NUMBA_BOUNDSCHECK": "1", "NUMBA_OPT": "1", "NUMBA_CPU_NAME": "generic"}


def run_python(code, **environment_variables):
    """Run `code` with this process's import path, and return the finished process."""
    environment = os.environ | environment_variables | {"PYTHONPATH": os.pathsep.join(sys.path)}
    process = subprocess.run(
        [sys.executable, "-c", code], env=environment, capture_output=True, encoding="utf-8"
    )
    assert process.returncode == 0, process.stderr
    return process
