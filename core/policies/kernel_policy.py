"""The base class of scripted policies that are block kernels, and so run on every backend."""

import sys
from abc import abstractmethod
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .base import Policy

if TYPE_CHECKING:
    from ...kernels.backend import Backend


class PolicyBuffers(NamedTuple):
    """The arrays of one launch: in numpy for the CPU, and tensors of any strides for a GPU."""

    obs: Any  # float32 [row, feature]
    mask: Any  # bool [row, sum(heads)]
    hidden_state: Any  # float32 [row, hidden_size]; the kernel updates it
    noise: Any  # float32 [row, noise_size], uniform in [0, 1)
    actions: Any  # [row, head]; the kernel fills it


@cache  # an import statement in each call would add a tenth to the time of a small batch
def _import_backend_factory() -> Callable[[int, int, int | None], "Backend"]:
    from ...kernels.cpu.backend import create_cpu_backend

    return create_cpu_backend


class KernelPolicy(Policy):
    max_chunk_rows = sys.maxsize  # a kernel allocates no temporaries, and is multithreaded
    noise_size = 0  # random numbers that each row needs

    @abstractmethod
    def launch_kernel(self, backend: "Backend", buffers: PolicyBuffers) -> None:
        """Fill `buffers.actions`. Import the kernel here, since numba is slow to import."""

    def compute_actions(
        self, obs: np.ndarray, mask: np.ndarray, hidden_state: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        row_count = len(obs)
        noise = rng.random((row_count, self.noise_size), np.float32)
        actions = np.empty((row_count, len(self.layout.heads)), self.layout.action_dtype)
        backend = _import_backend_factory()(row_count, 1, self.thread_count)
        self.launch_kernel(backend, PolicyBuffers(obs, mask, hidden_state, noise, actions))
        return actions
