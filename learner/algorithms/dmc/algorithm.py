"""The Deep Monte-Carlo update: regress Q(state, move) on the targets of whole episodes."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from ....core.common.state import Arrays, StateDict
from ....core.doudizhu import LAYOUT
from ....core.doudizhu.network import QPlayer
from ....core.policies.numpy_network import Layer
from ...common.device import DeviceSpec
from ...common.optimizers import MuonWithAdam, ParameterGroup
from ...common.phase_timer import PhaseTimer
from ...common.tensors import copy_to_arrays, load_arrays, load_generator_state
from ...config.sections import DMCConfig, OptimizerConfig
from .actor import EpisodeBatch
from .q_network import QNetwork, Weights

ADAM_ONLY_PARTS = ("history", "teammate")
MINIBATCH_SIZE_STEP = 64


class DMC:
    """Owns the Q-network and its optimizer. `rng` shuffles the minibatches."""

    def __init__(
        self,
        *,
        layers: tuple[Layer, ...],
        initial_weights: Weights,
        config: DMCConfig,
        optimizer_config: OptimizerConfig,
        device_spec: DeviceSpec,
        rng: torch.Generator,
        timer: PhaseTimer,
    ) -> None:
        self.layers = layers
        self.config = config
        self.optimizer_config = optimizer_config
        self.device_spec = device_spec
        self._rng = rng
        self._timer = timer
        self._weights = {
            name: tensor.detach().to(device_spec.device).requires_grad_()
            for name, tensor in initial_weights.items()
        }
        self.network = QNetwork(layers, self._weights, device_spec.dtype)
        muon_parameters = [
            self._weights[f"{layer_index}.weight"]
            for layer_index, layer in enumerate(layers[:-1])
            if layer.part not in ADAM_ONLY_PARTS
        ]
        parameter_group = ParameterGroup(self._weights, muon_parameters)
        self._optimizer = MuonWithAdam([parameter_group], optimizer_config, device_spec)

    def update_network(self, batches: Sequence[EpisodeBatch], learning_rate_scale: float) -> float:
        """Train on the samples of `batches` for `epochs` passes; return the mean squared error."""
        obs = self._concatenate_on_device([batch.obs for batch in batches])
        move_features = self._concatenate_on_device([batch.move_features for batch in batches])
        targets = self._concatenate_on_device([batch.targets for batch in batches])
        sample_count = len(targets)
        squared_errors = []
        for _ in range(self.config.epochs):
            order = torch.randperm(sample_count, generator=self._rng).to(self.device_spec.device)
            for row_indices in _split_minibatches(order, min(self.config.minibatch, sample_count)):
                squared_error = self._update_on_minibatch(
                    obs.index_select(0, row_indices),
                    move_features.index_select(0, row_indices),
                    targets.index_select(0, row_indices),
                    learning_rate_scale,
                )
                squared_errors.append(squared_error)
        return torch.stack(squared_errors).mean().item()

    def _concatenate_on_device(self, arrays: list[np.ndarray]) -> Tensor:
        return torch.from_numpy(np.concatenate(arrays)).to(self.device_spec.device)

    def _update_on_minibatch(
        self, obs: Tensor, move_features: Tensor, targets: Tensor, learning_rate_scale: float
    ) -> Tensor:
        """Take one gradient step, and return the mean squared error.

        The loss is squared error, or cross-entropy for a bounded network. Both have the gradient
        Q - target with respect to the logit.
        """
        self._timer.end_phase("shuffle")
        logits = self.network.compute_logits(obs, move_features)
        if self.network.is_bounded:
            targets = targets.clamp(-1, 1)
        errors = self.network.apply_bound(logits.detach()) - targets
        self._timer.end_phase("forward")

        parameters = list(self._weights.values())
        gradients = torch.autograd.grad(logits, parameters, errors / len(errors))
        for parameter, gradient in zip(parameters, gradients, strict=True):
            parameter.grad = gradient
        self._timer.end_phase("backward")

        max_grad_norm = self.optimizer_config.max_grad_norm
        torch.nn.utils.clip_grad_norm_(parameters, max_grad_norm, foreach=True)
        self._optimizer.step(learning_rate_scale)
        self._timer.end_phase("optimizer")
        return errors.square().mean()

    def export_weights(self) -> Arrays:
        return copy_to_arrays(self._weights)

    def export_policy(self) -> QPlayer:
        return QPlayer(LAYOUT, self.layers, self.export_weights())

    def state_dict(self) -> StateDict:
        return {
            "weights": self.export_weights(),
            "optimizer": self._optimizer.state_dict(),
            "rng": self._rng.get_state().numpy(),
        }

    def load_state_dict(self, state: StateDict) -> None:
        load_arrays(self._weights, state["weights"])
        self._optimizer.load_state_dict(state["optimizer"])
        load_generator_state(self._rng, state["rng"])


def _split_minibatches(order: Tensor, target_size: int) -> tuple[Tensor, ...]:
    """Split `order` into equal minibatches of about `target_size` indices.

    Some indices repeat to make the size a multiple of MINIBATCH_SIZE_STEP, which limits the number
    of distinct tensor shapes.
    """
    minibatch_count = max(round(len(order) / target_size), 1)
    step_count = math.ceil(len(order) / (minibatch_count * MINIBATCH_SIZE_STEP))
    positions = torch.arange(
        minibatch_count * step_count * MINIBATCH_SIZE_STEP, device=order.device
    )
    return order[positions % len(order)].chunk(minibatch_count)
