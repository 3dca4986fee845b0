"""A named policy of a game whose options change its layout."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from ..common.errors import UserError
from ..envs.base import Layout
from .base import Policy

_EMPTY_LAYOUT = Layout(game="", version=0, features=(), heads=())


class LayoutDispatchPolicy(Policy):
    """Delegates to one policy for each layout, which `create_policy` builds on first use.

    `act` selects among `default_layouts` by the shape of its arguments. Any other layout needs an
    explicit call of `fitted`.
    """

    def __init__(
        self, create_policy: Callable[[Layout], Policy], default_layouts: Sequence[Layout]
    ) -> None:
        super().__init__(default_layouts[0] if default_layouts else _EMPTY_LAYOUT)
        self._create_policy = create_policy
        self._default_layouts = default_layouts
        self._policies: dict[Layout, Policy] = {}

    def fitted(self, layout: Layout) -> Policy:
        if layout not in self._policies:
            self._policies[layout] = self._create_policy(layout)
        policy = self._policies[layout]
        policy.rng = self.rng
        return policy

    def act(
        self, obs: ArrayLike, mask: ArrayLike | None = None, first: ArrayLike | None = None
    ) -> np.ndarray:
        policy = self._select_policy(obs, mask)
        policy.thread_count = self.thread_count
        return policy.act(obs, mask, first)

    def probabilities(
        self, obs: ArrayLike, mask: ArrayLike | None = None, first: ArrayLike | None = None
    ) -> np.ndarray:
        return self._select_policy(obs, mask).probabilities(obs, mask, first)

    def compute_actions(
        self, obs: np.ndarray, mask: np.ndarray, hidden_state: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        return self._select_policy(obs, mask).compute_actions(obs, mask, hidden_state, rng)

    def _select_policy(self, obs: ArrayLike, mask: ArrayLike | None) -> Policy:
        for layout in self._default_layouts:
            is_mask_compatible = mask is None or np.shape(mask)[-1:] == (sum(layout.heads),)
            if is_mask_compatible and np.shape(obs)[-1:] == (len(layout.features),):
                return self.fitted(layout)
        raise UserError(
            f"obs of shape {np.shape(obs)} and its mask match none of the game's default layouts; "
            "use policy.fitted(env.layout)"
        )
