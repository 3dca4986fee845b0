"""Device copies of numpy arrays. Games declare their buffers in numpy for every backend."""

import math

import numpy as np
import torch
from torch import Tensor

WORD_DTYPE = np.dtype(np.int32)  # torch has no record dtypes, so records are stored as words


def _view_as_tensor(array: np.ndarray) -> Tensor:
    """Return a tensor that shares the memory of the contiguous `array`."""
    if array.dtype.names or array.dtype == np.uint32:
        array = array.reshape(len(array), -1).view(WORD_DTYPE)
    return torch.from_numpy(array if array.flags.writeable else array.copy())


class DeviceMirror:
    """The device's copy of a contiguous host array, which also serves reshaped views of it.

    With `is_env_minor`, the first axis is innermost on the device, so that neighboring threads,
    which run neighboring envs, access neighboring addresses.
    """

    def __init__(self, array: np.ndarray, device: torch.device, is_env_minor: bool) -> None:
        self.array = array
        self.is_env_minor = is_env_minor
        host_tensor = _view_as_tensor(array)
        if is_env_minor:
            shape = (*host_tensor.shape[1:], len(host_tensor))
            self.tensor = torch.empty(shape, dtype=host_tensor.dtype, device=device).movedim(-1, 0)
        else:
            self.tensor = torch.empty_like(host_tensor, device=device)
        self.upload()

    def upload(self) -> None:
        self.tensor.copy_(_view_as_tensor(self.array))

    def download(self, rows: slice = slice(None)) -> None:
        _view_as_tensor(self.array)[rows].copy_(self.tensor[rows])

    def get_strides(self, view: np.ndarray) -> tuple[int, ...]:
        """Return the device strides, in bytes, of `view`: the host array in any shape or dtype."""
        if not self.is_env_minor:
            return view.strides
        if len(view) != len(self.array) or view.dtype != self.array.dtype:
            raise ValueError("a view of an output array must keep its env axis and its dtype")
        column_size = len(view) * view.itemsize
        inner_strides = (
            column_size * math.prod(view.shape[axis + 1 :]) for axis in range(1, view.ndim)
        )
        return (view.itemsize, *inner_strides)
