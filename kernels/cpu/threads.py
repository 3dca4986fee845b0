"""Runs a kernel on several threads."""

import ctypes
import threading
from collections.abc import Callable
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numba
from numba.core import cgutils, config, types

from ..jit import jit_entry_point, jit_inline, jit_parallel
from ..lanes.llvm import define_intrinsic

MIN_PARALLEL_ROWS = 512  # with fewer rows, waking the threads costs more than it saves

# Without OpenMP, numba's thread pool aborts if two threads use it at once.
_thread_pool_lock = threading.Lock()


def get_max_threads() -> int:
    """Return NUMBA_NUM_THREADS if it is set, else the cores in this process's affinity mask."""
    return vars(config)["NUMBA_NUM_THREADS"]


def clamp_thread_count(thread_count: int | None) -> int:
    """Limit `thread_count` to `get_max_threads()`, which is also the value for None."""
    return min(thread_count or get_max_threads(), get_max_threads())


def choose_thread_count(row_count: int, thread_count: int | None) -> int:
    """Return one thread or all, because OpenMP ends the threads that a smaller team omits."""
    return clamp_thread_count(thread_count) if row_count >= MIN_PARALLEL_ROWS else 1


@jit_inline
def partition_range(count: int, thread_index: int, thread_count: int) -> range:
    """Return the part of `range(count)` that thread `thread_index` processes."""
    return range(count * thread_index // thread_count, count * (thread_index + 1) // thread_count)


class ParallelKernel:
    """Decorates `function(thread_index, thread_count, *arguments) -> int`.

    Calling it with `(thread_count, *arguments)` returns the sum over the threads.
    """

    def __init__(self, function: Callable[..., int]) -> None:
        self.function = function
        self.dispatcher = jit_entry_point(function)
        self._addresses: dict[tuple[Any, ...], int] = {}

    def __call__(self, thread_count: int, *arguments: Any) -> int:
        if thread_count == 1:
            return self.dispatcher(0, 1, *arguments)
        key = _get_signature_key(arguments)
        if key not in self._addresses:
            _load_torch_openmp()
            self._addresses[key] = _get_function_address(self.dispatcher, arguments)
        with _thread_pool_lock:
            numba.set_num_threads(clamp_thread_count(thread_count))  # less after unpickling
            return _call_on_threads(self._addresses[key], thread_count, arguments)


def _get_signature_key(arguments: tuple[Any, ...]) -> tuple[Any, ...]:
    """Return a key for the types of `arguments`, at a fraction of the cost of `numba.typeof`."""
    return tuple(
        [
            _get_signature_key(argument)
            if type(argument) is tuple
            else getattr(argument, "dtype", type(argument))
            for argument in arguments
        ]
    )


@cache
def _load_torch_openmp() -> None:
    """Load the OpenMP runtime that torch ships on Linux, as importing torch would.

    If numba's pool started first, it would use the system's runtime, and the two pools would
    spin against each other for the rest of the process.
    """
    spec = find_spec("torch")
    if spec is not None and spec.origin is not None:
        for library_path in Path(spec.origin).parent.glob("lib/libgomp*"):
            ctypes.CDLL(str(library_path), ctypes.RTLD_GLOBAL)


def _get_function_address(dispatcher: Any, arguments: tuple[Any, ...]) -> int:
    argument_types = tuple(map(numba.typeof, (0, 1, *arguments)))
    dispatcher.compile(argument_types)  # a tuple has the same cache key as a call from Python
    overload = dispatcher.overloads[argument_types]
    return overload.library.get_pointer_to_function(overload.fndesc.llvm_func_name)


@define_intrinsic
def _copy_to_stack(typingctx: Any, value: Any) -> Any:
    def emit_code(context: Any, builder: Any, _: Any, args: Any) -> Any:
        stored_value = context.get_value_as_data(builder, value, args[0])
        return cgutils.alloca_once_value(builder, stored_value)

    return types.CPointer(value)(value), emit_code


@define_intrinsic
def _call_address(
    typingctx: Any, address: Any, thread_index: Any, thread_count: Any, pointer: Any
) -> Any:
    argument_types = (types.intp, types.intp, *pointer.dtype)

    def emit_code(context: Any, builder: Any, _: Any, args: Any) -> Any:
        convention = context.call_conv
        function_type = convention.get_function_type(types.intp, argument_types)
        callee = builder.inttoptr(args[0], function_type.as_pointer())
        arguments = context.unpack_value(builder, pointer.dtype, args[3])
        values = [*args[1:3], *cgutils.unpack_tuple(builder, arguments)]
        return convention.call_function(builder, callee, types.intp, argument_types, values)[1]

    return types.intp(types.intp, types.intp, types.intp, pointer), emit_code


@jit_parallel
def _call_on_threads(address: int, thread_count: int, arguments: tuple[Any, ...]) -> int:
    """Call the kernel by address. Called by name in `prange`, it would compile four more times."""
    pointer = _copy_to_stack(arguments)
    total = 0
    for thread_index in numba.prange(thread_count):
        total += _call_address(address, thread_index, thread_count, pointer)
    return total
