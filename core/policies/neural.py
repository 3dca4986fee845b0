"""Trained policies, which a policy file can hold."""

import numpy as np
from numpy.typing import ArrayLike

from ..common.errors import UserError
from ..common.state import Arrays
from ..envs.base import Layout
from .base import Policy, StochasticPolicy
from .normalization import check_obs_statistics, has_obs_statistics, normalize_obs
from .numpy_network import Layer, NumpyNetwork, get_hidden_size


class NeuralPolicy(Policy):
    """A policy that is defined by a list of layers and their parameter arrays."""

    layers: tuple[Layer, ...]
    arrays: Arrays
    roles: tuple[int, ...] = ()  # the network of each agent; empty if all agents share one
    is_greedy = False


class MlpPolicy(NeuralPolicy, StochasticPolicy):
    """One chain of dense layers, with at most one GRU, that all agents share."""

    def __init__(self, layout: Layout, layers: tuple[Layer, ...], arrays: Arrays) -> None:
        super().__init__(layout)
        _check_layer_chain(layout, layers)
        if has_obs_statistics(arrays):
            check_obs_statistics(arrays, len(layout.features))
        self.layers = layers
        self.arrays = arrays
        self.hidden_size = get_hidden_size(layers)
        self._network = NumpyNetwork(layers, arrays)

    def get_agent_policy(self, agent_index: int) -> "MlpPolicy":
        return self

    def compute_logits(self, obs: np.ndarray, hidden_state: np.ndarray) -> np.ndarray:
        return self._network.forward(normalize_obs(obs, self.arrays), hidden_state)


class PerRolePolicy(NeuralPolicy):
    """One `MlpPolicy` for each role. Agent `i` has role `roles[i]`; arrays are `ROLE/NAME`."""

    def __init__(
        self, layout: Layout, layers: tuple[Layer, ...], arrays: Arrays, roles: tuple[int, ...]
    ) -> None:
        super().__init__(layout)
        self.layers = layers
        self.arrays = arrays
        self.roles = roles
        self.hidden_size = get_hidden_size(layers)
        self.role_policies = [
            MlpPolicy(layout, layers, _select_role_arrays(arrays, role))
            for role in range(max(roles) + 1)
        ]

    def check_agent_count(self, agent_count: int) -> None:
        if agent_count != len(self.roles):
            raise UserError(
                f"this policy has weights for each of {len(self.roles)} agents, not {agent_count}; "
                "pass all of an env's agents, in order"
            )

    def get_agent_policy(self, agent_index: int) -> MlpPolicy:
        return self.role_policies[self.roles[agent_index]]

    def probabilities(
        self, obs: ArrayLike, mask: ArrayLike | None = None, first: ArrayLike | None = None
    ) -> np.ndarray:
        rows = self._validate_inputs(obs, mask, first)
        self.check_agent_count(rows.agent_count)
        hidden_state = self._get_hidden_state(rows, first)
        probabilities = []
        for agent_index in range(rows.agent_count):
            agent_rows = slice(agent_index, None, rows.agent_count)
            agent_probabilities = self.get_agent_policy(agent_index).compute_probabilities(
                rows.obs[agent_rows], rows.mask[agent_rows], hidden_state[:, agent_index]
            )
            probabilities.append(agent_probabilities)
        return np.stack(probabilities, axis=1)

    def compute_actions(
        self, obs: np.ndarray, mask: np.ndarray, hidden_state: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        return self.compute_row_actions(np.arange(len(obs)), obs, mask, hidden_state, rng)

    def compute_row_actions(
        self,
        row_indices: np.ndarray,
        obs: np.ndarray,
        mask: np.ndarray,
        hidden_state: np.ndarray,
        rng: np.random.Generator,
    ) -> np.ndarray:
        row_roles = np.take(self.roles, row_indices % len(self.roles))
        actions = np.empty((len(row_indices), len(self.layout.heads)), self.layout.action_dtype)
        for role, policy in enumerate(self.role_policies):
            role_rows = np.flatnonzero(row_roles == role)
            role_hidden_state = hidden_state[role_rows]
            actions[role_rows] = policy.compute_row_actions(
                role_rows, obs[role_rows], mask[role_rows], role_hidden_state, rng
            )
            hidden_state[role_rows] = role_hidden_state
        return actions


def build_policy(
    layout: Layout,
    layers: tuple[Layer, ...],
    arrays: Arrays,
    roles: tuple[int, ...] = (),
    is_greedy: bool = False,
) -> NeuralPolicy:
    """Return a `PerRolePolicy` if there are `roles`, and otherwise an `MlpPolicy`."""
    if roles:
        policy = PerRolePolicy(layout, layers, arrays, roles)
        for role_policy in policy.role_policies:
            role_policy.is_greedy = is_greedy
    else:
        policy = MlpPolicy(layout, layers, arrays)
    policy.is_greedy = is_greedy
    return policy


def _select_role_arrays(arrays: Arrays, role: int) -> Arrays:
    prefix = f"{role}/"
    return {
        name.removeprefix(prefix): array
        for name, array in arrays.items()
        if name.startswith(prefix)
    }


def _check_layer_chain(layout: Layout, layers: tuple[Layer, ...]) -> None:
    produced_sizes = [len(layout.features), *(layer.output_size for layer in layers)]
    consumed_sizes = [*(layer.input_size for layer in layers), sum(layout.heads)]
    is_chain = not any(layer.part or layer.kind == "lstm" for layer in layers)
    if not is_chain or produced_sizes != consumed_sizes:
        raise UserError(
            f"the policy's layers do not lead from {len(layout.features)} features "
            f"to {sum(layout.heads)} logits"
        )
    if sum(layer.kind == "gru" for layer in layers) > 1:
        raise UserError("the policy has more than one GRU")
