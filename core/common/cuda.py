"""Checks that a CUDA device can be used, and explains why if it cannot."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from .errors import UserError, normalize_name

MIN_COMPUTE_CAPABILITY = (7, 0)  # of the PTX that the kernels compile to


def find_cuda_problem() -> str | None:
    """Return why torch cannot use a GPU, with the fix, or None if it can."""
    if torch.version.cuda is None:
        return f"torch {torch.__version__} is built without CUDA; install a CUDA build of torch"
    with warnings.catch_warnings(record=True) as caught_warnings:
        warnings.simplefilter("always")
        is_available = torch.cuda.is_available()
    if any("too old" in str(warning.message) for warning in caught_warnings):
        return f"the NVIDIA driver is too old for CUDA {torch.version.cuda}; update the driver"
    if not is_available:
        return "torch finds no CUDA GPU; check that nvidia-smi lists one"
    if torch.cuda.get_device_capability() < MIN_COMPUTE_CAPABILITY:
        gpu_name = torch.cuda.get_device_name()
        return f"{gpu_name} is unsupported; use compute capability 7.0 or later"
    return None


def resolve_cuda_device(name: str | torch.device) -> torch.device:
    """Return the device `cuda` or `cuda:N` with its index, or raise a `UserError`."""
    match = re.fullmatch(r"cuda(?::(\d{1,3}))?", normalize_name(str(name)))
    if match is None:
        raise UserError(f"device must be cpu, cuda or cuda:N, not {name!r}")
    problem = find_cuda_problem()
    if problem is not None:
        raise UserError(f"{problem}, or use the device cpu")
    index = int(match[1]) if match[1] else torch.cuda.current_device()
    if index >= torch.cuda.device_count():
        raise UserError(
            f"there is no device cuda:{index}; use an index less than {torch.cuda.device_count()}"
        )
    return torch.device("cuda", index)


def get_free_device_bytes(device: torch.device) -> int:
    """Return the memory that torch can still allocate on `device`, including its unused cache."""
    cached_bytes = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    return torch.cuda.mem_get_info(device)[0] + cached_bytes


@contextmanager
def report_device_memory(fix: str) -> Iterator[None]:
    """Turn running out of GPU memory into a `UserError` that suggests `fix`."""
    try:
        yield
    except torch.OutOfMemoryError:
        raise UserError(f"the GPU is out of memory; {fix}, or use the device cpu") from None
