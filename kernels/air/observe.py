"""Computes the features of `features.py` from what each aircraft has perceived."""

from ..blocks import compute_squared_distance
from ..jit import jit_function, jit_inline
from ..lanes import (
    any_lane,
    clear_record,
    create_scratch_allocator,
    mask_writes,
    store_flags,
    store_rows,
    to_ints,
    where,
)
from ..records import Array, Bools, Floats, Ints, Table
from . import features, rules
from .actions import compute_action_mask
from .features import (
    DISTANCE_SCALE,
    SPEED_SCALE,
    Marker,
    Observation,
    Ownship,
    PolarPosition,
    Situation,
)
from .flight import compute_max_turn_rate
from .geometry import (
    EPSILON,
    clamp_fraction,
    normalize_vector,
    rotate_to_body,
    rotate_to_world,
    transform_to_body,
)
from .heads import MASK_SIZE
from .rules import NO_UNIT
from .state import Episode, Team, TeamView, Track, Unit
from .static_data import EpisodeConfig
from .teams import get_tracks
from .terrain import get_height
from .tracking import EMPTY_SORT_KEY, get_unit_index, make_sort_key

_allocate_observation = create_scratch_allocator(Observation)


@jit_inline
def _normalize_usage(usage: Floats, duration: float, cooldown: float) -> Floats:
    return usage * where(usage < 0, 1 / cooldown, 1 / duration)


@jit_inline
def _write_ownship(own: Ownship, aircraft: Unit) -> None:
    spec = aircraft.spec
    own.speed = aircraft.speed * (1 / SPEED_SCALE)
    own.health = aircraft.health * (1 / features.HEALTH_SCALE)
    own.cruise = spec.cruise_speed * (1 / SPEED_SCALE)
    own.agility = compute_max_turn_rate(aircraft) * (1 / features.TURN_RATE_SCALE)
    own.strain = aircraft.strain
    own.gun_range = spec.gun_range * (1 / DISTANCE_SCALE)
    own.missile_range = spec.missile_range * (1 / DISTANCE_SCALE)
    own.tail_gun = spec.has_tail_gun
    own.rounds = aircraft.round_count * (1 / features.ROUND_SCALE)
    own.missiles = aircraft.missile_count * (1 / features.MUNITION_SCALE)
    own.bombs = aircraft.bomb_count * (1 / features.MUNITION_SCALE)
    own.decoys = aircraft.decoy_count * (1 / features.MUNITION_SCALE)
    own.reload = aircraft.reload_timer * (1 / features.RELOAD_SCALE)
    own.decoy_reload = aircraft.decoy_timer * (1 / rules.DECOY_COOLDOWN)
    own.afterburner = _normalize_usage(
        aircraft.afterburner_usage, rules.AFTERBURNER_DURATION, rules.AFTERBURNER_COOLDOWN
    )
    own.airbrake = _normalize_usage(
        aircraft.airbrake_usage, rules.AIRBRAKE_DURATION, rules.AIRBRAKE_COOLDOWN
    )
    own.look_ahead, own.look_left = aircraft.look_ahead, aircraft.look_left


@jit_inline
def _compute_bearing(
    aircraft: Unit, is_known: Bools, x: Floats, y: Floats
) -> tuple[Floats, Floats, Floats]:
    """Return the cosine and sine of the bearing of (x, y) and its distance, or zeros if unknown."""
    ahead, left = transform_to_body(aircraft, x, y)
    return normalize_vector(where(is_known, ahead, 0.0), where(is_known, left, 0.0))


@jit_inline
def _write_polar_position(
    position: PolarPosition, aircraft: Unit, is_known: Bools, x: Floats, y: Floats
) -> None:
    position.ahead, position.left, distance = _compute_bearing(aircraft, is_known, x, y)
    position.distance = distance * (1 / DISTANCE_SCALE)


@jit_inline
def _write_marker(
    marker: Marker, aircraft: Unit, is_known: Bools, x: Floats, y: Floats, status: Floats
) -> None:
    ahead, left = transform_to_body(aircraft, x, y)
    scale = where(is_known, 1 / DISTANCE_SCALE, 0.0)
    marker.ahead, marker.left = ahead * scale, left * scale
    marker.status = where(is_known, status, 0.0)


@jit_inline
def _write_markers(obs: Observation, aircraft: Unit, team_state: Team) -> None:
    home_x, home_y = team_state.home_x, team_state.home_y
    _write_marker(obs.airfield, aircraft, aircraft.is_alive, home_x, home_y, team_state.can_rearm)
    target = aircraft.lock_estimate
    has_lock = aircraft.lock_index != NO_UNIT
    lock_status = where(aircraft.has_ground_lock, -1.0, 1.0)
    _write_marker(obs.lock, aircraft, has_lock, target.x, target.y, lock_status)


@jit_inline
def _write_missile_warning(situation: Situation, aircraft: Unit) -> None:
    has_threat = aircraft.threat_time > 0
    ahead, left, _ = _compute_bearing(aircraft, has_threat, aircraft.threat_x, aircraft.threat_y)
    urgency = 1 - aircraft.threat_time * (1 / features.THREAT_TIME_SCALE)
    situation.missile_ahead, situation.missile_left = ahead, left
    situation.missile_urgency = where(has_threat, max(urgency, features.MIN_MISSILE_URGENCY), 0.0)


@jit_inline
def _compute_boundary_distance(position: Floats, heading: Floats) -> Floats:
    """Return the distance along the heading to the turn-back boundary of one axis."""
    outward_position = where(heading > 0, position, -position)
    return (rules.TURN_BACK_DISTANCE - outward_position) / max(abs(heading), EPSILON)


