"""Times the private torch operators that the learner calls against their public equivalents.

    python benchmarks/torch_operators.py [--rounds 15] [--seconds 0.05]

The two implementations alternate on one thread, and the clock is the process's CPU time. A gain is
the median over the rounds of `public_time / private_time - 1`. A private operator may change in any
torch release, so the learner keeps one only where it gains more than MIN_GAIN.
"""

import argparse
import math
import statistics
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from time import process_time
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.adam import adam

from furball.core.common.runtime import disable_heap_trimming
from furball.learner.networks.fused_linear import has_fused_operator

MIN_GAIN = 0.05
WARM_UP_CALL_COUNT = 3

# The default PPO network on air, at the sizes of a rollout step and of a minibatch.
FEATURE_COUNT = 115
WIDTH = 256
ROW_COUNTS = (256, 8192)
GRU_HIDDEN_SIZE = 128
GRU_SEQUENCE_COUNT = 256
GRU_SEQUENCE_LENGTH = 32
# The size of DMC's LSTM over the move history.
LSTM_INPUT_SHAPE = (1024, 5, 162)  # row, time, feature
LSTM_HIDDEN_SIZE = 128
# About the size of the flat parameter tensor of MADDPG's three critics.
ADAM_PARAMETER_SHAPE = (3, 9000)

OPS: Any = torch.ops
Operation = Callable[[], object]


@dataclass(frozen=True)
class Comparison:
    name: str
    private_operation: Operation
    public_operation: Operation


def create_linear_comparison(row_count: int, input_size: int, dtype: torch.dtype) -> Comparison:
    inputs = torch.randn(row_count, input_size, dtype=dtype)
    weight = torch.randn(WIDTH, input_size, dtype=dtype)
    bias = torch.randn(WIDTH, dtype=dtype)
    return Comparison(
        f"mkldnn._linear_pointwise {row_count}x{input_size}x{WIDTH} {format_dtype(dtype)}",
        lambda: OPS.mkldnn._linear_pointwise(inputs, weight, bias, "relu", [], ""),
        lambda: nn.functional.linear(inputs, weight, bias).relu_(),
    )


def create_activation_comparisons(dtype: torch.dtype) -> list[Comparison]:
    shape = (max(ROW_COUNTS), WIDTH)
    grad_outputs = torch.randn(shape, dtype=dtype)
    relu_outputs = torch.randn(shape, dtype=dtype).relu()
    tanh_outputs = torch.randn(shape, dtype=dtype).tanh()
    return [
        Comparison(
            f"aten.threshold_backward {format_dtype(dtype)}",
            lambda: OPS.aten.threshold_backward(grad_outputs, relu_outputs, 0),
            lambda: relu_outputs.sign().mul_(grad_outputs),
        ),
        Comparison(
            f"aten.tanh_backward {format_dtype(dtype)}",
            lambda: OPS.aten.tanh_backward(grad_outputs, tanh_outputs),
            lambda: torch.addcmul(grad_outputs, grad_outputs, tanh_outputs.square(), value=-1),
        ),
    ]


def create_gru_comparison() -> Comparison:
    cell = nn.GRUCell(WIDTH, GRU_HIDDEN_SIZE)
    parameters = list(cell.parameters())
    sequence = torch.randn(GRU_SEQUENCE_LENGTH, GRU_SEQUENCE_COUNT, WIDTH)

    def compute_gradients(step_cell: Callable[[Tensor, Tensor], Tensor]) -> tuple[Tensor, ...]:
        hidden_state = torch.zeros(GRU_SEQUENCE_COUNT, GRU_HIDDEN_SIZE)
        for inputs in sequence:
            hidden_state = step_cell(inputs, hidden_state)
        return torch.autograd.grad(hidden_state.sum(), parameters)

    def step_private_cell(inputs: Tensor, hidden_state: Tensor) -> Tensor:
        return torch.gru_cell(inputs, hidden_state, *parameters)

    return Comparison(
        "torch.gru_cell, forward and backward",
        lambda: compute_gradients(step_private_cell),
        lambda: compute_gradients(cell),
    )


