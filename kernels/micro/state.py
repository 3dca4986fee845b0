"""The constants and records of a unit battle. Times are in seconds.

A block stores red's units first. Blue enumerates units in reverse order, both in its observations
and in its attack actions. This module does not import numba.
"""

from typing import Annotated

from ..records import Bools, Cell, Floats, Ints, Table

FIELD_SIZE = 32.0
TICKS_PER_STEP = 8
TICK_DURATION = 1 / 16
LAST_STEP_INDEX = 100
SPAWN_RANGE = 2.0  # on each axis, around a team's spawn point
UNIT_TYPE_COUNT = 6
NORTH, EAST, SOUTH, WEST, STOP, ATTACK = range(6)  # action ATTACK + i attacks enemy i

# The columns of the heuristic policy's hidden state. TARGET is an enemy index plus 1, or 0 if none.
GOAL_X, GOAL_Y, TARGET, FRIEND_COUNT = range(4)
HEURISTIC_HIDDEN_SIZE = 4


class UnitSpec:
    """The constants of a unit type."""

    hit_points: Floats
    speed: Floats
    damage: Floats
    attack_range: Floats
    sight_range: Floats
    radius: Floats
    reload_time: Floats
    type_index: Ints


class Unit:
    x: Floats
    y: Floats
    health: Floats
    cooldown: Floats
    move_x: Floats  # the direction of the last action: -1, 0 or 1
    move_y: Floats
    attack_action: Ints  # the last action if it was an attack, or else 0
    target_index: Ints  # the unit that this action attacks, or -1
    has_fired: Bools  # in the last step
    damage_taken: Floats  # in the last step
    pending_damage: Floats  # received in this tick, and not yet applied
    push_x: Floats  # the displacement that resolves this tick's overlaps
    push_y: Floats
    attack_count: Floats  # in this episode
    joint_attack_count: Floats  # attacks on a target that a friend attacked in the same step


# The field names of the next two records, except `type_one_hot`, are feature names in policy files.


class OtherUnitFeatures:
    """The observation of another unit; all zeros if it is dead or out of sight."""

    health: Floats
    x: Floats
    y: Floats
    move_x: Floats
    move_y: Floats
    attack: Floats
    cooldown: Floats
    type_one_hot: Annotated[Table[Cell], UNIT_TYPE_COUNT]


class OwnFeatures:
    """A unit's observation of itself; all zeros if it is dead."""

    health: Floats
    x: Floats
    y: Floats
    cooldown: Floats
    type_one_hot: Annotated[Table[Cell], UNIT_TYPE_COUNT]


def list_scalar_features(record: type) -> list[str]:
    """Return the names of the features of `record` that precede its one-hot unit type."""
    return [name for name in record.__annotations__ if name != "type_one_hot"]


HEALTH_FEATURE = 0  # in both records
OTHER_FEATURE_COUNT = len(list_scalar_features(OtherUnitFeatures)) + UNIT_TYPE_COUNT
OWN_FEATURE_COUNT = len(list_scalar_features(OwnFeatures)) + UNIT_TYPE_COUNT