@jit_inline
def _write_map_features(
    situation: Situation, aircraft: Unit, episode: Episode, heights: Array
) -> None:
    scale = -1 / DISTANCE_SCALE
    situation.center_ahead, situation.center_left = rotate_to_body(
        aircraft, aircraft.x * scale, aircraft.y * scale
    )
    boundary_distance = min(
        _compute_boundary_distance(aircraft.x, aircraft.dx),
        _compute_boundary_distance(aircraft.y, aircraft.dy),
    )
    situation.edge = clamp_fraction(boundary_distance * (1 / DISTANCE_SCALE))
    x, y = rotate_to_world(aircraft, features.TERRAIN_PROBE_DISTANCE, 0.0)
    situation.terrain_ahead = get_height(heights, episode, aircraft.x + x, aircraft.y + y)
    situation.terrain_left = get_height(heights, episode, aircraft.x - y, aircraft.y + x)
    situation.terrain_right = get_height(heights, episode, aircraft.x + y, aircraft.y - x)


@jit_inline
def _write_teammates(situation: Situation, team_aircraft: Table[Unit], aircraft_index: int) -> Ints:
    """Return the number of living teammates. The data link always gives their positions."""
    aircraft = team_aircraft[aircraft_index]
    teammate_count = to_ints(0)
    nearest_key = to_ints(EMPTY_SORT_KEY)
    second_key = to_ints(EMPTY_SORT_KEY)
    for teammate_index, teammate in enumerate(team_aircraft):
        if teammate_index != aircraft_index:
            sort_key = make_sort_key(compute_squared_distance(teammate, aircraft), teammate_index)
            sort_key = where(teammate.is_alive, sort_key, EMPTY_SORT_KEY)
            second_key = min(second_key, max(nearest_key, sort_key))
            nearest_key = min(nearest_key, sort_key)
            teammate_count += teammate.is_alive
    for rank in range(min(len(team_aircraft) - 1, features.FRIEND_COUNT)):
        sort_key = second_key if rank else nearest_key
        teammate = team_aircraft[get_unit_index(sort_key)]
        is_known = sort_key != EMPTY_SORT_KEY
        _write_polar_position(situation.friends[rank], aircraft, is_known, teammate.x, teammate.y)
    situation.wingmen = teammate_count / (teammate_count + 1)
    return teammate_count


@jit_inline
def _write_aircraft_contacts(
    obs: Observation, aircraft: Unit, tracks: Table[Track], enemy_team: TeamView
) -> None:
    for rank in range(min(len(enemy_team.aircraft), rules.MAX_AIRCRAFT_CONTACTS)):
        enemy_index = get_unit_index(aircraft.aircraft_contacts[rank].sort_key)
        estimate = tracks[enemy_index].estimate
        contact = obs.contacts[rank]
        is_known = enemy_index != NO_UNIT
        _write_polar_position(contact.position, aircraft, is_known, estimate.x, estimate.y)
        contact.speed_ahead, contact.speed_left = rotate_to_body(
            aircraft, estimate.vx * (1 / SPEED_SCALE), estimate.vy * (1 / SPEED_SCALE)
        )
        contact.health = estimate.health * (1 / features.HEALTH_SCALE)
        contact.freshness = estimate.time_to_live * (1 / rules.TRACK_LIFETIME)


@jit_inline
def _write_ground_contacts(
    obs: Observation, aircraft: Unit, tracks: Table[Track], enemy_team: TeamView
) -> None:
    for rank in range(min(len(enemy_team.ground_units), rules.MAX_GROUND_CONTACTS)):
        enemy_index = get_unit_index(aircraft.ground_contacts[rank].sort_key)
        estimate = tracks[enemy_index].estimate
        enemy = enemy_team.units[enemy_index]
        contact = obs.buildings[rank]
        is_known = enemy_index != NO_UNIT
        _write_polar_position(contact.position, aircraft, is_known, estimate.x, estimate.y)
        is_armed = enemy.spec.round_capacity + enemy.spec.missile_capacity > 0
        contact.role = where(enemy.is_objective, 1.0, where(is_armed, -1.0, 0.0))


@jit_function
def write_observations(
    team: TeamView,
    enemy_team: TeamView,
    episode: Episode,
    config: EpisodeConfig,
    heights: Array,
    obs_rows: Array,
    mask_rows: Array,
) -> None:
    """Write the team's part of `obs_rows[lane, agent, feature]` and of `mask_rows`.

    A dead aircraft's observation is all zeros.
    """
    obs = _allocate_observation()
    for aircraft_index, aircraft in enumerate(team.aircraft):
        _write_ownship(obs.own, aircraft)
        obs.own.task = team.state.task
        obs.own.time_left = 1 - episode.step_count / config.time_limit
        _write_missile_warning(obs.situation, aircraft)
        _write_map_features(obs.situation, aircraft, episode, heights)
        teammate_count = _write_teammates(obs.situation, team.aircraft, aircraft_index)
        tracks = get_tracks(team, aircraft_index, enemy_team)
        _write_aircraft_contacts(obs, aircraft, tracks, enemy_team)
        _write_ground_contacts(obs, aircraft, tracks, enemy_team)
        _write_markers(obs, aircraft, team.state)
        obs.aggression = team.state.aggression
        if any_lane(~aircraft.is_alive):
            clear_record(mask_writes(obs, ~aircraft.is_alive))
        aircraft.action_mask = compute_action_mask(aircraft, teammate_count > 0)
        agent_index = team.first_agent_index + aircraft_index
        store_rows(obs, obs_rows[:, agent_index])
        store_flags(aircraft.action_mask, mask_rows[:, agent_index], MASK_SIZE)
