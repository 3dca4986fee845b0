"""The built-in actor-critic network, and its export to a policy that numpy runs."""

from dataclasses import replace
from itertools import accumulate

import torch
from torch import Tensor, nn

from ...core.common.state import Arrays
from ...core.envs.base import Layout
from ...core.envs.specs import MirrorSymmetry
from ...core.policies.neural import NeuralPolicy, build_policy
from ...core.policies.numpy_network import build_mlp_layers, get_hidden_size
from ..common.tensors import copy_to_arrays
from ..config.sections import NetworkConfig
from .base import ActorCritic, PolicyInput
from .critic import compute_critic_value, create_critic
from .equivariance import MirrorEquivariance
from .mlp import Mlp, PerRoleMlp, create_mlp, get_hidden_matrices


class MlpActorCritic(ActorCritic):
    """An MLP actor. The value is its last output, unless there is a separate critic."""

    def __init__(
        self,
        layout: Layout,
        config: NetworkConfig,
        *,
        seed: int,
        roles: tuple[int, ...] = (),
        has_separate_critic: bool = False,
        critic_state_size: int = 0,
        mirror: MirrorSymmetry | None = None,
        noop_logits: tuple[float, ...] = (),
        initial_policy: NeuralPolicy | None = None,
    ) -> None:
        """Build the network on the CPU.

        `mirror` constrains the actor to be mirror-equivariant, and requires empty `roles`.
        `noop_logits` are the initial logits of choice 0 of the first heads.
        `initial_policy` gives the actor its architecture and weights, instead of `config`.
        """
        logit_count = sum(layout.heads)
        if initial_policy is None:
            policy_layers = build_mlp_layers(
                len(layout.features),
                [config.width] * config.depth,
                logit_count,
                config.activation,
                config.rnn_hidden_size,
            )
        else:
            policy_layers = initial_policy.layers
        super().__init__(layout, get_hidden_size(policy_layers), roles)
        self._config = config
        self._policy_layers = policy_layers
        self._logit_count = logit_count

        rng = torch.Generator().manual_seed(seed)
        self.critic: Mlp | PerRoleMlp | None = None
        actor_layers = policy_layers
        if has_separate_critic:
            self.critic = create_critic(layout, config, critic_state_size, roles, rng)
        else:
            output_layer = replace(policy_layers[-1], output_size=logit_count + 1)
            actor_layers = (*policy_layers[:-1], output_layer)
        self.actor = create_mlp(actor_layers, rng, roles)

        self.equivariance = None if mirror is None else MirrorEquivariance(mirror, actor_layers)
        self.symmetrize_weights()
        if initial_policy is None:
            self._init_noop_bias(noop_logits[: len(layout.heads)])
        else:
            self._load_initial_policy(initial_policy)

    def forward(self, inputs: PolicyInput) -> tuple[Tensor, Tensor, Tensor | None]:
        outputs, hidden_state = self.actor(inputs)
        if self.critic is not None:
            return outputs, compute_critic_value(self.critic, self._config, inputs), hidden_state
        # Both are views. The gradient of `split` is one concatenation, whereas that of two slices
        # would be the sum of two zero-filled tensors.
        logits, value = outputs.split_with_sizes((self._logit_count, 1), dim=1)
        return logits, value.squeeze(1), hidden_state

    def get_muon_parameters(self) -> list[nn.Parameter]:
        critic_matrices = [] if self.critic is None else get_hidden_matrices(self.critic)
        return critic_matrices + get_hidden_matrices(self.actor)

    def get_critic_parameters(self) -> list[nn.Parameter]:
        return [] if self.critic is None else list(self.critic.parameters())

    def export_weights(self) -> Arrays:
        weights: Arrays = {}
        for prefix, tensors in self._get_policy_tensors().items():
            for name, array in copy_to_arrays(tensors).items():
                weights[prefix + name] = array
        return weights

    def build_policy(self, weights: Arrays) -> NeuralPolicy:
        return build_policy(self.layout, self._policy_layers, weights, self.roles)

    def symmetrize_weights(self) -> None:
        if self.equivariance is not None:
            weights = {name: parameter.data for name, parameter in self.actor.named_parameters()}
            self.equivariance.symmetrize_tensors(weights)

    def symmetrize_gradients(self) -> None:
        if self.equivariance is not None:
            gradients = {
                name: parameter.grad
                for name, parameter in self.actor.named_parameters()
                if parameter.grad is not None
            }
            self.equivariance.symmetrize_tensors(gradients)

    def _get_policy_tensors(self) -> dict[str, dict[str, Tensor]]:
        """Return views of the actor's weights without the value output, for each role.

        The outer key is the role's prefix in a policy file: "ROLE/", or "" for shared parameters.
        """
        if not self.roles:
            return {"": self._remove_value_output(self.actor)}
        return {f"{role}/": self._remove_value_output(mlp) for role, mlp in enumerate(self.actor)}

    def _remove_value_output(self, mlp: nn.Module) -> dict[str, Tensor]:
        tensors = mlp.state_dict()
        views = {}
        for layer_index, layer in enumerate(self._policy_layers):
            for parameter_name, shape in layer.parameter_shapes.items():
                name = f"{layer_index}.{parameter_name}"
                views[name] = tensors[name][: shape[0]]
        return views

    def _init_noop_bias(self, noop_logits: tuple[float, ...]) -> None:
        head_offsets = list(accumulate(self.layout.heads, initial=0))
        noop_indices = head_offsets[: len(noop_logits)]
        for tensors in self._get_policy_tensors().values():
            output_bias = tensors[f"{len(self._policy_layers) - 1}.bias"]
            output_bias[noop_indices] = output_bias.new_tensor(noop_logits)

    def _load_initial_policy(self, policy: NeuralPolicy) -> None:
        """Copy the weights of `policy`. If its agents share them, they initialize every role."""
        for prefix, tensors in self._get_policy_tensors().items():
            source_prefix = prefix if policy.roles else ""
            for name, tensor in tensors.items():
                tensor.copy_(torch.tensor(policy.arrays[source_prefix + name]))
        # Symmetrizing a policy that was trained without the constraint would destroy it.
        if self.equivariance and not self.equivariance.is_symmetric(self.actor.state_dict()):
            self.equivariance = None
