"""Keeps the memory layout of an object's arrays through `pickle` and `copy.deepcopy`.

Both copy each array into new memory of its own. A view would stop following its base, a read-only
array would become writable, and a buffer would lose the alignment that streaming stores need.
"""

from collections import defaultdict
from collections.abc import Callable
from types import FunctionType, ModuleType, SimpleNamespace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.lib.array_utils import byte_bounds

from ...kernels.records import ALIGNMENT, allocate_aligned

_PICKLE_METHOD_NAMES = ("__reduce_ex__", "__reduce__", "__getstate__")


class ArrayLocation(NamedTuple):
    array: np.ndarray
    byte_offset: int  # of the first element, from the start of the `MemoryRegion`
    strides: tuple[int, ...]
    is_writable: bool


class MemoryRegion(NamedTuple):
    """A range of one allocation that starts on a cache line, and the arrays in it."""

    byte_count: int
    locations: list[ArrayLocation]


class MemoryLayoutMixin:
    """In a copy, the arrays overlap and are aligned as they are in the original.

    This covers the attributes, at any depth of dicts, lists, tuples and ordinary objects.
    """

    def __getstate__(self) -> dict[str, Any]:
        """Return the attributes, and under `__regions__` the location of each of their arrays."""
        arrays_by_allocation: dict[int, list[np.ndarray]] = defaultdict(list)

        def record_array(array: np.ndarray) -> np.ndarray:
            arrays_by_allocation[id(_find_allocation(array))].append(array)
            return array

        _replace_arrays(vars(self), record_array, {})
        regions = [
            _describe_region(arrays)
            for arrays in arrays_by_allocation.values()
            if any(array.base is not None for array in arrays)
        ]
        return vars(self) | {"__regions__": regions}

    def __setstate__(self, state: dict[str, Any]) -> None:
        attributes = dict(state)
        views_by_id: dict[int, np.ndarray] = {}
        for region in attributes.pop("__regions__"):
            memory = allocate_aligned((region.byte_count,), np.uint8)
            for array, byte_offset, strides, is_writable in region.locations:
                view = np.ndarray(array.shape, array.dtype, memory, byte_offset, strides)
                view[...] = array
                view.flags.writeable = is_writable
                views_by_id[id(array)] = view
        _replace_arrays(attributes, lambda array: views_by_id.get(id(array), array), {})
        vars(self).update(attributes)

    def __copy__(self) -> Self:
        """Share the attributes. By default, `__setstate__` would modify those of the original."""
        shallow_copy = object.__new__(type(self))
        vars(shallow_copy).update(vars(self))
        return shallow_copy


def _find_allocation(array: np.ndarray) -> np.ndarray:
    while isinstance(array.base, np.ndarray):
        array = array.base
    return array


def _describe_region(arrays: list[np.ndarray]) -> MemoryRegion:
    start_addresses, end_addresses = zip(*map(byte_bounds, arrays), strict=True)
    start_address = min(start_addresses) // ALIGNMENT * ALIGNMENT
    locations = [
        ArrayLocation(
            array, array.ctypes.data - start_address, array.strides, array.flags.writeable
        )
        for array in arrays
    ]
    return MemoryRegion(max(end_addresses) - start_address, locations)


def _replace_arrays(
    value: Any, replace: Callable[[np.ndarray], np.ndarray], results: dict[int, tuple[Any, Any]]
) -> Any:
    """Return `value` with `replace` applied to its arrays. Only tuples are not updated in place.

    `results` maps the id of each visited object to that object and its replacement.
    """
    if id(value) in results:
        return results[id(value)][1]
    results[id(value)] = (value, value)
    if type(value) is np.ndarray and value.size and not value.dtype.hasobject:
        results[id(value)] = (value, replace(value))
    elif isinstance(value, tuple):
        items = [_replace_arrays(item, replace, results) for item in value]
        if any(new is not old for new, old in zip(items, value, strict=True)):
            results[id(value)] = (value, tuple.__new__(type(value), items))
    elif isinstance(value, dict | list):
        container: Any = value
        for key, item in list(value.items() if isinstance(value, dict) else enumerate(value)):
            new_item = _replace_arrays(item, replace, results)
            if new_item is not item:
                container[key] = new_item
    elif _is_pickled_as_attributes(value):
        _replace_arrays(vars(value), replace, results)
    return results[id(value)][1]


def _is_pickled_as_attributes(value: Any) -> bool:
    if isinstance(value, SimpleNamespace):
        return True
    if isinstance(value, type | FunctionType | ModuleType) or not hasattr(value, "__dict__"):
        return False
    return all(getattr(type(value), name) is getattr(object, name) for name in _PICKLE_METHOD_NAMES)
