"""Spaces, the global state and metadata, which all the adapters share."""

from typing import Any

import numpy as np
from gymnasium import spaces

from ..core.envs.base import Env, Layout

RENDER_MODES = ("rgb_array",)


class FlatMaskMultiDiscrete(spaces.MultiDiscrete):
    """Its `sample` also takes the masks of all heads as one array, as other trainers need them."""

    def sample(self, mask: Any = None, probability: Any = None) -> np.ndarray:
        if isinstance(mask, np.ndarray):
            mask = tuple(np.split(mask.astype(np.int8), np.cumsum(self.nvec)[:-1]))
        return super().sample(mask, probability)


def create_feature_space(*shape: int) -> spaces.Box:
    """Return an unbounded Box: features are scaled to about ±1, but not clipped."""
    return spaces.Box(-np.inf, np.inf, shape, np.float32)


def create_action_space(layout: Layout, agent_count: int = 1) -> spaces.Space:
    """Return the joint action space of `agent_count` agents, with heads in agent-major order."""
    if layout.is_continuous:
        low, high = np.array(layout.bounds * agent_count, np.float32).T
        return spaces.Box(low, high)
    head_sizes = layout.heads * agent_count
    if len(head_sizes) == 1:
        return spaces.Discrete(head_sizes[0])
    return FlatMaskMultiDiscrete(list(head_sizes))


def get_flat_state(env: Env, final: bool = False) -> np.ndarray:
    """Return `[env, feature]`: each entity's row (zeros if it is absent), then global features."""
    state = env.state(final)
    entity_features = (state.rows * state.present[..., None]).reshape(env.num_envs, -1)
    return np.concatenate([entity_features, state.global_features], axis=1, dtype=np.float32)


def create_metadata(env: Env) -> dict[str, Any]:
    step_seconds = float(env.snapshot(0)["decision"])
    return {
        "name": env.layout.game,
        "render_modes": list(RENDER_MODES),
        "render_fps": round(1 / step_seconds),
    }
