"""`Policy.act` for the tensors of a `DeviceEnv`."""

from typing import Any

import torch
from torch import Tensor

from .base import Policy
from .device_policy import DeviceRows, can_run_on_device, create_device_policy


class DeviceActor:
    """Keeps the weights and the hidden state of `policy` on `device`.

    It samples with torch's default generator, which a CUDA graph can capture. A policy that is
    written in Python acts on copies of the tensors in numpy.
    """

    def __init__(self, policy: Policy, device: torch.device) -> None:
        self.device = device
        self._policy = policy
        self._device_policy = None
        if can_run_on_device(policy):
            self._device_policy = create_device_policy(policy, device)
        self._hidden_state = torch.zeros((0, 0, 0), device=device)  # [env, agent, hidden_size]

    def __reduce__(self) -> tuple[type[None], tuple[()]]:
        """A copy of the policy gets None instead, and creates its own actor."""
        return type(None), ()

    def act(self, obs: Tensor, mask: Any, first: Any) -> Tensor:
        policy = self._policy
        policy.check_input_shapes(obs, mask, first)
        mask = None if mask is None else torch.as_tensor(mask, device=self.device).bool()
        first = None if first is None else torch.as_tensor(first, device=self.device).bool()
        if self._device_policy is None:
            arguments = (obs.float(), mask, first)
            arrays: list[Any] = [None if x is None else x.cpu().numpy() for x in arguments]
            return torch.as_tensor(policy.act(*arrays), device=self.device)

        env_count, agent_count, _ = obs.shape
        policy.check_agent_count(agent_count)
        if mask is None:
            mask = obs.new_ones(
                (env_count, agent_count, sum(policy.layout.heads)), dtype=torch.bool
            )
        state_shape = (env_count, agent_count, policy.hidden_size)
        if self._hidden_state.shape != state_shape:
            self._hidden_state = torch.zeros(state_shape, device=self.device)
        if policy.hidden_size and first is not None:
            self._hidden_state.masked_fill_(first[:, None, None], 0)
        rows = DeviceRows(
            obs=obs.detach().float().flatten(0, 1),
            mask=mask.flatten(0, 1),
            hidden_state=self._hidden_state.flatten(0, 1),
            agent_index=torch.arange(agent_count, device=self.device).repeat(env_count),
        )
        actions = self._device_policy.compute_actions(rows, rng=None)
        return actions.unflatten(0, (env_count, agent_count))
