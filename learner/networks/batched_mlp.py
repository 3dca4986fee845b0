"""One MLP per agent, evaluated as batched matrix products, with Adam state and target weights."""

import math

import torch
from torch import Tensor
from torch.optim.adam import adam

from ...core.common.state import Arrays, StateDict
from ...core.policies.numpy_network import Layer
from ..common.tensors import copy_to_arrays, load_arrays

OUTPUT_INIT_BOUND = 3e-3  # as in the DDPG paper, so that the initial outputs are near zero
ADAM_BETA1 = 0.9
ADAM_BETA2 = 0.999
ADAM_EPSILON = 1e-8


class BatchedMlp:
    """`weights` is `[role, parameter]`, so one update of all the networks is a few operations.

    Agent `i` uses the row `roles[i]`. `target_weights` is a Polyak average of `weights`.
    """

    def __init__(
        self,
        layers: tuple[Layer, ...],
        roles: tuple[int, ...],
        rng: torch.Generator,
        device: torch.device,
    ) -> None:
        self.layers = layers
        self.role_count = max(roles) + 1
        self._roles = list(roles)
        self._parameter_sizes: list[int] = []  # each layer's weight, and then its bias
        for layer in layers:
            self._parameter_sizes += [layer.input_size * layer.output_size, layer.output_size]

        initial_weights = self._sample_initial_weights(rng)
        self.weights = initial_weights.to(device, copy=True).requires_grad_()
        self.target_weights = initial_weights.to(device)
        self._exp_avg = torch.zeros_like(self.target_weights)
        self._exp_avg_sq = torch.zeros_like(self.target_weights)
        self._step_count = torch.zeros((), device=device)

    def _sample_initial_weights(self, rng: torch.Generator) -> Tensor:
        """Sample uniformly within ±1/sqrt(fan_in), or ±OUTPUT_INIT_BOUND in the last layer."""
        layer_bounds = [1 / math.sqrt(layer.input_size) for layer in self.layers[:-1]]
        layer_bounds.append(OUTPUT_INIT_BOUND)
        parameter_bounds = torch.tensor(layer_bounds).repeat_interleave(2)
        bounds = parameter_bounds.repeat_interleave(torch.tensor(self._parameter_sizes))
        return bounds * (2 * torch.rand((self.role_count, len(bounds)), generator=rng) - 1)

    def _split_layers(self, weights: Tensor) -> list[tuple[Tensor, Tensor]]:
        """Return each layer's weight `[role, output, input]` and bias `[role, output, 1]`."""
        parameters = weights.split(self._parameter_sizes, 1)
        return [
            (weight.unflatten(1, (layer.output_size, -1)), bias[..., None])
            for layer, weight, bias in zip(
                self.layers, parameters[::2], parameters[1::2], strict=True
            )
        ]

    def forward(self, inputs: Tensor, weights: Tensor) -> Tensor:
        """Map `[agent, input, row]` to float32 `[agent, output, row]`, in the dtype of `inputs`.

        `weights` is `self.weights`, a detached view of it, or `self.target_weights`.
        """
        agent_weights = weights if self.role_count == len(self._roles) else weights[self._roles]
        layer_parameters = self._split_layers(agent_weights.to(inputs.dtype))
        activations = inputs
        for layer, (weight, bias) in zip(self.layers, layer_parameters, strict=True):
            activations = torch.baddbmm(bias, weight, activations)
            if layer.activation == "relu":
                activations = activations.relu_()
            elif layer.activation == "tanh":
                activations = activations.tanh_()
        return activations.float()

    @torch.no_grad()
    def apply_gradient(
        self, gradient: Tensor, *, learning_rate: float, max_grad_norm: float, tau: float
    ) -> None:
        """Clip each role's gradient, take an Adam step, and move the target by `tau` of the gap."""
        clip_scale = (max_grad_norm / gradient.norm(dim=1, keepdim=True)).clamp(max=1)
        adam(
            params=[self.weights],
            grads=[gradient * clip_scale],
            exp_avgs=[self._exp_avg],
            exp_avg_sqs=[self._exp_avg_sq],
            max_exp_avg_sqs=[],
            state_steps=[self._step_count],
            fused=True,
            amsgrad=False,
            maximize=False,
            beta1=ADAM_BETA1,
            beta2=ADAM_BETA2,
            eps=ADAM_EPSILON,
            weight_decay=0.0,
            lr=learning_rate,
        )
        self.target_weights.lerp_(self.weights, tau)

    def export_weights(self, role: int) -> Arrays:
        """Return copies of one role's parameters, by their names in a policy file."""
        arrays = {}
        for layer_index, (weight, bias) in enumerate(
            self._split_layers(self.weights.detach().cpu())
        ):
            arrays[f"{layer_index}.weight"] = weight[role].numpy().copy()
            arrays[f"{layer_index}.bias"] = bias[role, :, 0].numpy().copy()
        return arrays

    def _get_state_tensors(self) -> dict[str, Tensor]:
        return {
            "weights": self.weights.detach(),
            "target_weights": self.target_weights,
            "exp_avg": self._exp_avg,
            "exp_avg_sq": self._exp_avg_sq,
            "step": self._step_count,
        }

    def state_dict(self) -> StateDict:
        return copy_to_arrays(self._get_state_tensors())

    def load_state_dict(self, state: StateDict) -> None:
        load_arrays(self._get_state_tensors(), state)
