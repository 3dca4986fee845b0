"""The C primitives, on numpy arrays. `categorical.h` specifies what they compute."""

from importlib import import_module
from typing import Any

import numpy as np

from ..threads import choose_thread_count

_primitives: Any = import_module("._primitives", __package__)
_ffi = _primitives.ffi
_library = _primitives.lib

_C_TYPES = {np.float32: "float[]", np.int32: "int32_t[]", np.bool_: "uint8_t[]"}


def _get_pointer(array: np.ndarray, dtype: Any, shape: tuple[int, ...]) -> Any:
    if array.dtype != dtype or array.shape != shape:
        raise ValueError(f"expected {dtype.__name__} {shape}, not {array.dtype} {array.shape}")
    return _ffi.from_buffer(_C_TYPES[dtype], array)


class MaskedCategorical:
    """One masked categorical per head, over the first `sum(heads)` columns of `logits[row, :]`."""

    def __init__(
        self, logits: np.ndarray, mask: np.ndarray, heads: tuple[int, ...], thread_count: int
    ) -> None:
        self.shape = logits.shape
        self.row_count, column_count = logits.shape
        self.head_count = len(heads)
        choice_count = sum(heads)
        if choice_count > column_count:
            raise ValueError(f"heads {heads} need {choice_count} logits, not {column_count}")
        # The struct does not keep its pointers' buffers alive.
        self._pointers = (
            _ffi.new("int32_t[]", heads),
            _get_pointer(logits, np.float32, self.shape),
            _get_pointer(mask, np.bool_, (self.row_count, choice_count)),
        )
        thread_count = choose_thread_count(self.row_count, thread_count)
        sizes = (self.row_count, column_count, self.head_count, choice_count, thread_count)
        self._struct = _ffi.new("Categorical *", (*sizes, *self._pointers))

    def forward(
        self, actions: np.ndarray, noise: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the log-probability of `actions` and the entropy. `noise` samples them first."""
        log_prob = np.empty(self.row_count, np.float32)
        entropy = np.empty(self.row_count, np.float32)
        noise_pointer = _ffi.NULL
        if noise is not None:
            noise_pointer = _get_pointer(noise, np.float32, (self.head_count, self.row_count))
        row_pointers = self._get_row_pointers(actions, log_prob, entropy)
        if _library.categorical_forward(self._struct, noise_pointer, *row_pointers):
            raise MemoryError
        return log_prob, entropy

    def backward(
        self,
        actions: np.ndarray,
        log_prob_gradient: np.ndarray,
        entropy_gradient: np.ndarray,
        logits_gradient: np.ndarray,
    ) -> None:
        """Fill `logits_gradient`, with zeros in the columns after the heads."""
        row_pointers = self._get_row_pointers(actions, log_prob_gradient, entropy_gradient)
        output_pointer = _get_pointer(logits_gradient, np.float32, self.shape)
        if _library.categorical_backward(self._struct, *row_pointers, output_pointer):
            raise MemoryError

    def _get_row_pointers(self, actions: np.ndarray, *columns: np.ndarray) -> list[Any]:
        return [
            _get_pointer(actions, np.int32, (self.row_count, self.head_count)),
            *(_get_pointer(column, np.float32, (self.row_count,)) for column in columns),
        ]
