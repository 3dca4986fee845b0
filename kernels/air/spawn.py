"""Starts a new episode in the lanes where `episode.is_over` is set."""

from ..jit import jit_function, jit_inline
from ..lanes import clear_record, copy_record, mask_writes, view_table, where
from ..records import Bools, Ints, Table
from ..rng import derive_key, sample_index, sample_signed, sample_uniform
from . import rules
from .flight import refill_stores, set_home_airfield
from .geometry import clamp_magnitude, normalize_vector
from .rules import MAX_AIRCRAFT_COUNT, NO_TYPE, NO_UNIT
from .state import Episode, TeamView, Unit
from .static_data import EpisodeConfig, GroundSite, StaticData, TeamSpawnConfig, UnitSpec
from .tracking import EMPTY_SORT_KEY

START_DISTANCE = 1050.0  # along x, from the map's center to a formation's leader
START_LATERAL_RANGE = 700.0  # the leader's maximum |y|
MAX_START_SKEW = 0.6  # tangent of the angle between the heading and the direction of the center

# Counters of `episode.key`. The radar uses those from 0 up, one per team and step.
_VARIANT_COUNTER = -2
_PLACEMENT_COUNTER = -3
_GOAL_COUNTER = -4
_FLEET_COUNTER = -10  # minus the team index
_POSE_COUNTER = -20  # minus the team index
# Counters of a fleet key. Each aircraft's type takes one.
_SIZE_COUNTER, _FORMATION_COUNTER, _FIRST_TYPE_COUNTER = range(3)
# Counters of a pose key. Each aircraft's jitter takes two.
_LATERAL_COUNTER, _SKEW_COUNTER, _AGGRESSION_COUNTER, _FIRST_JITTER_COUNTER = range(4)


@jit_inline
def _get_forward_sign(team: TeamView) -> int:
    """Return the sign of x toward the enemy: 1 for red and -1 for blue."""
    return 1 - 2 * team.team_index


@jit_inline
def _reset_unit(
    unit: Unit, is_resetting: Bools, type_index: Ints, unit_specs: Table[UnitSpec]
) -> Unit:
    """Initialize `unit` with full health and no contacts, and return it masked to `is_resetting`.

    A `type_index` of NO_TYPE leaves the slot empty.
    """
    unit = mask_writes(unit, is_resetting)
    clear_record(unit)
    copy_record(unit.spec, unit_specs[type_index])
    unit.type_index = type_index
    unit.is_alive = type_index != NO_TYPE
    unit.is_present = type_index != NO_TYPE
    unit.health = unit.spec.hit_points
    unit.speed = unit.spec.cruise_speed
    unit.dx = 1
    unit.look_ahead = 1
    unit.lock_index = NO_UNIT
    unit.nearest_aircraft_index = NO_UNIT
    unit.nearest_ground_index = NO_UNIT
    unit.next_contact_index = NO_UNIT
    for contact in unit.aircraft_contacts:
        mask_writes(contact, is_resetting).sort_key = EMPTY_SORT_KEY
    for contact in unit.ground_contacts:
        mask_writes(contact, is_resetting).sort_key = EMPTY_SORT_KEY
    return unit


@jit_inline
def _remove_weapons(spec: UnitSpec) -> None:
    spec.round_capacity = 0
    spec.missile_capacity = 0
    spec.bomb_capacity = 0
    spec.decoy_capacity = 0


