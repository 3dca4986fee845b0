"""Dou Dizhu's Q-network in torch. `core/doudizhu/network.py` defines its structure."""

import math
from typing import NamedTuple

import torch
from torch import Tensor
from torch.func import functional_call

from ....core.common.errors import UserError
from ....core.doudizhu.network import QArchitecture, QPlayer, run_q_network
from ....core.policies.base import Policy
from ....core.policies.numpy_network import Layer
from ...config.sections import DMC_SHAPE_SETTINGS, DMCConfig, NetworkConfig
from ...networks.fused_linear import apply_linear
from ...networks.mlp import init_parameters

Weights = dict[str, Tensor]  # by their names in a policy file

PART_INIT_GAINS = {"state": math.sqrt(2), "trunk": math.sqrt(2), "history": 0.5, "teammate": 0.5}
DEFAULT_INIT_GAIN = 1
OUTPUT_INIT_GAIN = 0.01


def build_layers(network_config: NetworkConfig, config: DMCConfig) -> tuple[Layer, ...]:
    return _get_architecture(network_config, config).build_layers()


def _get_architecture(network_config: NetworkConfig, config: DMCConfig) -> QArchitecture:
    return QArchitecture(
        width=network_config.width,
        depth=network_config.depth,
        rnn_hidden_size=network_config.rnn_hidden_size,
        teammate=config.teammate,
        is_bounded=config.objective == "wp",
    )


def copy_policy_weights(
    policy: Policy, network_config: NetworkConfig, config: DMCConfig
) -> Weights:
    """Return the weights of the `--init` policy, whose objective may differ from the run's."""
    if not isinstance(policy, QPlayer):
        raise UserError(f"--init takes a trained policy, and {network_config.init} is scripted")
    architecture = _get_architecture(network_config, config)
    for name in DMC_SHAPE_SETTINGS:
        policy_value = getattr(policy.architecture, name)
        if getattr(architecture, name) != policy_value:
            raise UserError(
                f"--init decides {name}, which is {policy_value} in {network_config.init}, "
                f"not {getattr(architecture, name)}; remove --{name.replace('_', '-')}"
            )
    return {name: torch.tensor(array) for name, array in policy.arrays.items()}


def init_weights(layers: tuple[Layer, ...], rng: torch.Generator) -> Weights:
    weights: Weights = {}
    for layer_index, layer in enumerate(layers):
        gain = PART_INIT_GAINS.get(layer.part, DEFAULT_INIT_GAIN)
        if layer.output_size == 1:
            gain = OUTPUT_INIT_GAIN
        for name, parameter in init_parameters(layer, gain, rng).items():
            weights[f"{layer_index}.{name}"] = parameter
    return weights


class _LayerWeights(NamedTuple):
    layer: Layer
    parameters: list[Tensor]  # in the order of `layer.parameter_shapes`


class QNetwork:
    """Computes in `dtype`, but the output layer in float32: two moves may differ by very little."""

    def __init__(self, layers: tuple[Layer, ...], weights: Weights, dtype: torch.dtype) -> None:
        self.is_bounded = layers[-1].activation == "tanh"
        self._dtype = dtype
        output_index = len(layers) - 1
        self._output_weight = weights[f"{output_index}.weight"]
        self._output_bias = weights[f"{output_index}.bias"]
        self._parts: dict[str, list[_LayerWeights]] = {}
        for layer_index, layer in enumerate(layers[:output_index]):
            parameters = [weights[f"{layer_index}.{name}"] for name in layer.parameter_shapes]
            if not parameters[0].requires_grad:  # constant weights are cast only once
                parameters = [parameter.to(dtype) for parameter in parameters]
            self._parts.setdefault(layer.part, []).append(_LayerWeights(layer, parameters))

    def compute_logits(
        self, obs: Tensor, move_features: Tensor, turn_indices: Tensor | slice = slice(None)
    ) -> Tensor:
        """Return each move's Q-value before the bound. By default, each turn has one move."""
        return run_q_network(
            apply_part=self._apply_part,
            apply_relu=torch.relu,
            part_names=self._parts,
            obs=obs,
            move_features=move_features,
            turn_indices=turn_indices,
        )

    def apply_bound(self, logits: Tensor) -> Tensor:
        """Convert logits to Q-values."""
        return logits.tanh() if self.is_bounded else logits

    def _apply_part(self, part: str, inputs: Tensor) -> Tensor:
        activations = inputs.to(self._dtype)
        for layer, parameters in self._parts.get(part, ()):
            if layer.kind == "lstm":
                activations = _apply_lstm(activations, parameters, layer.output_size)
            else:
                weight, bias = parameters
                activations = apply_linear(activations, weight, bias, layer.activation)
        if part != "head":
            return activations
        return torch.nn.functional.linear(
            activations.float(), self._output_weight, self._output_bias
        )


def _apply_lstm(inputs: Tensor, parameters: list[Tensor], hidden_size: int) -> Tensor:
    """Return the last hidden state of an LSTM over `[row, time, input]`, from a zero state."""
    lstm = torch.nn.LSTM(inputs.shape[2], hidden_size, batch_first=True, device="meta")
    lstm.train(torch.is_grad_enabled())
    weights = {
        name: parameter.to(inputs.dtype)
        for name, parameter in zip(lstm.state_dict(), parameters, strict=True)
    }
    _, (final_hidden_state, _) = functional_call(lstm, weights, inputs)
    return final_hidden_state[0]
