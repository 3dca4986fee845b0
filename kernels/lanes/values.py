"""A numba type for one value in each lane, with arithmetic, comparison and selection.

Scalar operands are broadcast and cast to the lanes' 32 bits, so no expression becomes float64.
Integers wrap, and `>>` is a logical shift.
"""

import operator
from collections.abc import Callable
from typing import Any

from numba.core import types
from numba.extending import lower_builtin, lower_cast, models, register_model, type_callable

from ..records import LANES
from . import llvm
from .llvm import define_intrinsic

Emitter = Callable[..., Any]  # appends instructions to an LLVM builder, and returns the result


class LanesType(types.Type):
    def __init__(self, name: str, scalar_type: Any, element_type: Any, rank: int) -> None:
        """`scalar_type` is numba's and `element_type` LLVM's. Promotion is to the higher `rank`."""
        super().__init__(name)
        self.scalar_type = scalar_type
        self.vector_type = llvm.make_vector_type(element_type)
        self.rank = rank

    def unify(self, typingctx: Any, other: Any) -> Any:
        return promote_types(self, other)

    def can_convert_from(self, typingctx: Any, other: Any) -> Any:
        return types.Conversion.unsafe if promote_types(self, other) == self else None


BOOLS = LanesType("Bools", types.boolean, llvm.BIT, rank=0)
INTS = LanesType("Ints", types.int32, llvm.INT, rank=1)
FLOATS = LanesType("Floats", types.float32, llvm.FLOAT, rank=2)
_LANES_TYPES = {types.Boolean: BOOLS, types.Integer: INTS, types.Float: FLOATS}
_FAST_MATH_FLAGS = ("contract",)  # allows fused multiply-add, and nothing else


@register_model(LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes_type: LanesType) -> None:
        super().__init__(manager, lanes_type, lanes_type.vector_type)


def _get_lanes_type(operand_type: Any) -> LanesType | None:
    if isinstance(operand_type, LanesType):
        return operand_type
    for scalar_class, lanes_type in _LANES_TYPES.items():
        if isinstance(operand_type, scalar_class):
            return lanes_type
    return None


def promote_types(*operand_types: Any) -> Any:
    """Return the lanes type that holds all of `operand_types`, or None if one is not numeric."""
    lanes_types = [_get_lanes_type(operand_type) for operand_type in operand_types]
    return None if None in lanes_types else max(lanes_types, key=operator.attrgetter("rank"))


@lower_cast(types.Number, LanesType)
@lower_cast(types.Boolean, LanesType)
def _cast_scalar(context: Any, builder: Any, source: Any, target: Any, value: Any) -> Any:
    return llvm.broadcast_scalar(builder, context.cast(builder, value, source, target.scalar_type))


@lower_cast(LanesType, LanesType)
def _cast_lanes(context: Any, builder: Any, source: Any, target: Any, value: Any) -> Any:
    if source == BOOLS:
        return builder.select(value, target.vector_type(1), target.vector_type(None))
    convert_value = builder.sitofp if target == FLOATS else builder.fptosi
    return convert_value(value, target.vector_type)


