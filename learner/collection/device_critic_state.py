"""The features of `CriticStateEncoder` for every agent of a `DeviceEnv`, with fixed shapes."""

import numpy as np
import torch
from torch import Tensor

from ...core.envs.device_env import DeviceEnv
from .critic_state import GROUP_COUNT, CriticStateEncoder, get_group_indices


class DeviceCriticStateEncoder:
    """Encodes the state of `env`, which must have been reset, as `encoder` does on the CPU."""

    def __init__(self, encoder: CriticStateEncoder, env: DeviceEnv) -> None:
        self._encoder = encoder
        self._env = env
        state = env.state()
        self._agent_count = len(env.team)
        self._has_teams = bool(state.team.any())
        entity_count, column_count = state.rows.shape[1:]
        agent_teams = state.team[: self._agent_count, None]
        slots = np.arange(entity_count - 1)
        other_indices = slots + (slots >= np.arange(self._agent_count)[:, None])
        unobserved_columns = np.delete(np.arange(column_count), state.observed_columns)
        group_indices = get_group_indices(state.team, self._agent_count)

        def move_to_device(array: np.ndarray) -> Tensor:
            return torch.tensor(array, device=env.device)

        self._agent_teams = move_to_device(agent_teams).float()
        # [agent, (entity_count - 1) * unobserved column], as indices into [entity * column].
        other_features = other_indices[..., None] * column_count + unobserved_columns
        self._other_features = move_to_device(other_features.reshape(self._agent_count, -1))
        self._one_hot_groups = move_to_device(np.eye(GROUP_COUNT)[:, group_indices]).float()
        self._group_order = move_to_device(np.arange(GROUP_COUNT) ^ agent_teams).long()

    def encode_state(self, final: bool = False) -> Tensor:
        """Return float32 `[env, agent, size]`; with `final`, for the end of the last episode."""
        state = self._env.state(final)
        rows, present = map(torch.as_tensor, (state.rows, state.present))
        if self._encoder.is_pooled:
            features = self._pool_entities(rows, present)
        else:
            features = self._concatenate_entities(rows, present)
        features.append(torch.as_tensor(state.global_features)[:, None])
        shape = (self._env.num_envs, self._agent_count, -1)
        return torch.cat([feature.expand(shape) for feature in features], 2)

    def _concatenate_entities(self, rows: Tensor, present: Tensor) -> list[Tensor]:
        entities = (rows * present[..., None]).flatten(1)
        if self._encoder.is_agent_specific:
            features = [entities[:, self._other_features]]
        else:
            features = [entities[:, None]]
        if self._has_teams:
            features.append(self._agent_teams)
        return features

    def _pool_entities(self, rows: Tensor, present: Tensor) -> list[Tensor]:
        # With the env axis innermost, as it is in memory, each sum is one matrix product.
        living_rows = (rows * present[..., None]).permute(1, 2, 0)
        sums = (self._one_hot_groups @ living_rows.flatten(1)).unflatten(1, living_rows.shape[1:])
        member_counts = (self._one_hot_groups @ present.T.float())[:, None]
        group_features = torch.cat([sums / member_counts.clamp(min=1), member_counts.log1p()], 1)
        pooled = group_features[self._group_order].flatten(1, 2).permute(2, 0, 1)
        if self._encoder.is_agent_specific:
            return [rows[:, : self._agent_count], pooled]
        return [pooled]
