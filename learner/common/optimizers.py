"""The optimizer of PPO and DMC: Muon for the hidden weight matrices, and Adam for the rest."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from ...core.common.errors import UserError
from ...core.common.state import StateDict
from ..config.sections import OptimizerConfig
from .device import DeviceSpec
from .muon import Muon
from .tensors import Scalar, copy_to_arrays, load_arrays

MOMENTUM = 0.9
ADAM_BETAS = (MOMENTUM, 0.99)
ADAM_EPSILON = 1e-6


@dataclass(frozen=True)
class ParameterGroup:
    """Named `parameters` that learn at `learning_rate_scale` times the configured rates.

    `muon_parameters` is the subset that Muon updates, if the config selects Muon.
    """

    parameters: Mapping[str, Tensor]
    muon_parameters: Sequence[Tensor]
    learning_rate_scale: float = 1.0


class MuonWithAdam:
    """Steps both optimizers together. Its state is keyed by parameter name."""

    def __init__(
        self, groups: Sequence[ParameterGroup], config: OptimizerConfig, device_spec: DeviceSpec
    ) -> None:
        self._groups = groups
        self._config = config
        adam_groups: list[dict[str, Any]] = []
        muon_groups: list[dict[str, Any]] = []
        for group in groups:
            muon_parameters = list(group.muon_parameters) if config.optimizer == "muon" else []
            muon_set = set(muon_parameters)
            adam_parameters = [
                parameter for parameter in group.parameters.values() if parameter not in muon_set
            ]
            adam_groups.append(
                {
                    "params": adam_parameters,
                    "initial_lr": group.learning_rate_scale * config.learning_rate,
                    # A CUDA graph sees a new learning rate only if it reads it from a tensor.
                    "lr": torch.tensor(0.0, device=device_spec.device),
                }
            )
            if muon_parameters:
                muon_learning_rate = group.learning_rate_scale * config.muon_learning_rate
                muon_groups.append({"params": muon_parameters, "initial_lr": muon_learning_rate})

        self._adam = _create_adam(adam_groups, device_spec)
        self._muon: Muon | None = None
        if muon_groups:
            self._muon = Muon(
                muon_groups,
                lr=config.muon_learning_rate,
                momentum=MOMENTUM,
                weight_decay=config.weight_decay,
                dtype=device_spec.dtype,
            )
            self._muon.update_parameters = device_spec.compile_function(
                self._muon.update_parameters
            )

    def get_learning_rate(self, learning_rate_scale: float) -> float:
        """Return Adam's learning rate for the first group, in `step(learning_rate_scale)`."""
        group_scale = self._groups[0].learning_rate_scale
        return learning_rate_scale * self._config.learning_rate * group_scale

    def step(self, learning_rate_scale: Scalar) -> None:
        """Update each parameter from its `grad`, at `learning_rate_scale` times its base rate."""
        for group in self._adam.param_groups:
            group["lr"].fill_(group["initial_lr"]).mul_(learning_rate_scale)
        self._adam.step()
        if self._muon is not None:
            for group in self._muon.param_groups:
                group["lr"] = learning_rate_scale * group["initial_lr"]
            self._muon.step()

    def state_dict(self) -> StateDict:
        return {name: copy_to_arrays(tensors) for name, tensors in self._get_state().items()}

    def load_state_dict(self, state: StateDict) -> None:
        for name, tensors in self._get_state().items():
            if name not in state:
                raise UserError(
                    f"the checkpoint has no optimizer state for the parameter {name}; "
                    "resume with the network that the run started with"
                )
            load_arrays(tensors, state[name])

    def _get_state(self) -> dict[str, dict[str, Tensor]]:
        """Return each parameter's live state tensors, in the order of the groups' parameters."""
        states = dict(self._adam.state)
        if self._muon is not None:
            states.update(self._muon.state)
        return {
            name: states[parameter]
            for group in self._groups
            for name, parameter in group.parameters.items()
        }


def _create_adam(param_groups: list[dict[str, Any]], device_spec: DeviceSpec) -> torch.optim.Adam:
    adam = torch.optim.Adam(
        param_groups, betas=ADAM_BETAS, eps=ADAM_EPSILON, fused=True, capturable=device_spec.is_gpu
    )
    # Adam would allocate its state in the first step, but a checkpoint is loaded before that.
    for group in adam.param_groups:
        for parameter in group["params"]:
            adam.state[parameter] = {
                "step": torch.zeros((), dtype=torch.float32, device=parameter.device),
                "exp_avg": torch.zeros_like(parameter),
                "exp_avg_sq": torch.zeros_like(parameter),
            }
    return adam
