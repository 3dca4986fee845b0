"""A multilayer perceptron with an optional GRU, built from the layer list of a policy file."""

import math

import torch
from torch import Tensor, nn

from ...core.policies.device_policy import create_gru_cell
from ...core.policies.numpy_network import Layer
from ..common.tensors import is_eager_on_cpu
from .base import MAX_MASKED_ROLE_COUNT, PolicyInput
from .fused_linear import apply_activation, apply_linear, round_up_batch_size

# The gains of the orthogonal initialization.
HIDDEN_GAIN = math.sqrt(2)
GRU_GAIN = 1.0
OUTPUT_GAIN = 0.01


def init_parameters(layer: Layer, gain: float, rng: torch.Generator) -> dict[str, nn.Parameter]:
    """Return the parameters of `layer`: orthogonal weights scaled by `gain`, and zero biases."""
    parameters = {}
    for name, shape in layer.parameter_shapes.items():
        values = torch.zeros(shape)
        if values.ndim == 2:
            nn.init.orthogonal_(values, gain, rng)  # pyright: ignore[reportArgumentType]
        parameters[name] = nn.Parameter(values)
    return parameters


def get_hidden_matrices(network: nn.Module) -> list[nn.Parameter]:
    """Return the trainable weight matrices of `network`, or of each role, except the last one."""
    if isinstance(network, PerRoleMlp):
        return [matrix for mlp in network for matrix in get_hidden_matrices(mlp)]
    matrices = [parameter for parameter in network.parameters() if parameter.ndim == 2]
    return [matrix for matrix in matrices[:-1] if matrix.requires_grad]


class Mlp(nn.ModuleList):
    """Computes in the dtype of its input, except that a GRU computes in float32."""

    def __init__(self, layers: tuple[Layer, ...], rng: torch.Generator) -> None:
        super().__init__()
        # Indexing torch's containers takes longer than a small layer, so `forward` reads this list.
        self._layers: list[tuple[Layer, list[nn.Parameter]]] = []
        self._gru_cells: list[nn.GRUCell] = []  # at most one; a list registers no parameter twice
        gains = [GRU_GAIN if layer.kind == "gru" else HIDDEN_GAIN for layer in layers[:-1]]
        for layer, gain in zip(layers, [*gains, OUTPUT_GAIN], strict=True):
            parameters = init_parameters(layer, gain, rng)
            self.append(nn.ParameterDict(parameters))
            self._layers.append((layer, list(parameters.values())))
            if layer.kind == "gru":
                self._gru_cells.append(create_gru_cell(list(parameters.values())))

    def forward(self, inputs: PolicyInput) -> tuple[Tensor, Tensor | None]:
        """Return the float32 outputs for `inputs.obs`, and each sequence's last hidden state."""
        features = inputs.obs
        last_hidden_state = None
        for layer, parameters in self._layers:
            if layer.kind == "gru":
                hidden_states = _unroll_gru(features.float(), inputs, self._gru_cells[0])
                activations = apply_activation(hidden_states.flatten(0, 1), layer.activation)
                features = activations.to(features.dtype)
                last_hidden_state = hidden_states[:, -1]
            else:
                weight, bias = parameters
                features = apply_linear(features, weight, bias, layer.activation)
        return features.float(), last_hidden_state


