"""Tells cffi how to build the C primitives. setup.py runs this."""

import sys
from pathlib import Path

from cffi import FFI

SOURCE_DIRECTORY = Path("kernels/cpu/native")

# Elsewhere the C has one thread: Apple's compiler has no OpenMP, and MSVC's is not torch's.
_OPENMP_FLAGS = {"linux": ["-fopenmp"]}.get(sys.platform, [])
_COMPILE_FLAGS = (
    ["/O2", "/std:c11"]
    if sys.platform == "win32"
    else ["-O3", "-fno-trapping-math", *_OPENMP_FLAGS]
)

builder = FFI()
builder.cdef((SOURCE_DIRECTORY / "categorical.h").read_text(encoding="utf-8"))
builder.set_source(
    "furball.kernels.cpu.native._primitives",
    '#include <stdint.h>\n#include "categorical.h"',
    sources=[str(SOURCE_DIRECTORY / "categorical.c")],
    include_dirs=[str(SOURCE_DIRECTORY)],
    extra_compile_args=_COMPILE_FLAGS,
    extra_link_args=_OPENMP_FLAGS,
)
