"""The ten starting formations, for any number of aircraft."""

from collections.abc import Callable

import numpy as np

SPACING = 110.0  # meters
MAX_DEPTH = 520.0  # behind the leader
MAX_HALF_WIDTH = 1250.0  # to either side of the leader
SCATTERED_JITTER = 350.0

Offset = tuple[float, float]  # (ahead, left) of the leader, in multiples of SPACING
Formation = Callable[[int], Offset]  # takes the index of an aircraft


def _alternate_sides(index: int) -> int:
    """Map 0, 1, 2, 3, 4, ... to 0, 1, -1, 2, -2, ..."""
    return (index + 1) // 2 * (1 if index % 2 else -1)


def _repeat_group(group: list[Offset], group_spacing: float) -> Formation:
    """Return the formation that puts copies of `group` side by side."""

    def get_offset(index: int) -> Offset:
        group_index, member_index = divmod(index, len(group))
        ahead, left = group[member_index]
        return ahead, left + group_spacing * _alternate_sides(group_index)

    return get_offset


def _get_pincer_offset(index: int) -> Offset:
    pair_index = index // 2
    side = 1 if index % 2 else -1
    return -pair_index * 0.7, (5 + pair_index * 0.5) * side


FORMATIONS: dict[str, Formation] = {
    "line_abreast": lambda index: (0, _alternate_sides(index)),
    "column": _repeat_group([(-index, 0) for index in range(8)], group_spacing=1.5),
    "wedge": lambda index: (-abs(_alternate_sides(index)), _alternate_sides(index)),
    "echelon_left": lambda index: (-index, index),
    "echelon_right": lambda index: (-index, -index),
    "diamond": _repeat_group([(0, 0), (-1, 1), (-1, -1), (-2, 0)], group_spacing=3.5),
    "box": _repeat_group([(0, 0.75), (0, -0.75), (-1.5, 0.75), (-1.5, -0.75)], group_spacing=3),
    "finger_four": _repeat_group([(0, 0), (-1, 1), (-1, -1), (-2, -2)], group_spacing=4.5),
    "pincer": _get_pincer_offset,
    "scattered": lambda index: (-1.5, _alternate_sides(index) * 0.8),
}


def compute_formation_offsets(name: str, aircraft_count: int) -> np.ndarray:
    """Return rows of (ahead, left, jitter) in meters, scaled down if they would leave the map."""
    formation = FORMATIONS[name]
    offsets = SPACING * np.array([formation(index) for index in range(aircraft_count)], float)
    limits = np.array([MAX_DEPTH, MAX_HALF_WIDTH])
    offsets *= limits / np.maximum(np.abs(offsets).max(axis=0), limits)
    jitter = SCATTERED_JITTER if name == "scattered" else 0
    return np.column_stack([offsets, np.full(aircraft_count, jitter)])
