"""Process-wide heap and BLAS settings that affect speed."""

from contextlib import AbstractContextManager

import numpy as np
from threadpoolctl import threadpool_limits

# Just under 32 MiB, the largest freed block for which glibc raises its mmap and trim thresholds.
_HEAP_BLOCK_BYTES = 31 << 20


def disable_heap_trimming() -> None:
    """Free one large block, after which glibc keeps the memory of a network's activations.

    It would otherwise return that memory to the system after each forward pass, and the next pass
    would page-fault it in again.
    """
    np.empty(_HEAP_BLOCK_BYTES, np.uint8)


def limit_blas_threads() -> AbstractContextManager[object]:
    """Limit numpy's BLAS to one thread, because its pool and numba's spin against each other."""
    return threadpool_limits({"libscipy_openblas": 1, "libopenblas": 1})
