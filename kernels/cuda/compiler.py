"""Compiles block kernels to scalar code, and caches it. It needs no GPU, CUDA toolkit or torch.

The lanes DSL has one vector width in a process, so a child process does the compiling.
"""

import hashlib
import os
import pickle
import platform
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

from ..backend import BlockKernel
from ..cache import get_cache_directory
from ..jit import log_compilation

# "host" is the same one-lane code for the CPU. It verifies the backend where there is no GPU.
Target = Literal["ptx", "host"]

ENTRY_POINT = "run_kernel"

# Numba first optimizes for the host, which must not vectorize, or use a particular CPU's features.
_CHILD_ENVIRONMENT = {
    "NUMBA_LOOP_VECTORIZE": "0",
    "NUMBA_SLP_VECTORIZE": "0",
    "NUMBA_CPU_NAME": "generic",
    "NUMBA_BOUNDSCHECK": "0",
    "NUMBA_OPT": "3",
}


def get_kernel_name(kernel: BlockKernel) -> str:
    """Return a name such as `air.step.step_envs`."""
    module_name = kernel.function.__module__.partition(".kernels.")[2]
    return f"{module_name}.{kernel.function.__name__}"


def get_cache_path(kernel: BlockKernel, argument_types: Any, target: Target) -> Path:
    digest = hashlib.sha256(str(argument_types).encode())
    digest.update(Path(__file__).with_name("codegen.py").read_bytes())
    if target == "host":
        digest.update(f"{platform.system()} {platform.machine()}".encode())
    file_name = f"{get_kernel_name(kernel)}-{digest.hexdigest()[:16]}.{target}"
    return get_cache_directory(kernel.function.__module__) / file_name


def compile_kernel(kernel: BlockKernel, argument_types: Any, target: Target) -> bytes:
    """Return the code of `kernel` for `argument_types`, a numba tuple type."""
    cache_path = get_cache_path(kernel, argument_types, target)
    if cache_path.exists():
        return cache_path.read_bytes()
    log_compilation()
    reference = f"{kernel.function.__module__}:{kernel.function.__name__}"
    child = subprocess.run(
        [sys.executable, "-m", str(__package__), reference, target],
        input=pickle.dumps(argument_types),
        capture_output=True,
        env=os.environ | _CHILD_ENVIRONMENT | {"PYTHONPATH": os.pathsep.join(sys.path)},
    )
    if child.returncode:
        raise RuntimeError(f"cannot compile {reference}:\n{child.stderr.decode(errors='replace')}")
    with suppress(OSError):  # on a full disk, the next process compiles again
        cache_path.parent.mkdir(parents=True, exist_ok=True)
        temporary_path = cache_path.with_suffix(f".{os.getpid()}")
        temporary_path.write_bytes(child.stdout)
        temporary_path.replace(cache_path)
    return child.stdout
