"""An actor-critic whose actor is a user's torch module, exported to numpy if it is a plain MLP."""

import copy
import warnings
from dataclasses import replace
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, fx, nn

from ...core.common.errors import UserError
from ...core.common.state import Arrays
from ...core.envs.base import Layout
from ...core.policies.neural import MlpPolicy
from ...core.policies.numpy_network import Activation, Layer
from ...core.storage.run_directory import NETWORK_FILE
from ..common.tensors import copy_to_arrays
from ..config.sections import NetworkConfig, NetworkFactory
from .base import ActorCritic, ExportedPolicy, PolicyInput, TorchPolicy
from .critic import compute_critic_value, create_critic
from .mlp import get_hidden_matrices

EXPORTABLE_ACTIVATIONS: dict[str, Activation] = {"relu": "relu", "tanh": "tanh"}
TEST_ROW_COUNT = 8  # random observations on which a new module is checked
EXPORT_TOLERANCE = 1e-4  # between the logits of the module and those of its export


class NoExportWarning(UserWarning):
    """The network will train, but it cannot be saved as a policy that numpy runs."""


class _ExportError(Exception):
    """Its message is the reason why the module cannot be exported."""


class CustomActor(nn.Module):
    """Holds the user's `module`, which always runs in float32.

    `layers` describes it as an MLP, and is empty if it cannot be exported.
    """

    def __init__(self, network_factory: NetworkFactory, layout: Layout, seed: int) -> None:
        super().__init__()
        feature_count = len(layout.features)
        logit_count = sum(layout.heads)
        with torch.random.fork_rng([]):
            torch.manual_seed(seed)
            module = network_factory(feature_count, logit_count)
            test_obs = torch.randn(TEST_ROW_COUNT, feature_count)
        if not isinstance(module, nn.Module):
            raise UserError(f"network must return a torch.nn.Module, not {type(module).__name__}")
        # With dropout or batch statistics, the action probabilities for one observation would
        # differ between the rollout and the update.
        self.module = module.eval()
        test_logits = module(test_obs)
        if getattr(test_logits, "shape", None) != (TEST_ROW_COUNT, logit_count):
            raise UserError(
                f"the network must map observations [row, {feature_count}] "
                f"to logits [row, {logit_count}]"
            )

        try:
            self.layers, self._linear_modules = _trace_layers(module)
            self._check_export(layout, test_obs, test_logits.detach())
        except _ExportError as error:
            self.layers = ()
            self._linear_modules = []
            warnings.warn(
                f"this network will not export to numpy, because {error}. The run directory will "
                f"hold its state_dict as {NETWORK_FILE}, and no policy file",
                NoExportWarning,
                stacklevel=2,
            )

    def forward(self, obs: Tensor) -> Tensor:
        return self.module(obs.float())

    def export_weights(self) -> Arrays:
        """Return the arrays of `layers`, or the module's state_dict if there are no layers."""
        if not self.layers:
            return copy_to_arrays(self.module.state_dict())
        tensors: dict[str, Tensor] = {}
        for layer_index, linear in enumerate(self._linear_modules):
            bias = torch.zeros(linear.out_features) if linear.bias is None else linear.bias
            tensors[f"{layer_index}.weight"] = linear.weight
            tensors[f"{layer_index}.bias"] = bias
        return copy_to_arrays(tensors)

    def _check_export(self, layout: Layout, obs: Tensor, expected_logits: Tensor) -> None:
        """Detect what tracing does not show, such as a forward hook."""
        policy = MlpPolicy(layout, self.layers, self.export_weights())
        logits = policy.compute_logits(obs.numpy(), hidden_state=np.empty(0))
        if not np.allclose(logits, expected_logits, atol=EXPORT_TOLERANCE):
            raise _ExportError("its layers alone do not reproduce its logits")


class CustomActorCritic(ActorCritic):
    """The actor is `network_factory(feature_count, logit_count)`; `config` gives the critic."""

    def __init__(
        self,
        layout: Layout,
        config: NetworkConfig,
        network_factory: NetworkFactory,
        *,
        seed: int,
        critic_state_size: int = 0,
    ) -> None:
        super().__init__(layout)
        self._config = config
        rng = torch.Generator().manual_seed(seed)
        self.critic = create_critic(layout, config, critic_state_size, roles=(), rng=rng)
        self.actor = CustomActor(network_factory, layout, seed)

    def forward(self, inputs: PolicyInput) -> tuple[Tensor, Tensor, None]:
        logits = self.actor(inputs.obs)
        return logits, compute_critic_value(self.critic, self._config, inputs), None

    def get_muon_parameters(self) -> list[nn.Parameter]:
        return get_hidden_matrices(self.critic) + get_hidden_matrices(self.actor)

    def get_critic_parameters(self) -> list[nn.Parameter]:
        return list(self.critic.parameters())

    def export_weights(self) -> Arrays:
        return self.actor.export_weights()

    def build_policy(self, weights: Arrays) -> ExportedPolicy:
        if self.actor.layers:
            return MlpPolicy(self.layout, self.actor.layers, weights)
        return TorchPolicy(self.layout, copy.deepcopy(self.actor.module).cpu(), weights)


def _trace_layers(module: nn.Module) -> tuple[tuple[Layer, ...], list[nn.Linear]]:
    """Return the layers of a `module` that is one chain of Linear, ReLU and Tanh."""
    try:
        traced_module = fx.symbolic_trace(nn.Sequential(module))
    except Exception as error:  # tracing runs the user's code on proxy objects
        raise _ExportError(f"torch.fx cannot trace it ({error})") from None
    layers: list[Layer] = []
    linear_modules: list[nn.Linear] = []
    nodes = list(traced_module.graph.nodes)[:-1]  # the last node only returns the output
    for previous_node, node in pairwise(nodes):
        is_module = node.op == "call_module"
        operation = traced_module.get_submodule(node.target) if is_module else node.target
        name = _get_operation_name(operation)
        activation = EXPORTABLE_ACTIVATIONS.get(name.lower())
        is_chained = node.all_input_nodes == [previous_node]
        follows_linear = bool(layers) and layers[-1].activation == "none"
        if is_chained and type(operation) is nn.Linear:
            layers.append(Layer(operation.in_features, operation.out_features, "none"))
            linear_modules.append(operation)
        elif is_chained and follows_linear and activation is not None:
            layers[-1] = replace(layers[-1], activation=activation)
        else:
            raise _ExportError(f"{name} is not part of one chain of Linear, ReLU and Tanh")
    return tuple(layers), linear_modules


def _get_operation_name(operation: object) -> str:
    """`operation` is the name of a tensor method, a function or a module."""
    if isinstance(operation, str):
        return operation
    return getattr(operation, "__name__", type(operation).__name__)
