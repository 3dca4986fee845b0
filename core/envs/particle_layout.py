"""The observations, actions and common options of the particle games. It does not import numba."""

from typing import Annotated

from pydantic import Field

from ..common.validation import TimeLimit
from .base import Layout

MOVE_NAMES = ("stay", "left", "right", "down", "up")
DEFAULT_TIME_LIMIT = 25

ContinuousOption = Annotated[
    bool, Field(description="Use continuous actions: a thrust from 0 to 1 for each of the 5 moves.")
]
TimeLimitOption = Annotated[
    TimeLimit, Field(description="The number of steps after which an episode is truncated.")
]


def build_particle_layout(game: str, vector_counts: dict[str, int], is_continuous: bool) -> Layout:
    """Return a layout of 2D vectors: the velocity, the position, and those of `vector_counts`."""
    vector_names = ["velocity", "position"]
    for name, vector_count in vector_counts.items():
        vector_names.extend(f"{name}.{index}" for index in range(vector_count))
    features = tuple(f"{name}.{axis}" for name in vector_names for axis in "xy")
    if is_continuous:
        bounds = [(0.0, 1.0)] * len(MOVE_NAMES)
        return Layout.continuous(game, 1, features, *bounds)
    return Layout(game, version=1, features=features, heads=(len(MOVE_NAMES),))
