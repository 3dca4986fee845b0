"""A linear layer fused with its activation, computed in the input's dtype from float32 weights.

On a CPU, `nn.Linear` makes extra passes for the bias and the activation. It also leaves the
weight gradient to one or two threads, because that is a small matrix summed over many rows.
"""

import math
from functools import cache
from typing import Any, cast

import torch
from torch import Tensor

from ..common.tensors import is_eager_on_cpu

# The weight gradient is summed over up to this many chunks of rows, which threads can divide.
GRADIENT_CHUNK_COUNT = 16
# 2**4 steps up to the next power of two give eight batch sizes for each doubling.
BATCH_SIZE_STEP_BITS = 4
# A GPU's fast matrix kernels need rows that are a multiple of this many elements.
GPU_ALIGNMENT = 8

_OPS: Any = torch.ops
# With only AVX2, the fused operator is no faster than `linear`: see benchmarks/torch_operators.py.
_HAS_AVX512 = torch.backends.cpu.get_cpu_capability() == "AVX512"


def round_up_batch_size(row_count: int, min_step: int = 64) -> int:
    """Round `row_count` up to one of a few sizes, which are at least `min_step` apart.

    The matrix libraries build a kernel for each new shape, and keep about 0.5 MB for it.
    """
    next_power_of_two = 1 << row_count.bit_length()
    step = max(next_power_of_two >> BATCH_SIZE_STEP_BITS, min_step)
    return max(math.ceil(row_count / step), 1) * step


def apply_activation(inputs: Tensor, activation: str) -> Tensor:
    """`activation` is "relu", "tanh" or "none"."""
    return inputs if activation == "none" else getattr(inputs, activation)()


def apply_linear(inputs: Tensor, weight: Tensor, bias: Tensor, activation: str) -> Tensor:
    """Return `activation(inputs @ weight.T + bias)` for `inputs[row, feature]`."""
    if not is_eager_on_cpu(inputs):
        return apply_activation(_compute_aligned_linear(inputs, weight, bias), activation)
    return cast(Tensor, _FusedLinear.apply(inputs, weight, bias, activation))


@cache
def has_fused_operator(dtype: torch.dtype) -> bool:
    """Return whether torch has oneDNN's fused linear operator for `dtype` on this CPU.

    `torch.compile` calls the same operator, but it is private, so any release may remove it.
    """
    if not torch.backends.mkldnn.is_available() or not hasattr(_OPS.mkldnn, "_linear_pointwise"):
        return False
    if dtype == torch.float32:
        return True
    supports_bfloat16 = getattr(_OPS.mkldnn, "_is_mkldnn_bf16_supported", None)
    return supports_bfloat16 is not None and supports_bfloat16()


def _compute_aligned_linear(inputs: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    output_size, input_size = weight.shape
    input_padding = (0, -input_size % GPU_ALIGNMENT)
    output_padding = (0, -output_size % GPU_ALIGNMENT)
    if any(input_padding):
        inputs = torch.nn.functional.pad(inputs, input_padding)
    if any(input_padding + output_padding):
        weight = torch.nn.functional.pad(weight, input_padding + output_padding)
        bias = torch.nn.functional.pad(bias, output_padding)
    outputs = torch.nn.functional.linear(inputs, weight.to(inputs.dtype), bias.to(inputs.dtype))
    return outputs[:, :output_size].contiguous() if any(output_padding) else outputs


def _compute_linear(inputs: Tensor, weight: Tensor, bias: Tensor | None, activation: str) -> Tensor:
    if _HAS_AVX512 and has_fused_operator(inputs.dtype):
        return _OPS.mkldnn._linear_pointwise(inputs, weight, bias, activation, [], "")
    outputs = torch.nn.functional.linear(inputs, weight, bias)
    return outputs if activation == "none" else getattr(outputs, f"{activation}_")()


def _backpropagate_activation(activation: str, grad_outputs: Tensor, outputs: Tensor) -> Tensor:
    if activation == "relu":
        return _OPS.aten.threshold_backward(grad_outputs, outputs, 0)
    if activation == "tanh":
        return _OPS.aten.tanh_backward(grad_outputs, outputs)
    return grad_outputs.contiguous()


class _FusedLinear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: Tensor, weight: Tensor, bias: Tensor, activation: str) -> Tensor:
        weight = weight.to(inputs.dtype)
        outputs = _compute_linear(inputs, weight, bias.to(inputs.dtype), activation)
        ctx.activation = activation
        ctx.save_for_backward(inputs, weight, outputs)
        return outputs

    @staticmethod
    def backward(ctx: Any, *grad_outputs: Tensor) -> tuple[Tensor | None, Tensor, Tensor, None]:
        inputs, weight, outputs = ctx.saved_tensors
        grad_linear = _backpropagate_activation(ctx.activation, grad_outputs[0], outputs)
        grad_inputs = None
        if ctx.needs_input_grad[0]:
            grad_inputs = _compute_linear(grad_linear, weight.T.contiguous(), None, "none")
        chunk_count = math.gcd(len(inputs), GRADIENT_CHUNK_COUNT)
        input_chunks = inputs.unflatten(0, (chunk_count, -1))
        grad_chunks = grad_linear.unflatten(0, (chunk_count, -1))
        grad_weight = (grad_chunks.mT @ input_chunks).sum(0, dtype=torch.float32)
        grad_bias = grad_chunks.sum(1).sum(0, dtype=torch.float32)
        return grad_inputs, grad_weight, grad_bias, None
