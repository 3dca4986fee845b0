"""Selects torch's device, precision and thread count."""

import os
import shutil
import sysconfig
from collections.abc import Callable
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import torch
from torch import Tensor

from ...core.common.cuda import resolve_cuda_device
from ...core.common.runtime import disable_heap_trimming
from ..config.sections import RunConfig

Function = TypeVar("Function", bound=Callable[..., Any])


@dataclass(frozen=True)
class DeviceSpec:
    """Where the networks run, and the `dtype` of their matrix multiplications."""

    device: torch.device
    dtype: torch.dtype
    is_compiled: bool = False  # whether `compile_function` uses `torch.compile`

    @property
    def is_gpu(self) -> bool:
        return self.device.type == "cuda"

    def compile_function(self, function: Function) -> Function:
        if not self.is_compiled:
            return function
        return cast(Function, torch.compile(function, dynamic=False))


def can_compile_for_gpu() -> bool:
    """Return whether `torch.compile` has Triton, and what Triton needs to build its launchers."""
    has_c_compiler = any(shutil.which(name) for name in (os.getenv("CC", "gcc"), "clang"))
    has_python_headers = Path(sysconfig.get_path("include"), "Python.h").exists()
    return find_spec("triton") is not None and has_c_compiler and has_python_headers


def mark_dynamic_axis(tensor: Tensor, axis: int) -> Tensor:
    """Make a compiled function that takes `tensor` accept any size of `axis`."""
    torch._dynamo.maybe_mark_dynamic(tensor, axis)
    return tensor


def configure_device(config: RunConfig, thread_count: int) -> DeviceSpec:
    """Give torch `thread_count` CPU threads, and resolve `config.device` and `config.precision`.

    `train` replaces the device "auto" beforehand, so here it means the CPU.
    """
    device = resolve_cuda_device("cuda") if config.device == "cuda" else torch.device("cpu")
    # This starts numba's thread pool, which would otherwise reset torch's thread count later.
    numba.get_num_threads()
    torch.set_num_threads(thread_count)
    disable_heap_trimming()
    if device.type == "cpu":
        dtype = get_cpu_dtype(config.precision)
    else:
        has_bfloat16 = torch.cuda.is_bf16_supported(including_emulation=False)
        dtype = _resolve_dtype(config.precision, has_bfloat16)
    return DeviceSpec(device, dtype)


def get_cpu_dtype(precision: str) -> torch.dtype:
    """Return the dtype that `precision` ("auto", "float32" or "bfloat16") selects on this CPU."""
    has_bfloat16 = bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    return _resolve_dtype(precision, has_bfloat16)


def _resolve_dtype(precision: str, has_bfloat16: bool) -> torch.dtype:
    if precision == "auto":
        return torch.bfloat16 if has_bfloat16 else torch.float32
    return getattr(torch, precision)
