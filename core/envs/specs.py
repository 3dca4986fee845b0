"""Optional descriptions of the structure of observations and actions.

They are not part of `Layout`, because policy files store the layout and compare it on loading.
"""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class EntityGroup:
    """Consecutive features of the flat observation that describe entities of one type.

    Attributes:
        name: The name of the group, such as "contacts".
        offset: The index in the observation of the first entity's first feature.
        entity_count: The number of entity slots.
        feature_count: The number of features of each entity.
        presence_index: The index, within an entity, of the feature that is nonzero if the slot is
            occupied. None if every slot is always occupied.
    """

    name: str
    offset: int
    entity_count: int
    feature_count: int
    presence_index: int | None

    def get_view(self, obs: np.ndarray) -> np.ndarray:
        """Return this group's part of `obs[..., feature]`, as `[..., entity, feature]`."""
        end = self.offset + self.entity_count * self.feature_count
        group_shape = (*obs.shape[:-1], self.entity_count, self.feature_count)
        return obs[..., self.offset : end].reshape(group_shape)


@dataclass(frozen=True)
class MirrorSymmetry:
    """How swapping left and right transforms observations and actions.

    The mirrored observation is `obs[feature_indices] * feature_signs`, and its logits are
    `logits[choice_indices]`.
    """

    feature_indices: tuple[int, ...]
    feature_signs: tuple[int, ...]
    choice_indices: tuple[int, ...]
