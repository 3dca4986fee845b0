"""Helpers that the drones' kernels share."""

from ..jit import jit_inline
from ..lanes import slice_table
from ..records import Floats, Table
from .state import Entity, Rules


@jit_inline
def split_entities(
    entities: Table[Entity], drone_count: int
) -> tuple[Table[Entity], Table[Entity], Table[Entity]]:
    """Return the drones, the goals and the pillars."""
    drones = slice_table(entities, 0, drone_count)
    goals = slice_table(entities, drone_count, drone_count)
    pillars = slice_table(entities, 2 * drone_count, len(entities) - 2 * drone_count)
    return drones, goals, pillars


@jit_inline
def compute_squared_distance_3d(first: Entity, second: Entity) -> Floats:
    dx = first.x - second.x
    dy = first.y - second.y
    dz = first.z - second.z
    return dx * dx + dy * dy + dz * dz


@jit_inline
def is_simulator_embedded(rules: Rules) -> bool:
    return len(rules.external_ranges) == 0
