"""A network as a list of layers, and its forward pass in numpy."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from ..common.runtime import disable_heap_trimming
from ..common.state import Arrays
from .normalization import check_float_array

Activation = Literal["relu", "tanh", "none"]
LayerKind = Literal["dense", "gru", "lstm"]

_GATE_COUNTS = {"gru": 3, "lstm": 4}
_IN_PLACE_ACTIVATIONS: dict[Activation, Callable[[np.ndarray], np.ndarray]] = {
    "relu": lambda x: np.maximum(x, 0, out=x),
    "tanh": lambda x: np.tanh(x, out=x),
    "none": lambda x: x,
}


@dataclass(frozen=True)
class Layer:
    """`activation(x @ weight.T + bias)`, or a GRU or an LSTM with torch's equations.

    A GRU carries its hidden state from one step to the next. An LSTM reads a whole sequence
    `[row, time, input]` from a zero state, and returns its last output.
    """

    input_size: int
    output_size: int
    activation: Activation
    kind: LayerKind = "dense"
    part: str = ""  # the subnetwork, in a network that is not a single chain of layers

    @property
    def parameter_shapes(self) -> dict[str, tuple[int, ...]]:
        """The shape of each parameter. The array of layer `i` is named `i.NAME`.

        `memory_weight` and `memory_bias` are the hidden-to-hidden parameters.
        """
        if self.kind == "dense":
            return {"weight": (self.output_size, self.input_size), "bias": (self.output_size,)}
        gate_size = _GATE_COUNTS[self.kind] * self.output_size
        return {
            "weight": (gate_size, self.input_size),
            "memory_weight": (gate_size, self.output_size),
            "bias": (gate_size,),
            "memory_bias": (gate_size,),
        }


def build_mlp_layers(
    input_size: int,
    hidden_sizes: Sequence[int],
    output_size: int,
    activation: Activation,
    rnn_hidden_size: int = 0,
) -> tuple[Layer, ...]:
    """Return an MLP with a linear output. A nonzero `rnn_hidden_size` inserts a GRU before it."""
    layers = []
    for hidden_size in hidden_sizes:
        layers.append(Layer(input_size, hidden_size, activation))
        input_size = hidden_size
    if rnn_hidden_size:
        layers.append(Layer(input_size, rnn_hidden_size, "none", "gru"))
        input_size = rnn_hidden_size
    return (*layers, Layer(input_size, output_size, "none"))


def get_hidden_size(layers: Sequence[Layer]) -> int:
    """Return the size of the recurrent state that `layers` carry between steps."""
    return sum(layer.output_size for layer in layers if layer.kind == "gru")


class NumpyNetwork:
    """Runs `layers` with the parameters in `arrays`, which it validates and copies."""

    def __init__(self, layers: Sequence[Layer], arrays: Arrays) -> None:
        disable_heap_trimming()
        self._layers = [
            (layer, _load_parameters(layer, layer_index, arrays))
            for layer_index, layer in enumerate(layers)
        ]

    def forward(
        self, inputs: np.ndarray, hidden_state: np.ndarray | None = None, part: str = ""
    ) -> np.ndarray:
        """Apply the layers of `part` to `inputs`. A GRU updates `hidden_state` in place."""
        x = inputs
        for layer, parameters in self._layers:
            if layer.part != part:
                continue
            x = x @ parameters["weight"]
            x += parameters["bias"]
            if layer.kind == "gru":
                assert hidden_state is not None, "a GRU layer needs hidden_state"
                x = _apply_gru(x, hidden_state, parameters)
            elif layer.kind == "lstm":
                x = _apply_lstm(x, parameters)
            x = _IN_PLACE_ACTIVATIONS[layer.activation](x)
        return x


def _load_parameters(layer: Layer, layer_index: int, arrays: Arrays) -> Arrays:
    """Return contiguous, transposed copies of one layer's arrays."""
    parameters = {}
    for parameter_name, shape in layer.parameter_shapes.items():
        array_name = f"{layer_index}.{parameter_name}"
        check_float_array(arrays, array_name, shape)
        parameters[parameter_name] = arrays[array_name].T.copy()
    return parameters


def _sigmoid(x: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(0.5 * x)


def _apply_gru(input_gates: np.ndarray, hidden_state: np.ndarray, parameters: Arrays) -> np.ndarray:
    """Advance `hidden_state` one step. `input_gates` is the projected input `[row, 3 * size]`."""
    size = hidden_state.shape[1]
    hidden_gates = hidden_state @ parameters["memory_weight"] + parameters["memory_bias"]
    gates = _sigmoid(input_gates[:, :-size] + hidden_gates[:, :-size])
    reset_gate = gates[:, :size]
    update_gate = gates[:, size:]
    candidate = np.tanh(input_gates[:, -size:] + reset_gate * hidden_gates[:, -size:])
    output = candidate + update_gate * (hidden_state - candidate)
    hidden_state[:] = output
    return output


def _apply_lstm(input_gates: np.ndarray, parameters: Arrays) -> np.ndarray:
    """Return the last output. `input_gates` is the projected input `[row, time, 4 * size]`."""
    size = len(parameters["memory_weight"])
    output = np.zeros((len(input_gates), size), np.float32)
    cell = np.zeros_like(output)
    for step_gates in input_gates.swapaxes(0, 1):
        gates = step_gates + output @ parameters["memory_weight"] + parameters["memory_bias"]
        gates = gates.reshape(-1, _GATE_COUNTS["lstm"], size).swapaxes(0, 1)
        input_gate, forget_gate, candidate, output_gate = gates
        cell = _sigmoid(forget_gate) * cell + _sigmoid(input_gate) * np.tanh(candidate)
        output = _sigmoid(output_gate) * np.tanh(cell)
    return output
