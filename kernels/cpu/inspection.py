"""Inspects compiled kernels, for the profiler."""

import re
from typing import Any

import numba

from ..jit import jit_entry_point, jit_function
from ..lanes import read_cycle_counter

# The group matches the vector prefix of the operand type, and is empty for a scalar.
_FLOAT_INSTRUCTION = re.compile(
    r"= (?:fadd|fsub|fmul|fdiv|fneg|fcmp)\b[a-z ]*? (<\d+ x )?(?:float|double)"
)


@jit_entry_point
def read_cycles() -> int:
    return read_cycle_counter()


def compile_uncached(function: Any, *arguments: Any) -> None:
    """Compile `function` and its callees for the types of `arguments`, bypassing the cache."""
    dispatcher: Any = jit_function(function)
    dispatcher.compile(tuple(map(numba.typeof, arguments)))


def count_float_operations(dispatcher: Any) -> tuple[int, int]:
    """Return a compiled kernel's counts of vector and of scalar floating-point instructions."""
    prefixes = _FLOAT_INSTRUCTION.findall(dispatcher.inspect_llvm(dispatcher.signatures[0]))
    scalar_count = prefixes.count("")
    return len(prefixes) - scalar_count, scalar_count
