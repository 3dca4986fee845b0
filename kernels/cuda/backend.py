"""Runs block kernels on a GPU, with one thread for each env.

A numpy argument is copied to the device when a kernel first takes it. After that the device's
copy is the current one, until `upload_array` or `download_arrays` synchronizes them.
"""

import struct
from functools import cache
from typing import Any, NamedTuple

import numba
import numpy as np
import torch
from numba.core import types
from torch import Tensor

from ..backend import BlockKernel, OutputStream
from ..records import LANES, Array, allocate_aligned, count_blocks
from .compiler import compile_kernel
from .driver import CudaFunction, HostFunction
from .memory import DeviceMirror

MAX_CACHED_ARGUMENTS = 256

_TENSOR_ELEMENT_TYPES = {
    torch.bool: types.boolean,
    torch.int32: types.int32,
    torch.float32: types.float32,
}

ArrayKey = tuple[int, int]  # a host array's address and size


class FlatArgument(NamedTuple):
    """A kernel argument, in the 64-bit slots that numba's calling convention expands it to."""

    numba_type: Any
    slots: tuple[int, ...]


def _get_array_key(array: np.ndarray) -> ArrayKey:
    if not array.flags.c_contiguous:
        raise ValueError(f"a device kernel takes contiguous arrays, not strides {array.strides}")
    return array.ctypes.data, array.nbytes


def _flatten_array(
    numba_type: Any, address: int, item_size: int, shape: tuple[int, ...], strides: tuple[int, ...]
) -> FlatArgument:
    """The slots are those of numba's array model: meminfo, parent, nitems, itemsize and so on."""
    item_count = int(np.prod(shape))
    return FlatArgument(numba_type, (0, 0, item_count, item_size, address, *shape, *strides))


def _flatten_tensor(tensor: Tensor) -> FlatArgument:
    item_size = tensor.element_size()
    numba_type = types.Array(_TENSOR_ELEMENT_TYPES[tensor.dtype], tensor.ndim, "A")
    strides = tuple(item_size * stride for stride in tensor.stride())
    return _flatten_array(numba_type, tensor.data_ptr(), item_size, tuple(tensor.shape), strides)


def _flatten_scalar(value: bool | int | float) -> FlatArgument:
    slot = struct.unpack("q", struct.pack("d", value))[0] if isinstance(value, float) else value
    return FlatArgument(numba.typeof(value), (int(slot),))


def _join_arguments(members: list[FlatArgument], tuple_class: type) -> FlatArgument:
    numba_type = types.BaseTuple.from_types([member.numba_type for member in members], tuple_class)
    return FlatArgument(numba_type, tuple(slot for member in members for slot in member.slots))


@cache
def _load_function(
    kernel: BlockKernel, argument_types: Any, device: torch.device
) -> CudaFunction | HostFunction:
    if device.type == "cpu":
        return HostFunction(compile_kernel(kernel, argument_types, "host"))
    return CudaFunction(compile_kernel(kernel, argument_types, "ptx"), device)


