"""The observation and action layout of a unit battle."""

from ...kernels.micro.state import (
    ATTACK,
    HEALTH_FEATURE,
    OTHER_FEATURE_COUNT,
    OWN_FEATURE_COUNT,
    OtherUnitFeatures,
    OwnFeatures,
    list_scalar_features,
)
from ..envs.base import Layout
from ..envs.specs import EntityGroup
from .armies import UNIT_TYPE_NAMES, Armies


def build_layout(armies: Armies) -> Layout:
    """Return the layout, named from red's point of view. Blue also observes its friends first."""
    red_count, blue_count = len(armies.red), len(armies.blue)
    features: list[str] = []
    for friend_index in range(red_count - 1):
        features += _list_unit_features(f"friend.{friend_index}", OtherUnitFeatures)
    for enemy_index in range(blue_count):
        features += _list_unit_features(f"enemy.{enemy_index}", OtherUnitFeatures)
    features += _list_unit_features("own", OwnFeatures)
    action_count = ATTACK + max(red_count, blue_count)
    return Layout("micro", version=1, features=tuple(features), heads=(action_count,))


def get_entity_groups(layout: Layout) -> tuple[EntityGroup]:
    """Return one group of all other units.

    Friends and enemies are not separate groups, because on an asymmetric map the boundary between
    them depends on the observer's team.
    """
    other_units = EntityGroup(
        name="units",
        offset=0,
        entity_count=(len(layout.features) - OWN_FEATURE_COUNT) // OTHER_FEATURE_COUNT,
        feature_count=OTHER_FEATURE_COUNT,
        presence_index=HEALTH_FEATURE,
    )
    return (other_units,)


def get_min_team_size(layout: Layout) -> int:
    (other_units,) = get_entity_groups(layout)
    max_team_size = layout.heads[0] - ATTACK
    return other_units.entity_count + 1 - max_team_size


def _list_unit_features(prefix: str, record: type) -> list[str]:
    return [f"{prefix}.{name}" for name in (*list_scalar_features(record), *UNIT_TYPE_NAMES)]
