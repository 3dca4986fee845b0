"""Runs policies on torch tensors with fixed shapes, so that a CUDA graph can capture them."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import linear

from ..common.errors import UserError
from ..envs.base import Layout
from .base import LOG_STD_RANGE, Policy, RandomPolicy
from .kernel_policy import KernelPolicy, PolicyBuffers
from .neural import MlpPolicy, NeuralPolicy, PerRolePolicy
from .normalization import MAX_STANDARD_SCORE, OBS_MEAN, OBS_SCALE, has_obs_statistics

_LOG_EPSILON = 1e-30  # keeps the argument of a logarithm positive


class DeviceRows(NamedTuple):
    """The input of a `DevicePolicy`. The tensors may have any strides."""

    obs: Tensor  # float32 [row, feature]
    mask: Tensor  # bool [row, sum(heads)]
    hidden_state: Tensor  # float32 [row, hidden_size]; the policy updates it
    agent_index: Tensor  # int64 [row]: within the env


class DevicePolicy(ABC):
    """The counterpart of `policy` on `device`. It acts for dead agents too."""

    def __init__(self, policy: Policy, device: torch.device) -> None:
        self.layout = policy.layout
        self.hidden_size = policy.hidden_size
        self.device = device

    @abstractmethod
    def compute_actions(self, rows: DeviceRows, rng: torch.Generator | None) -> Tensor:
        """Return actions `[row, head]`, without waiting for the device.

        With `rng` None, it samples with torch's default generator.
        """


class ActionScaler:
    """`Layout.scale_actions` for tensors."""

    def __init__(self, layout: Layout, device: torch.device) -> None:
        self._bounds = torch.tensor(layout.bounds, device=device).float() if layout.bounds else None

    def scale_actions(self, actions: Tensor) -> Tensor:
        if self._bounds is None:
            return actions
        low, high = self._bounds.T
        return low + (actions.clamp(-1, 1) + 1) / 2 * (high - low)


class _ActionSampler:
    """The distributions of `StochasticPolicy`. A GPU reduces faster with the rows innermost."""

    def __init__(self, policy: RandomPolicy | NeuralPolicy, device: torch.device) -> None:
        layout = policy.layout
        self.scaler = ActionScaler(layout, device)
        self._is_continuous = layout.is_continuous
        self._policy = policy
        padded_indices = RandomPolicy(layout).padded_choice_indices
        self._padded_choice_indices = torch.tensor(padded_indices, device=device)

    def sample_actions(self, logits: Tensor, mask: Tensor, rng: torch.Generator | None) -> Tensor:
        """Return actions `[row, head]` for float32 `logits[sum(heads), row]`."""
        if self._is_continuous:
            actions = logits[::2]
            if not self._policy.is_greedy:
                noise = torch.randn(actions.shape, generator=rng, device=logits.device)
                actions = actions + logits[1::2].clamp(*LOG_STD_RANGE).exp() * noise
            return self.scaler.scale_actions(actions.T)
        if (
            not self._policy.is_greedy
        ):  # the argmax of logits plus Gumbel noise is a sample of the softmax
            noise = logits.new_empty(logits.shape).exponential_(generator=rng)
            logits = logits - noise.add_(_LOG_EPSILON).log_()
        scores = torch.where(mask.T, logits, -torch.inf)
        return scores[self._padded_choice_indices].argmax(1).int().T


class _DeviceRandomPolicy(DevicePolicy):
    def __init__(self, policy: RandomPolicy, device: torch.device) -> None:
        super().__init__(policy, device)
        self._sampler = _ActionSampler(policy, device)

    def compute_actions(self, rows: DeviceRows, rng: torch.Generator | None) -> Tensor:
        if self.layout.is_continuous:
            shape = (len(rows.obs), len(self.layout.heads))
            noise = torch.rand(shape, generator=rng, device=self.device)
            return self._sampler.scaler.scale_actions(2 * noise - 1)
        logits = torch.zeros(rows.mask.T.shape, device=self.device)
        return self._sampler.sample_actions(logits, rows.mask, rng)


class _DeviceKernelPolicy(DevicePolicy):
    def __init__(self, policy: KernelPolicy, device: torch.device) -> None:
        from ...kernels.cuda.backend import CudaBackend  # numba is slow to import

        super().__init__(policy, device)
        self._policy = policy
        self._backend = CudaBackend(device, env_count=1)
        self._action_dtype = torch.float32 if self.layout.is_continuous else torch.int32

    def compute_actions(self, rows: DeviceRows, rng: torch.Generator | None) -> Tensor:
        row_count = len(rows.obs)
        noise = torch.rand((self._policy.noise_size, row_count), generator=rng, device=self.device)
        actions = noise.new_empty((len(self.layout.heads), row_count), dtype=self._action_dtype)
        buffers = PolicyBuffers(rows.obs, rows.mask, rows.hidden_state, noise.T, actions.T)
        self._policy.launch_kernel(self._backend, buffers)
        return buffers.actions


def create_gru_cell(parameters: Sequence[nn.Parameter]) -> nn.GRUCell:
    """Return a cell that shares `parameters`, given in the order of `Layer.parameter_shapes`."""
    weight, hidden_weight = parameters[:2]
    cell = nn.GRUCell(weight.shape[1], hidden_weight.shape[1], device="meta")
    cell.weight_ih, cell.weight_hh, cell.bias_ih, cell.bias_hh = parameters
    return cell


class DeviceNeuralPolicy(DevicePolicy):
    """Dense layers compute in `dtype`, and a GRU in float32. Every role's network runs all rows."""

    def __init__(self, policy: NeuralPolicy, device: torch.device, dtype: torch.dtype) -> None:
        super().__init__(policy, device)
        self._layers = policy.layers
        self._dtype = dtype
        self._sampler = _ActionSampler(policy, device)
        self._roles = torch.tensor(policy.roles, device=device)
        self._role_prefixes = [f"{role}/" for role in sorted(set(policy.roles))] or [""]
        self._tensors: dict[str, Tensor] = {}
        for prefix in self._role_prefixes:
            for layer_index, layer in enumerate(policy.layers):
                layer_dtype = dtype if layer.kind == "dense" else torch.float32
                for name, shape in layer.parameter_shapes.items():
                    tensor = torch.empty(shape, dtype=layer_dtype, device=device)
                    self._tensors[f"{prefix}{layer_index}.{name}"] = tensor
            # The fast matrix kernels need an aligned stride, which the feature count rarely is.
            first_weight = self._tensors[f"{prefix}0.weight"]
            self._tensors[f"{prefix}0.weight"] = first_weight.T.contiguous().T
            if has_obs_statistics(policy.arrays):
                for name in (OBS_MEAN, OBS_SCALE):
                    self._tensors[prefix + name] = first_weight.new_empty(
                        len(policy.layout.features), dtype=torch.float32
                    )
        self.load_weights(policy)

    def load_weights(self, policy: NeuralPolicy) -> None:
        """Copy the weights of a `policy` with the same layers, in place."""
        for name, tensor in self._tensors.items():
            tensor.copy_(torch.tensor(policy.arrays[name]))

    def compute_actions(self, rows: DeviceRows, rng: torch.Generator | None) -> Tensor:
        first_prefix, *other_prefixes = self._role_prefixes
        logits, hidden_state = self._compute_logits(rows, first_prefix)
        for prefix in other_prefixes:
            has_role = self._roles[rows.agent_index] == int(prefix.removesuffix("/"))
            role_logits, role_hidden_state = self._compute_logits(rows, prefix)
            logits = torch.where(has_role, role_logits, logits)
            hidden_state = torch.where(has_role[:, None], role_hidden_state, hidden_state)
        rows.hidden_state.copy_(hidden_state)
        return self._sampler.sample_actions(logits, rows.mask, rng)

    def _compute_logits(self, rows: DeviceRows, prefix: str) -> tuple[Tensor, Tensor]:
        """Return one role's logits `[sum(heads), row]` and its next hidden state."""
        features = rows.obs
        if prefix + OBS_MEAN in self._tensors:
            features = features - self._tensors[prefix + OBS_MEAN]
            features.mul_(self._tensors[prefix + OBS_SCALE])
            features.clamp_(-MAX_STANDARD_SCORE, MAX_STANDARD_SCORE)
        hidden_state = rows.hidden_state
        for layer_index, layer in enumerate(self._layers):
            names = (f"{prefix}{layer_index}.{name}" for name in layer.parameter_shapes)
            parameters = [self._tensors[name] for name in names]
            if layer.kind == "gru":
                cell = create_gru_cell([nn.Parameter(tensor, False) for tensor in parameters])
                hidden_state = cell(features.float(), hidden_state)
                features = hidden_state.clone()
            elif layer_index == len(self._layers) - 1:
                weight, bias = parameters
                features = torch.addmm(bias[:, None], weight, features.to(self._dtype).T).T
            else:
                features = linear(features.to(self._dtype), *parameters)
            if layer.activation != "none":
                getattr(features, f"{layer.activation}_")()
        return features.T.float(), hidden_state


def can_run_on_device(policy: Policy) -> bool:
    """Return whether `create_device_policy` accepts `policy`, which is fitted to a layout."""
    return isinstance(policy, KernelPolicy) or type(policy) in (
        RandomPolicy,
        MlpPolicy,
        PerRolePolicy,
    )


def create_device_policy(
    policy: Policy, device: torch.device, dtype: torch.dtype = torch.float32
) -> DevicePolicy:
    """Return the counterpart of the fitted `policy`. `dtype` is that of a network's layers."""
    if not can_run_on_device(policy):
        raise UserError(f"{type(policy).__name__} runs only on the CPU; use the device cpu")
    if isinstance(policy, KernelPolicy):
        return _DeviceKernelPolicy(policy, device)
    if isinstance(policy, RandomPolicy):
        return _DeviceRandomPolicy(policy, device)
    assert isinstance(policy, NeuralPolicy)
    return DeviceNeuralPolicy(policy, device, dtype)
