"""Loads and launches compiled scalar code: PTX through the CUDA driver API, or host code."""

import ctypes
import sys
from functools import cache
from typing import Any

import llvmlite.binding as llvm
import numpy as np
import torch

from ..records import LANES
from .compiler import ENTRY_POINT

GROUP_SIZE = 64  # threads in a CUDA thread block
MAX_REGISTERS = 128  # per thread; spilling the rest costs less than the lost occupancy would

_JIT_MAX_REGISTERS = 0  # CU_JIT_MAX_REGISTERS
_LAUNCH_BUFFER_POINTER = 1  # CU_LAUNCH_PARAM_BUFFER_POINTER
_LAUNCH_BUFFER_SIZE = 2  # CU_LAUNCH_PARAM_BUFFER_SIZE
_LAUNCH_END = 0  # CU_LAUNCH_PARAM_END


class DriverError(RuntimeError):
    """A call to the CUDA driver has failed."""


@cache
def _load_driver() -> Any:
    return ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")


def _call_driver(function_name: str, *arguments: Any) -> None:
    driver = _load_driver()
    status = getattr(driver, function_name)(*arguments)
    if status:
        description = ctypes.c_char_p(b"unknown error")
        driver.cuGetErrorString(status, ctypes.byref(description))
        raise DriverError(f"{function_name} failed with {status}: {description.value!r}")


class CudaFunction:
    """A kernel that is loaded on one GPU."""

    def __init__(self, ptx: bytes, device: torch.device) -> None:
        self._device = device
        self._handle = ctypes.c_void_p()
        module = ctypes.c_void_p()
        options = (ctypes.c_int * 1)(_JIT_MAX_REGISTERS)
        values = (ctypes.c_void_p * 1)(MAX_REGISTERS)
        with torch.cuda.device(device):
            torch.cuda.current_stream().query()  # makes torch's context current on this thread
            _call_driver("cuModuleLoadDataEx", ctypes.byref(module), ptx, 1, options, values)
        _call_driver(
            "cuModuleGetFunction", ctypes.byref(self._handle), module, ENTRY_POINT.encode()
        )

    def launch(self, slots: np.ndarray) -> None:
        """Enqueue a thread for each env on torch's current stream. `slots[0]` counts the blocks."""
        group_count = -(-int(slots[0]) * LANES // GROUP_SIZE)
        size = ctypes.c_size_t(slots.nbytes)
        parameters = (ctypes.c_void_p * 5)(
            _LAUNCH_BUFFER_POINTER,
            slots.ctypes.data,
            _LAUNCH_BUFFER_SIZE,
            ctypes.addressof(size),
            _LAUNCH_END,
        )
        with torch.cuda.device(self._device):
            stream = ctypes.c_void_p(torch.cuda.current_stream().cuda_stream)
            grid = (group_count, 1, 1, GROUP_SIZE, 1, 1)
            _call_driver("cuLaunchKernel", self._handle, *grid, 0, stream, None, parameters)


class HostFunction:
    """The same scalar code on the CPU, where one thread runs every env in turn."""

    def __init__(self, object_code: bytes) -> None:
        machine = llvm.Target.from_default_triple().create_target_machine()
        self._engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)
        self._engine.add_object_file(llvm.ObjectFileRef.from_data(object_code))
        self._engine.finalize_object()
        # The lane index is a global variable, so the call must keep the GIL.
        prototype = ctypes.PYFUNCTYPE(None, ctypes.c_void_p)
        self._function = prototype(self._engine.get_function_address(ENTRY_POINT))

    def launch(self, slots: np.ndarray) -> None:
        self._function(slots.ctypes.data)