def create_lstm_comparison() -> Comparison:
    row_count, _, feature_count = LSTM_INPUT_SHAPE
    lstm = nn.LSTM(feature_count, LSTM_HIDDEN_SIZE, batch_first=True)
    parameters: list[Tensor] = list(lstm.parameters())
    inputs = torch.randn(LSTM_INPUT_SHAPE)

    def compute_private_gradients() -> tuple[Tensor, ...]:
        initial_state = torch.zeros(1, row_count, LSTM_HIDDEN_SIZE)
        _, hidden_state, _ = torch.lstm(
            inputs,
            (initial_state, initial_state),
            parameters,
            has_biases=True,
            num_layers=1,
            dropout=0.0,
            train=True,
            bidirectional=False,
            batch_first=True,
        )
        return torch.autograd.grad(hidden_state.sum(), parameters)

    def compute_public_gradients() -> tuple[Tensor, ...]:
        _, (hidden_state, _) = lstm(inputs)
        return torch.autograd.grad(hidden_state.sum(), parameters)

    return Comparison(
        "torch.lstm, forward and backward", compute_private_gradients, compute_public_gradients
    )


def create_adam_comparison() -> Comparison:
    parameter = nn.Parameter(torch.randn(ADAM_PARAMETER_SHAPE))
    gradient = torch.randn(ADAM_PARAMETER_SHAPE)
    parameter.grad = gradient
    optimizer = torch.optim.Adam([parameter], fused=True)
    exp_avg = torch.zeros_like(gradient)
    exp_avg_sq = torch.zeros_like(gradient)
    step_count = torch.zeros(())

    @torch.no_grad()
    def step_functional_adam() -> None:
        adam(
            params=[parameter],
            grads=[gradient],
            exp_avgs=[exp_avg],
            exp_avg_sqs=[exp_avg_sq],
            max_exp_avg_sqs=[],
            state_steps=[step_count],
            fused=True,
            amsgrad=False,
            beta1=0.9,
            beta2=0.999,
            lr=1e-3,
            weight_decay=0,
            eps=1e-8,
            maximize=False,
        )

    return Comparison("functional adam", step_functional_adam, optimizer.step)


def iterate_comparisons() -> Iterator[Comparison]:
    for dtype in (torch.float32, torch.bfloat16):
        if has_fused_operator(dtype):
            for row_count in ROW_COUNTS:
                for input_size in (FEATURE_COUNT, WIDTH):
                    yield create_linear_comparison(row_count, input_size, dtype)
        else:
            print(f"mkldnn._linear_pointwise is not available for {format_dtype(dtype)}")
        yield from create_activation_comparisons(dtype)
    yield create_gru_comparison()
    yield create_lstm_comparison()
    yield create_adam_comparison()


def format_dtype(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


def time_operation(operation: Operation, call_count: int) -> float:
    """Return the mean CPU time of one call, in seconds."""
    start_time = process_time()
    for _ in range(call_count):
        operation()
    return (process_time() - start_time) / call_count


def run_comparison(comparison: Comparison, round_count: int, round_seconds: float) -> str:
    """Return one row of the table. Each implementation runs for about `round_seconds` per round."""
    time_operation(comparison.private_operation, WARM_UP_CALL_COUNT)
    time_operation(comparison.public_operation, WARM_UP_CALL_COUNT)
    call_seconds = time_operation(comparison.public_operation, WARM_UP_CALL_COUNT)
    call_count = math.ceil(round_seconds / max(call_seconds, 1e-5))
    private_times = []
    public_times = []
    for _ in range(round_count):
        private_times.append(time_operation(comparison.private_operation, call_count))
        public_times.append(time_operation(comparison.public_operation, call_count))
    gains = [
        public_time / private_time - 1
        for private_time, public_time in zip(private_times, public_times, strict=True)
    ]
    gain = statistics.median(gains)
    return (
        f"| {comparison.name} | {1e6 * statistics.median(private_times):,.0f} "
        f"| {1e6 * statistics.median(public_times):,.0f} "
        f"| {gain:+.1%} ({min(gains):+.0%} to {max(gains):+.0%}) "
        f"| {'private' if gain > MIN_GAIN else 'public'} |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description="Time private against public torch operators.")
    parser.add_argument("--rounds", type=int, default=15, help="measurements per implementation")
    parser.add_argument("--seconds", type=float, default=0.05, help="CPU time per measurement")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    torch.manual_seed(0)
    disable_heap_trimming()  # as in training, where large tensors cause no page faults
    comparisons = list(iterate_comparisons())
    print(f"torch {torch.__version__}, {torch.backends.cpu.get_cpu_capability()}\n")
    print("| Operator | Private, us | Public, us | Gain (range) | Choice |")
    print("|---|---|---|---|---|")
    for comparison in comparisons:
        print(run_comparison(comparison, arguments.rounds, arguments.seconds), flush=True)


if __name__ == "__main__":
    main()