def _define_binary(
    function: Any, emit_code: Emitter, min_type: LanesType, result_type: LanesType | None = None
) -> None:
    """Define `function` on two lanes operands, which are promoted to at least `min_type`."""

    @type_callable(function)
    def create_typer(context: Any) -> Any:
        def infer_signature(left: Any, right: Any) -> Any:
            if isinstance(left, LanesType) or isinstance(right, LanesType):
                common_type = promote_types(left, right, min_type)
                return common_type and (result_type or common_type)(common_type, common_type)

        return infer_signature

    @lower_builtin(function, LanesType, LanesType)
    def lower_call(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return emit_code(builder, signature.args[0] == FLOATS, *args)


def _create_arithmetic_emitter(int_instruction: str, float_instruction: str) -> Emitter:
    def emit_code(builder: Any, is_float: bool, left: Any, right: Any) -> Any:
        if is_float:
            return getattr(builder, float_instruction)(left, right, flags=_FAST_MATH_FLAGS)
        return getattr(builder, int_instruction)(left, right)

    return emit_code


def _create_comparison_emitter(predicate: str) -> Emitter:
    def emit_code(builder: Any, is_float: bool, left: Any, right: Any) -> Any:
        compare_values = builder.fcmp_ordered if is_float else builder.icmp_signed
        return compare_values(predicate, left, right)

    return emit_code


def _create_extremum_emitter(predicate: str) -> Emitter:
    emit_comparison = _create_comparison_emitter(predicate)

    def emit_code(builder: Any, is_float: bool, left: Any, right: Any) -> Any:
        return builder.select(emit_comparison(builder, is_float, left, right), left, right)

    return emit_code


def _define_unary(function: Any, lanes_type: LanesType, emit_code: Emitter) -> None:
    def infer_type(value: Any) -> Any:
        return lanes_type if value == lanes_type else None

    type_callable(function)(lambda context: infer_type)
    lower_builtin(function, lanes_type)(lambda context, builder, _, args: emit_code(builder, *args))


def _call_math_intrinsic(builder: Any, name: str, value: Any) -> Any:
    full_name = f"llvm.{name}.{llvm.format_type_suffix(value.type)}"
    return llvm.call_function(builder, full_name, value.type, value)


# Each operator's LLVM instruction for integers and for floats, and its lowest operand type.
_ARITHMETIC_OPERATORS = {
    "add": ("add", "fadd", INTS),
    "sub": ("sub", "fsub", INTS),
    "mul": ("mul", "fmul", INTS),
    "truediv": ("", "fdiv", FLOATS),
    "lshift": ("shl", "", INTS),
    "rshift": ("lshr", "", INTS),
    "and": ("and_", "", BOOLS),
    "or": ("or_", "", BOOLS),
    "xor": ("xor", "", BOOLS),
}
_COMPARISON_OPERATORS = {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}


def _define_operators() -> None:
    for name, (int_instruction, float_instruction, min_type) in _ARITHMETIC_OPERATORS.items():
        emit_code = _create_arithmetic_emitter(int_instruction, float_instruction)
        _define_binary(getattr(operator, f"__{name}__"), emit_code, min_type)
        _define_binary(getattr(operator, f"__i{name}__"), emit_code, min_type)
    for name, predicate in _COMPARISON_OPERATORS.items():
        _define_binary(getattr(operator, name), _create_comparison_emitter(predicate), INTS, BOOLS)
    _define_binary(min, _create_extremum_emitter("<"), INTS)
    _define_binary(max, _create_extremum_emitter(">"), INTS)
    _define_unary(operator.neg, FLOATS, lambda builder, value: builder.fneg(value))
    _define_unary(operator.invert, BOOLS, lambda builder, value: builder.not_(value))
    _define_unary(abs, FLOATS, lambda builder, value: _call_math_intrinsic(builder, "fabs", value))


_define_operators()


@define_intrinsic
def sqrt(typingctx: Any, value: Any) -> Any:
    def emit_code(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return _call_math_intrinsic(builder, "sqrt", args[0])

    return FLOATS(FLOATS), emit_code


@define_intrinsic
def where(typingctx: Any, condition: Any, if_true: Any, if_false: Any) -> Any:
    common_type = promote_types(if_true, if_false)
    signature = common_type(BOOLS, common_type, common_type)
    return signature, lambda context, builder, _, args: builder.select(*args)


@define_intrinsic
def to_floats(typingctx: Any, value: Any) -> Any:
    return FLOATS(FLOATS), lambda context, builder, _, args: args[0]


@define_intrinsic
def to_ints(typingctx: Any, value: Any) -> Any:
    """Convert to `Ints`, rounding toward zero."""
    return INTS(INTS), lambda context, builder, _, args: args[0]


@define_intrinsic
def get_float_bits(typingctx: Any, value: Any) -> Any:
    """Reinterpret `Floats` as `Ints`, which preserves the order of non-negative values."""
    return INTS(FLOATS), lambda context, builder, _, args: builder.bitcast(*args, INTS.vector_type)


@define_intrinsic
def get_lane_indices(typingctx: Any) -> Any:
    def emit_code(context: Any, builder: Any, *_: Any) -> Any:
        if llvm.IS_SCALAR:
            return llvm.broadcast_scalar(builder, llvm.get_lane_index(builder))
        return llvm.make_int_vector(range(LANES))

    return INTS(), emit_code


@define_intrinsic
def any_lane(typingctx: Any, condition: Any) -> Any:
    """Use this only to skip work that no env needs. Skipping must never change a result."""
    return types.boolean(BOOLS), lambda context, builder, _, args: llvm.reduce_any(builder, *args)


def emit_range_check(builder: Any, indices: Any, length: Any) -> Any:
    """Return the mask of the lanes with `0 <= index < length`."""
    lengths = llvm.broadcast_scalar(builder, builder.trunc(length, llvm.INT))
    return builder.icmp_unsigned("<", indices, lengths)


@define_intrinsic
def gather_values(typingctx: Any, array: Any, indices: Any) -> Any:
    """Load each lane's element of a contiguous 32-bit array by flat index; 0 if out of range."""
    if array.layout != "C" or array.dtype.bitwidth != 32:
        return None
    result_type = promote_types(array.dtype)

    def emit_code(context: Any, builder: Any, _: Any, args: Any) -> Any:
        struct = context.make_array(array)(context, builder, args[0])
        mask = emit_range_check(builder, args[1], struct.nitems)
        return llvm.gather_words(builder, struct.data, args[1], mask, result_type.vector_type)

    return result_type(array, INTS), emit_code
