"""The decorators that compile kernels, with their numba flags and their disk cache."""

import logging
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

import numba
from numba.core import config, event

from .cache import SharedCacheFile, get_cache_directory

Function = TypeVar("Function", bound=Callable[..., Any])

# Kernels allocate nothing, so they need no reference counting, and they never raise.
_SERIAL_FLAGS: dict[str, Any] = {"error_model": "numpy", "_nrt": False}
_INTERNAL_FLAGS = _SERIAL_FLAGS | {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
_numba_config: Any = config
_njit: Any = numba.njit


def jit_inline(function: Function) -> Function:
    """Compile a helper that is always inlined into its caller. Python cannot call it."""
    return _njit(forceinline=True, **_INTERNAL_FLAGS)(function)


def jit_function(function: Function) -> Function:
    """Compile a function that other kernels call. Python cannot call it."""
    return _njit(**_INTERNAL_FLAGS)(function)


def jit_entry_point(function: Function) -> Function:
    """Compile a serial kernel that Python calls, and cache it on disk."""
    return _jit_with_cache(function, **_SERIAL_FLAGS)


def jit_parallel(function: Function) -> Function:
    """Compile a kernel that Python calls and that uses `prange`, and cache it on disk."""
    return _jit_with_cache(function, parallel=True, error_model="numpy")


def _jit_with_cache(function: Function, **flags: Any) -> Function:
    directory = get_cache_directory(function.__module__)
    build_name = "checked" if _numba_config.BOUNDSCHECK else "unchecked"  # not in numba's cache key
    previous_directory = _numba_config.CACHE_DIR
    _numba_config.CACHE_DIR = str(directory)
    try:
        dispatcher = _njit(cache=True, nogil=True, no_cfunc_wrapper=True, **flags)(function)
    finally:
        _numba_config.CACHE_DIR = previous_directory
    file_stem = f"{dispatcher._cache._impl.filename_base}.{build_name}"
    dispatcher._cache._cache_file = SharedCacheFile(directory, file_stem)
    return dispatcher


@cache
def log_compilation() -> None:
    """Explain the delay, once in each process."""
    logging.getLogger(__name__).warning("Compiling kernels; later runs will reuse them.")


class _CompileListener(event.Listener):
    """Notices when one of Furball's kernels misses numba's cache."""

    def on_start(self, event: Any) -> None:
        module_name = event.data["dispatcher"].py_func.__module__
        if module_name.startswith(__package__):
            log_compilation()

    def on_end(self, event: Any) -> None:
        pass


event.register("numba:compile", _CompileListener())