class CudaBackend:
    """With the device `cpu`, it runs the same scalar code on the host, for tests."""

    vector_width = 1

    def __init__(self, device: torch.device, env_count: int) -> None:
        self.device = device
        self.env_count = env_count
        self.scratch_count = count_blocks(env_count)
        self._mirrors: dict[ArrayKey, DeviceMirror] = {}
        self._buffers: dict[ArrayKey, np.ndarray] = {}  # the arrays that kernels may write
        self._output_keys: set[ArrayKey] = set()
        self._flat_arguments: dict[int, tuple[Any, FlatArgument]] = {}  # by the argument's id

    def __getstate__(self) -> dict[str, Any]:
        """A copy's arrays have other addresses, and are uploaded when kernels first take them."""
        is_output = [key in self._output_keys for key in self._buffers]
        buffers = list(zip(self._buffers.values(), is_output, strict=True))
        return {"device": self.device, "env_count": self.env_count, "buffers": buffers}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__init__(state["device"], state["env_count"])
        for array, is_output in state["buffers"]:
            self._register_buffer(array, is_output)

    def allocate_array(self, shape: tuple[int, ...], dtype: Any) -> np.ndarray:
        return self._register_buffer(allocate_aligned(shape, dtype), is_output=False)

    def allocate_output(self, shape: tuple[int, ...], dtype: Any) -> np.ndarray:
        return self._register_buffer(allocate_aligned(shape, dtype), is_output=True)

    def create_output_stream(self, output: Array) -> OutputStream:
        staging = np.zeros((0, LANES, *output.shape[1:]), output.dtype)
        return OutputStream(output, staging, cycle_counts=np.zeros((0, 1), np.int64))

    def get_tensor(self, array: np.ndarray) -> Tensor:
        """Return the device's copy of `array`, which must not hold records."""
        if array.size == 0:  # its address may equal another array's
            return torch.from_numpy(array).to(self.device)
        return self._get_mirror(array).tensor

    def upload_array(self, array: np.ndarray) -> None:
        mirror = self._mirrors.get(_get_array_key(array))
        if mirror is not None:
            mirror.upload()

    def upload_all_arrays(self) -> None:
        """Copy every allocated array to the device."""
        for array in self._buffers.values():
            self.upload_array(array)

    def download_arrays(self, env_index: int | None = None) -> None:
        """Copy the allocated arrays to the host: whole, or the row or block of `env_index`."""
        for key in self._buffers.keys() & self._mirrors.keys():
            mirror = self._mirrors[key]
            rows = slice(None)
            if env_index is not None and len(mirror.array) == self.env_count:
                rows = slice(env_index, env_index + 1)
            elif env_index is not None and len(mirror.array) == count_blocks(self.env_count):
                rows = slice(env_index // LANES, env_index // LANES + 1)
            mirror.download(rows)

    def launch_kernel(self, kernel: BlockKernel, block_count: int, *arguments: Any) -> None:
        """Enqueue `kernel` on torch's current stream. An array is in numpy, or a device tensor."""
        flat = self.flatten_arguments(arguments)
        function = _load_function(kernel, flat.numba_type, self.device)
        function.launch(np.array((block_count, *flat.slots), np.int64))

    def flatten_arguments(self, arguments: tuple[Any, ...]) -> FlatArgument:
        return _join_arguments([self._flatten_cached(argument) for argument in arguments], tuple)

    def _register_buffer(self, array: np.ndarray, is_output: bool) -> np.ndarray:
        key = _get_array_key(array)
        self._buffers[key] = array
        if is_output:
            self._output_keys.add(key)
        return array

    def _flatten_cached(self, argument: Any) -> FlatArgument:
        if isinstance(argument, Tensor):  # a cache entry would keep its memory allocated
            return _flatten_tensor(argument)
        if id(argument) not in self._flat_arguments:
            if len(self._flat_arguments) >= MAX_CACHED_ARGUMENTS:
                self._flat_arguments.clear()
            self._flat_arguments[id(argument)] = argument, self._flatten_argument(argument)
        return self._flat_arguments[id(argument)][1]

    def _flatten_argument(self, argument: Any) -> FlatArgument:
        if isinstance(argument, tuple):
            members = [self._flatten_argument(member) for member in argument]
            return _join_arguments(members, type(argument))
        if not isinstance(argument, np.ndarray):
            return _flatten_scalar(argument)
        numba_type: Any = numba.typeof(argument)
        if argument.size == 0:
            return _flatten_array(
                numba_type, 0, argument.itemsize, argument.shape, argument.strides
            )
        mirror = self._get_mirror(argument)
        numba_type = numba_type.copy(layout="A" if mirror.is_env_minor else "C")
        address = mirror.tensor.data_ptr()
        strides = mirror.get_strides(argument)
        return _flatten_array(numba_type, address, argument.itemsize, argument.shape, strides)

    def _get_mirror(self, array: np.ndarray) -> DeviceMirror:
        key = _get_array_key(array)
        if key not in self._mirrors:
            array = self._buffers.get(key, array)
            self._mirrors[key] = DeviceMirror(array, self.device, key in self._output_keys)
        return self._mirrors[key]
