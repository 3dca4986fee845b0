"""Converts tensors to and from checkpoint arrays, and traverses nested tuples of tensors."""

import zlib
from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor

from ...core.common.state import Arrays, copy_arrays

# A number is a 0-dimensional tensor where a CUDA graph must read its current value.
Scalar = float | Tensor
Structure = TypeVar("Structure")


def copy_to_arrays(tensors: Mapping[str, Tensor]) -> Arrays:
    """Return numpy copies of `tensors`, which later updates do not change."""
    return {name: tensor.detach().cpu().numpy().copy() for name, tensor in tensors.items()}


@torch.no_grad()
def load_arrays(tensors: Mapping[str, Tensor], arrays: Mapping[str, np.ndarray]) -> None:
    """Copy `arrays` into `tensors` in place. A missing name or a wrong shape is a UserError."""
    host_arrays = copy_to_arrays(tensors)
    copy_arrays(host_arrays, arrays)
    for name, tensor in tensors.items():
        tensor.copy_(torch.from_numpy(host_arrays[name]))


def load_generator_state(rng: torch.Generator, state: np.ndarray) -> None:
    """Restore `rng`. A `state` from another kind of device does not fit, and so seeds it."""
    if len(state) == len(rng.get_state()):
        rng.set_state(torch.tensor(state))
    else:
        rng.manual_seed(zlib.crc32(state.tobytes()))


def is_eager_on_cpu(tensor: Tensor) -> bool:
    """Return whether `tensor` may go to the CPU's own kernels, which no compiler can trace."""
    return tensor.is_cpu and not torch.compiler.is_compiling()


def map_tensors(function: Callable[[Tensor], Tensor], structure: Structure) -> Structure:
    """Apply `function` to each tensor in nested tuples or NamedTuples. Other values are kept."""
    result: Any = structure
    if isinstance(structure, Tensor):
        result = function(structure)
    elif isinstance(structure, tuple):
        items = [map_tensors(function, item) for item in structure]
        create_tuple = getattr(structure, "_make", tuple)
        result = create_tuple(items)
    return result


def iterate_leaves(structure: object) -> Iterator[object]:
    """Yield the values in nested tuples or NamedTuples, depth first."""
    if isinstance(structure, tuple):
        for item in structure:
            yield from iterate_leaves(item)
    else:
        yield structure


def copy_tensors(destination: Structure, source: Structure, non_blocking: bool = False) -> None:
    """Copy each tensor of `source` into the corresponding tensor of `destination`."""
    leaf_pairs = zip(iterate_leaves(destination), iterate_leaves(source), strict=True)
    for destination_leaf, source_leaf in leaf_pairs:
        if isinstance(destination_leaf, Tensor) and isinstance(source_leaf, Tensor):
            destination_leaf.copy_(source_leaf, non_blocking=non_blocking)
