"""The observation and action layout of the drones. It does not depend on their number."""

from ...kernels.drones.state import (
    HORIZONTAL_RAY_COUNT,
    MAX_SPEED,
    OBSERVED_GOAL_COUNT,
    OBSERVED_NEIGHBOR_COUNT,
    SPEED_FRACTIONS,
)
from ..envs.base import Layout
from ..envs.specs import EntityGroup

# Policy files store these feature names, so their spelling is fixed.
AXES = ("x", "y", "z")
OWN_FEATURES = (
    *(f"position.{axis}" for axis in AXES),
    *(f"velocity.{axis}" for axis in AXES),
    "own.covering",
    *(f"range.{ray_index}" for ray_index in range(HORIZONTAL_RAY_COUNT)),
    "range.down",
)
NEIGHBOR_FEATURES = (*AXES, "vx", "vy", "vz", "nearness")
GOAL_FEATURES = (*AXES, "nearness", "contested")


def _list_group_features(prefix: str, entity_count: int, names: tuple[str, ...]) -> list[str]:
    return [f"{prefix}.{index}.{name}" for index in range(entity_count) for name in names]


FEATURES = (
    *OWN_FEATURES,
    *_list_group_features("neighbour", OBSERVED_NEIGHBOR_COUNT, NEIGHBOR_FEATURES),
    *_list_group_features("goal", OBSERVED_GOAL_COUNT, GOAL_FEATURES),
)

NEIGHBORS = EntityGroup(
    name="neighbors",
    offset=len(OWN_FEATURES),
    entity_count=OBSERVED_NEIGHBOR_COUNT,
    feature_count=len(NEIGHBOR_FEATURES),
    presence_index=NEIGHBOR_FEATURES.index("nearness"),
)
GOALS = EntityGroup(
    name="goals",
    offset=NEIGHBORS.offset + NEIGHBORS.entity_count * NEIGHBORS.feature_count,
    entity_count=OBSERVED_GOAL_COUNT,
    feature_count=len(GOAL_FEATURES),
    presence_index=GOAL_FEATURES.index("nearness"),
)

_HEADS = (len(SPEED_FRACTIONS),) * len(AXES)
_BOUNDS = [(-MAX_SPEED, MAX_SPEED)] * len(AXES)
DISCRETE_LAYOUT = Layout("drones", version=1, features=FEATURES, heads=_HEADS)
CONTINUOUS_LAYOUT = Layout.continuous("drones", 1, FEATURES, *_BOUNDS)