class PerRoleMlp(nn.ModuleList):
    """One `Mlp` per role. Each row, or sequence, goes through that of `roles[agent_index]`."""

    def __init__(
        self, layers: tuple[Layer, ...], rng: torch.Generator, roles: tuple[int, ...]
    ) -> None:
        super().__init__(Mlp(layers, rng) for _ in range(max(roles) + 1))
        self.roles = nn.Buffer(torch.tensor(roles), persistent=False)
        self._output_size = layers[-1].output_size

    def forward(self, inputs: PolicyInput) -> tuple[Tensor, Tensor | None]:
        """Return the float32 outputs for `inputs.obs`, and each sequence's last hidden state."""
        assert inputs.agent_index is not None
        if not is_eager_on_cpu(inputs.obs) and len(self) <= MAX_MASKED_ROLE_COUNT:
            return self.compute_masked_outputs(inputs)
        sequence_length = 1
        last_hidden_state = None
        if inputs.hidden_state is not None:
            sequence_length = len(inputs.obs) // len(inputs.hidden_state)
            last_hidden_state = inputs.hidden_state.clone()
        sequence_roles = self.roles[inputs.agent_index[::sequence_length]]
        output_shape = (len(sequence_roles), sequence_length, self._output_size)
        outputs = inputs.obs.new_zeros(output_shape, dtype=torch.float32)

        for role, mlp in enumerate(self):
            sequence_indices = (sequence_roles == role).nonzero()[:, 0]
            sequence_count = len(sequence_indices)
            if sequence_count == 0:
                continue
            padding = round_up_batch_size(sequence_count) - sequence_count
            padded_indices = nn.functional.pad(sequence_indices, (0, padding))
            role_inputs = _select_sequences(inputs, padded_indices, sequence_length)
            role_outputs, role_hidden_state = mlp(role_inputs)
            role_outputs = role_outputs.unflatten(0, (-1, sequence_length))
            outputs[sequence_indices] = role_outputs[:sequence_count]
            if last_hidden_state is not None:
                last_hidden_state[sequence_indices] = role_hidden_state[:sequence_count]
        return outputs.flatten(0, 1), last_hidden_state

    def compute_masked_outputs(self, inputs: PolicyInput) -> tuple[Tensor, Tensor | None]:
        """`forward` with static shapes: every role runs all rows, and keeps only its own."""
        row_roles = self.roles[inputs.agent_index]
        first_mlp, *other_mlps = self
        outputs, last_hidden_state = first_mlp(inputs)
        for role, mlp in enumerate(other_mlps, start=1):
            has_role = (row_roles == role)[:, None]
            role_outputs, role_hidden_state = mlp(inputs)
            outputs = torch.where(has_role, role_outputs, outputs)
            if last_hidden_state is not None:
                has_role = has_role[:: len(outputs) // len(last_hidden_state)]
                last_hidden_state = torch.where(has_role, role_hidden_state, last_hidden_state)
        return outputs, last_hidden_state


def create_mlp(
    layers: tuple[Layer, ...], rng: torch.Generator, roles: tuple[int, ...]
) -> Mlp | PerRoleMlp:
    """Return one MLP per role, or a single shared MLP if `roles` is empty."""
    return PerRoleMlp(layers, rng, roles) if roles else Mlp(layers, rng)


def _select_sequences(
    inputs: PolicyInput, sequence_indices: Tensor, sequence_length: int
) -> PolicyInput:
    def select_rows(rows: Tensor) -> Tensor:
        return rows.unflatten(0, (-1, sequence_length))[sequence_indices].flatten(0, 1)

    if inputs.hidden_state is None or inputs.is_first is None:
        return PolicyInput(select_rows(inputs.obs))
    return PolicyInput(
        obs=select_rows(inputs.obs),
        hidden_state=inputs.hidden_state[sequence_indices],
        is_first=select_rows(inputs.is_first),
    )


def _unroll_gru(features: Tensor, inputs: PolicyInput, cell: nn.GRUCell) -> Tensor:
    """Return the hidden state after each row of `features`, as `[sequence, time, hidden_size]`."""
    hidden_state = inputs.hidden_state
    assert hidden_state is not None
    assert inputs.is_first is not None
    sequence_shape = (len(hidden_state), -1)
    features_by_step = features.unflatten(0, sequence_shape).unbind(1)
    is_continuing_by_step = (~inputs.is_first).unflatten(0, sequence_shape).unbind(1)
    hidden_states = []
    for step_features, is_continuing in zip(features_by_step, is_continuing_by_step, strict=True):
        previous_state = hidden_state * is_continuing[:, None]
        hidden_state = cell(step_features, previous_state)
        hidden_states.append(hidden_state)
    return torch.stack(hidden_states, 1)
