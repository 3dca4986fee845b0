"""The records that describe a scenario. Kernels only read them, and all envs share them."""

from typing import Annotated, NamedTuple

from ..records import Array, Bools, Floats, Ints, Table
from .rules import GOAL_COUNT, MAX_AIRCRAFT_COUNT, MAX_FORMATION_COUNT, TEAM_COUNT


class UnitSpec:
    """The capabilities of a type of aircraft or ground unit. Each unit holds a copy."""

    hit_points: Floats
    value: Floats  # reward for destroying it
    hit_radius: Floats  # meters, for gun bursts
    signature: Floats  # scales the range at which it is detected
    cruise_speed: Floats
    thrust: Floats  # m/s²
    drag: Floats  # 1/m; balances the thrust at cruise speed
    turn_rate: Floats  # rad/s at cruise speed
    sensor_range: Floats
    off_beam_range_fraction: Floats  # of `sensor_range`, outside the sensor's beam
    gun_range: Floats
    gun_damage: Floats  # per burst; a burst lasts one step
    round_capacity: Floats  # bursts
    has_tail_gun: Bools
    missile_capacity: Floats
    missile_range: Floats
    missile_damage: Floats
    reload_steps: Floats  # between missile launches
    bomb_capacity: Floats
    decoy_capacity: Floats
    is_airfield: Bools  # rearms friendly aircraft
    is_relay: Bools  # shares every detection over the data link


class RewardTerms:
    damage: Floats
    kill: Floats
    detection: Floats
    lock: Floats
    approach: Floats
    outcome: Floats


class AircraftSlot:
    """The range of `StaticData.unit_specs` from which one aircraft's type is sampled."""

    first_type_index: Ints
    type_count: Ints


class FormationOffset:
    """One aircraft's start position relative to the leader, in meters."""

    ahead: Floats
    left: Floats
    jitter: Floats  # maximum random displacement along each axis


class GoalEntry:
    goal: Ints


class TeamSpawnConfig:
    min_aircraft_count: Ints  # the slots after this many may stay empty
    min_aggression: Floats
    max_aggression: Floats
    is_armed: Bools
    has_objectives: Bools
    formation_count: Ints
    lateral_range_fraction: Floats  # of START_LATERAL_RANGE; keeps the formation on the map
    slots: Annotated[Table[AircraftSlot], MAX_AIRCRAFT_COUNT]
    offsets: Annotated[Table[FormationOffset], MAX_FORMATION_COUNT * MAX_AIRCRAFT_COUNT]


class EpisodeConfig:
    """The distribution from which episodes are sampled, and their reward coefficients."""

    time_limit: Ints
    timeout_winner: Ints  # a team index, or NO_WINNER for a draw
    is_mirrored: Bools  # both teams sample the same aircraft
    goal_count: Ints
    goals: Annotated[Table[GoalEntry], GOAL_COUNT]
    reward_coefs: RewardTerms
    teams: Annotated[Table[TeamSpawnConfig], TEAM_COUNT]


class GroundSite:
    """A ground unit's position in one placement on one map variant."""

    type_index: Ints  # NO_TYPE leaves the slot empty
    is_objective: Bools
    x: Floats
    y: Floats
    height: Floats
    has_cover: Bools


class StaticData(NamedTuple):
    """A scenario as arrays. It is all data, so changing it compiles nothing."""

    aircraft_counts: Array  # int64 [team]
    unit_counts: Array  # int64 [team]: aircraft and ground units
    episode_config: Array  # EpisodeConfig [1]
    unit_specs: Array  # UnitSpec [type]
    ground_sites: Array  # GroundSite [team, ground unit, variant, placement]
    heights: Array  # float32 [variant, y, x]
    visibility: Array  # int32 [variant, source cell, target y], with one bit per target x