@jit_inline
def _spawn_formation(
    team: TeamView,
    is_resetting: Bools,
    config: TeamSpawnConfig,
    fleet_key: Ints,
    pose_key: Ints,
    unit_specs: Table[UnitSpec],
) -> None:
    """`fleet_key` samples the aircraft and the formation; `pose_key` its position and heading."""
    team_state = mask_writes(team.state, is_resetting)
    forward_sign = _get_forward_sign(team)
    x = -forward_sign * START_DISTANCE
    y = START_LATERAL_RANGE * sample_signed(pose_key, _LATERAL_COUNTER)
    skew = MAX_START_SKEW * sample_signed(pose_key, _SKEW_COUNTER)
    dx, dy, _ = normalize_vector(-x + skew * y, -y - skew * x)
    team_state.home_x, team_state.home_y = x, y
    aggression_sample = sample_uniform(pose_key, _AGGRESSION_COUNTER)
    aggression_range = config.max_aggression - config.min_aggression
    team_state.aggression = config.min_aggression + aggression_sample * aggression_range
    size_count = len(team.aircraft) - config.min_aircraft_count + 1
    aircraft_count = config.min_aircraft_count + sample_index(fleet_key, _SIZE_COUNTER, size_count)
    formation_index = sample_index(fleet_key, _FORMATION_COUNTER, config.formation_count)
    team_state.totals.agent_count = aircraft_count
    leader_y = y * config.lateral_range_fraction
    for slot_index, aircraft in enumerate(team.aircraft):
        slot = config.slots[slot_index]
        type_offset = sample_index(fleet_key, _FIRST_TYPE_COUNTER + slot_index, slot.type_count)
        type_index = where(
            slot_index < aircraft_count, slot.first_type_index + type_offset, NO_TYPE
        )
        aircraft = _reset_unit(aircraft, is_resetting, type_index, unit_specs)
        _remove_weapons(mask_writes(aircraft.spec, ~config.is_armed))
        refill_stores(aircraft)
        offset = config.offsets[formation_index * MAX_AIRCRAFT_COUNT + slot_index]
        jitter_counter = _FIRST_JITTER_COUNTER + 2 * slot_index
        ahead = offset.ahead + offset.jitter * sample_signed(pose_key, jitter_counter)
        left = offset.left + offset.jitter * sample_signed(pose_key, jitter_counter + 1)
        # The formation is aligned with the map's axes, so that even 32 aircraft fit.
        aircraft.x = clamp_magnitude(x + forward_sign * ahead, rules.MAP_HALF_SIZE)
        aircraft.y = clamp_magnitude(leader_y + forward_sign * left, rules.TURN_BACK_DISTANCE)
        aircraft.dx, aircraft.dy = dx, dy


@jit_inline
def _spawn_ground_unit(
    team: TeamView, unit: Unit, is_resetting: Bools, site: GroundSite, unit_specs: Table[UnitSpec]
) -> None:
    unit = _reset_unit(unit, is_resetting, site.type_index, unit_specs)
    unit.x, unit.y = site.x, site.y
    unit.is_objective = site.is_objective
    unit.dx = _get_forward_sign(team)
    refill_stores(unit)
    unit.spec.sensor_range *= 1 + rules.HIGH_GROUND_RANGE_BONUS * site.height
    unit.spec.signature *= where(site.has_cover, rules.COVER_SIGNATURE_SCALE, 1.0)
    set_home_airfield(team, unit, is_resetting & unit.spec.is_airfield)


@jit_function
def reset_episode(episode: Episode, config: EpisodeConfig, static_data: StaticData) -> None:
    """Sample the next episode's key, map variant and goal. `is_over` stays set for `spawn_team`."""
    episode = mask_writes(episode, episode.is_over)
    episode.key = derive_key(episode.env_key, episode.episode_count)
    episode.episode_count += 1
    episode.step_count = 0
    episode.variant_index = sample_index(episode.key, _VARIANT_COUNTER, len(static_data.heights))
    episode.goal = config.goals[sample_index(episode.key, _GOAL_COUNTER, config.goal_count)].goal


@jit_function
def spawn_team(
    team: TeamView, episode: Episode, config: EpisodeConfig, static_data: StaticData
) -> None:
    is_resetting = episode.is_over
    team_index = team.team_index
    unit_specs = view_table(static_data.unit_specs)
    clear_record(mask_writes(team.state, is_resetting))
    for track in team.tracks:
        clear_record(mask_writes(track, is_resetting))

    task = where(episode.goal == rules.FIND, -1.0, episode.goal == rules.STRIKE)
    has_enemy_objectives = config.teams[1 - team_index].has_objectives
    mask_writes(team.state, is_resetting & has_enemy_objectives).task = task

    fleet_key = derive_key(episode.key, _FLEET_COUNTER - where(config.is_mirrored, 0, team_index))
    pose_key = derive_key(episode.key, _POSE_COUNTER - team_index)
    _spawn_formation(team, is_resetting, config.teams[team_index], fleet_key, pose_key, unit_specs)

    placement_count = static_data.ground_sites.shape[3]
    placement_index = sample_index(episode.key, _PLACEMENT_COUNTER, placement_count)
    site_index = episode.variant_index * placement_count + placement_index
    for ground_index, unit in enumerate(team.ground_units):
        site = view_table(static_data.ground_sites[team_index, ground_index])[site_index]
        _spawn_ground_unit(team, unit, is_resetting, site, unit_specs)
