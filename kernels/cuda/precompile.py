"""Compiles kernels to PTX ahead of time, in parallel, and without a GPU."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import torch

from ..backend import BlockKernel
from ..cpu.threads import get_max_threads
from .backend import CudaBackend
from .compiler import compile_kernel, get_cache_path
from .driver import CudaFunction


class KernelSignature(NamedTuple):
    kernel: BlockKernel
    argument_types: Any  # a numba tuple type


class RecordingBackend(CudaBackend):
    """Records the signature of each launch instead of running it. Its device can be `cpu`."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.signatures: list[KernelSignature] = []

    def launch_kernel(self, kernel: BlockKernel, block_count: int, *arguments: Any) -> None:
        argument_types = self.flatten_arguments(arguments).numba_type
        self.signatures.append(KernelSignature(kernel, argument_types))


def compile_signatures(signatures: list[KernelSignature]) -> dict[str, bytes]:
    """Cache the PTX of `signatures`, and return it by file stem.

    If there is a GPU, the driver also translates the PTX for it, and keeps that in its own cache.
    """

    def compile_signature(signature: KernelSignature) -> tuple[str, bytes]:
        ptx = compile_kernel(*signature, "ptx")
        if torch.cuda.is_available():
            CudaFunction(ptx, torch.device("cuda", 0))
        return get_cache_path(*signature, "ptx").stem, ptx

    with ThreadPoolExecutor(get_max_threads()) as executor:
        return dict(executor.map(compile_signature, dict.fromkeys(signatures)))
