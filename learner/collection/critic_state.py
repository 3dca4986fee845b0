"""Encodes an env's global state as the input of MAPPO's centralized critic."""

import numpy as np

from ...core.envs.base import Entities, Env

# Pooled entities are grouped as: team 0's agents, team 1's agents, then each team's other entities.
TEAM_COUNT = 2
GROUP_COUNT = 2 * TEAM_COUNT


def get_group_indices(entity_teams: np.ndarray, agent_count: int) -> np.ndarray:
    """Return the group `[entity]` with which each entity is pooled."""
    is_non_agent = np.arange(len(entity_teams)) >= agent_count
    return entity_teams + TEAM_COUNT * is_non_agent


class CriticStateEncoder:
    """Gives each agent a vector of `size` features. `reference_env` must have been reset.

    With `is_agent_specific`, the critic also reads the agent's observation, so the vector omits
    what that already holds. With `is_pooled`, its size does not depend on the number of entities.
    """

    def __init__(self, reference_env: Env, is_agent_specific: bool, is_pooled: bool) -> None:
        self.is_agent_specific = is_agent_specific
        self.is_pooled = is_pooled
        self.size = self.encode_state(reference_env, np.zeros(1, int)).shape[1]

    def encode_state(self, env: Env, row_indices: np.ndarray, final: bool = False) -> np.ndarray:
        """Return float32 `[row, size]` for `row_indices` into `[env * agent]`.

        With `final`, encode the state in which each env's last episode ended.
        """
        state = env.state(final)
        agent_count = len(env.team)
        env_indices, agent_indices = np.divmod(row_indices, agent_count)
        if self.is_pooled:
            features = self._pool_entities(state, agent_count, env_indices, agent_indices)
        else:
            features = self._concatenate_entities(state, env_indices, agent_indices)
        features.append(state.global_features[env_indices])
        return np.concatenate(features, axis=1, dtype=np.float32)

    def _concatenate_entities(
        self, state: Entities, env_indices: np.ndarray, agent_indices: np.ndarray
    ) -> list[np.ndarray]:
        """Return every entity's features, with zeros for the dead, and then the agent's team."""
        entities = state.rows * state.present[..., None]
        env_count, entity_count, _ = entities.shape
        if self.is_agent_specific:
            unobserved = np.delete(entities, state.observed_columns, axis=2)
            # Each agent's list skips the agent itself.
            slots = np.arange(entity_count - 1)
            other_indices = slots + (slots >= agent_indices[:, None])
            flat_indices = (env_indices * entity_count)[:, None] + other_indices
            others = unobserved.reshape(env_count * entity_count, -1).take(flat_indices, axis=0)
            features = [others.reshape(len(env_indices), -1)]
        else:
            features = [entities.reshape(env_count, -1)[env_indices]]
        if state.team.any():
            features.append(state.team[agent_indices, None])
        return features

    def _pool_entities(
        self, state: Entities, agent_count: int, env_indices: np.ndarray, agent_indices: np.ndarray
    ) -> list[np.ndarray]:
        """Return each group's mean features and log(1 + count), over its living entities."""
        group_indices = get_group_indices(state.team, agent_count)
        one_hot_groups = np.eye(GROUP_COUNT, dtype=np.float32)[group_indices]
        membership = one_hot_groups.T * state.present[:, None]  # [env, group, entity]
        member_counts = membership.sum(axis=2, keepdims=True)
        group_means = membership @ state.rows / np.maximum(member_counts, 1)
        group_features = np.concatenate([group_means, np.log1p(member_counts)], axis=2)
        # For an agent of team 1, the XOR swaps the teams, so that its own team is always first.
        group_order = np.arange(GROUP_COUNT) ^ state.team[agent_indices, None]
        pooled = group_features[env_indices[:, None], group_order].reshape(len(env_indices), -1)
        if self.is_agent_specific:
            return [state.rows[env_indices, agent_indices], pooled]
        return [pooled]
