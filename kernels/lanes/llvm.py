"""The LLVM IR idioms that the lanes DSL is built from."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from llvmlite import ir
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic

from ..records import LANES, VECTOR_WIDTH

BIT = ir.IntType(1)
BYTE = ir.IntType(8)
INT = ir.IntType(32)
LONG = ir.IntType(64)
FLOAT = ir.FloatType()
VOID = ir.VoidType()
ADDRESS = BYTE.as_pointer()

WORD_SIZE = 4  # bytes in one lane of a field
FIELD_SIZE = WORD_SIZE * LANES  # bytes in a field of a lane record

# In scalar code, a value has one lane, and each thread runs one env of a block. Memory has the
# same layout as in vector code, so that neighboring GPU threads access neighboring words.
IS_SCALAR = VECTOR_WIDTH == 1
LANE_INDEX_FUNCTION = "get_lane_index"  # the entry point of scalar code defines it


def define_intrinsic(definition: Callable[..., Any]) -> Callable[..., Any]:
    """Make a function for kernels from `definition`, which returns a signature and an emitter."""
    return intrinsic(definition)


def has_avx512() -> bool:
    """Return whether the compilation target has 16-lane registers and cheap masks."""
    context: Any = cpu_target.target_context
    _, _, features = context.codegen().magic_tuple()
    return "+avx512f" in features and not IS_SCALAR


def make_vector_type(element_type: Any, length: int = VECTOR_WIDTH) -> Any:
    return ir.VectorType(element_type, length)


def make_int_vector(values: Iterable[int]) -> Any:
    elements = list(values)
    return make_vector_type(INT, len(elements))(elements)


def broadcast_scalar(builder: Any, scalar: Any) -> Any:
    vector = builder.insert_element(make_vector_type(scalar.type)(ir.Undefined), scalar, INT(0))
    return builder.shuffle_vector(vector, vector, make_int_vector([0] * VECTOR_WIDTH))


def extract_scalar(builder: Any, vector: Any) -> Any:
    """Return the only lane of a value in scalar code."""
    return builder.extract_element(vector, INT(0))


def get_lane_index(builder: Any) -> Any:
    """Return the lane of its block that the current thread of scalar code runs."""
    signature = ir.FunctionType(INT, [])
    function = cgutils.get_or_insert_function(builder.module, signature, LANE_INDEX_FUNCTION)
    function.attributes.add("readnone")
    function.attributes.add("nounwind")
    return builder.call(function, [])


def call_function(builder: Any, name: str, return_type: Any, *args: Any) -> Any:
    signature = ir.FunctionType(return_type, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), args)


def format_type_suffix(vector_type: Any) -> str:
    """Return `vector_type` as the name of an LLVM intrinsic spells it, such as `v16f32`."""
    return f"v{vector_type.count}{vector_type.element.intrinsic_name}"


def offset_address(builder: Any, address: Any, byte_offset: Any) -> Any:
    if isinstance(byte_offset, int):
        byte_offset = LONG(byte_offset)
    return builder.gep(builder.bitcast(address, ADDRESS), [byte_offset], inbounds=True)


def _get_alignment(value_type: Any) -> int:
    """Return the alignment of an element. A GPU splits an unaligned access into single bytes."""
    return 1 if getattr(value_type, "element", value_type) == BYTE else WORD_SIZE


def load_value(builder: Any, address: Any, value_type: Any) -> Any:
    pointer = builder.bitcast(address, value_type.as_pointer())
    return builder.load(pointer, align=_get_alignment(value_type))


def store_value(builder: Any, address: Any, value: Any) -> None:
    pointer = builder.bitcast(address, value.type.as_pointer())
    builder.store(value, pointer, align=_get_alignment(value.type))


def store_masked(builder: Any, address: Any, mask: Any, vector: Any) -> None:
    """Store the lanes of `vector` that are in `mask`, and leave the others unchanged."""
    if IS_SCALAR:
        with builder.if_then(extract_scalar(builder, mask)):
            store_value(builder, address, vector)
        return
    vector = builder.select(mask, vector, load_value(builder, address, vector.type))
    if not has_avx512():
        # The fence stops LLVM from folding this into AVX2's masked store, which is slow on AMD.
        vector = builder.bitcast(vector, make_vector_type(FLOAT))
        name = f"llvm.arithmetic.fence.{format_type_suffix(vector.type)}"
        vector = call_function(builder, name, vector.type, vector)
    store_value(builder, address, vector)


def reduce_any(builder: Any, mask: Any) -> Any:
    if IS_SCALAR:
        return extract_scalar(builder, mask)
    name = f"llvm.vector.reduce.or.{format_type_suffix(mask.type)}"
    return call_function(builder, name, BIT, mask)


def gather_words(builder: Any, address: Any, word_indices: Any, mask: Any, vector_type: Any) -> Any:
    """Load each lane's 4-byte word, indexed from `address`. Lanes outside `mask` read zero."""
    address = builder.bitcast(address, ADDRESS)
    zeros = vector_type(None)
    if IS_SCALAR:
        result = cgutils.alloca_once_value(builder, zeros)
        offset = builder.mul(
            builder.zext(extract_scalar(builder, word_indices), LONG), LONG(WORD_SIZE)
        )
        with builder.if_then(extract_scalar(builder, mask)):
            word = load_value(builder, offset_address(builder, address, offset), vector_type)
            builder.store(word, result)
        return builder.load(result)
    if has_avx512():
        name = f"llvm.masked.gather.{format_type_suffix(vector_type)}.v{LANES}p0"
        pointers = builder.gep(address, [word_indices], source_etype=INT)
        pointers.type = make_vector_type(ADDRESS)  # llvmlite does not infer this from the index
        return call_function(builder, name, vector_type, pointers, INT(WORD_SIZE), mask, zeros)
    # To avoid a branch per lane, masked-out lanes read word 0, or a stack slot if all are masked.
    stack_slot = builder.bitcast(cgutils.alloca_once(builder, INT), ADDRESS)
    address = builder.select(reduce_any(builder, mask), address, stack_slot)
    word_indices = builder.select(mask, word_indices, word_indices.type(None))
    vector = zeros
    for lane_index in map(INT, range(vector_type.count)):
        word_index = builder.zext(builder.extract_element(word_indices, lane_index), LONG)
        word_address = offset_address(builder, address, builder.mul(word_index, LONG(WORD_SIZE)))
        word = load_value(builder, word_address, vector_type.element)
        vector = builder.insert_element(vector, word, lane_index)
    return builder.select(mask, vector, zeros)


@contextmanager
def emit_rolled_loop(builder: Any, count: Any) -> Iterator[Any]:
    """Yield the index of a loop that LLVM must not unroll, which would slow these short loops."""
    entry_block = builder.block
    body_block = builder.append_basic_block("loop.body")
    exit_block = builder.append_basic_block("loop.exit")
    builder.cbranch(builder.icmp_signed(">", count, LONG(0)), body_block, exit_block)
    builder.position_at_end(body_block)
    index = builder.phi(LONG)
    yield index
    next_index = builder.add(index, LONG(1))
    index.add_incoming(LONG(0), entry_block)
    index.add_incoming(next_index, builder.block)
    module = builder.module
    unroll_hint = module.add_metadata(["llvm.loop.unroll.disable"])
    loop_metadata = ir.MDValue(module, [], name=str(len(module.metadata)))
    loop_metadata.operands = (loop_metadata, unroll_hint)  # loop metadata must refer to itself
    branch = builder.cbranch(builder.icmp_signed("<", next_index, count), body_block, exit_block)
    branch.set_metadata("llvm.loop", loop_metadata)
    builder.position_at_end(exit_block)
