"""Detection of enemies, and the data link that shares detections within a team."""

from ..jit import jit_function, jit_inline
from ..lanes import any_lane, copy_record, create_scratch_allocator, mask_writes, where
from ..records import Bools, Floats
from ..rng import derive_key, sample_uniform
from . import rules
from .geometry import EPSILON, compute_length, rotate_to_world
from .rules import BEAM_COSINE, BEAM_EDGE_COSINE, NO_UNIT, STEP_DURATION, TEAM_COUNT
from .state import Episode, PositionEstimate, TeamView, Unit
from .teams import get_tracks

_allocate_estimate = create_scratch_allocator(PositionEstimate)


@jit_inline
def _compute_detection_probability(unit: Unit, enemy: Unit, is_locked: Bools) -> Floats:
    """Return at least 1 within half the effective range, and at most 0 beyond that range.

    A locked enemy counts as inside the beam, whatever the sensor's direction.
    """
    x, y = enemy.x - unit.x, enemy.y - unit.y
    distance = compute_length(x, y)
    look_x, look_y = rotate_to_world(unit, unit.look_ahead, unit.look_left)
    cosine = (x * look_x + y * look_y) / max(distance, EPSILON)
    beam_gain = (cosine - BEAM_EDGE_COSINE) * (1 / (BEAM_COSINE - BEAM_EDGE_COSINE))
    gain = where(is_locked, 1.0, min(max(beam_gain, unit.spec.off_beam_range_fraction), 1))
    effective_range = unit.spec.sensor_range * enemy.spec.signature * gain
    return 2 - 2 * distance / max(effective_range, EPSILON)


@jit_inline
def _extrapolate_estimate(estimate: PositionEstimate, is_aircraft: bool) -> None:
    """An aircraft is assumed to fly straight. The estimate of a ground unit never expires."""
    if is_aircraft:
        estimate.x += estimate.vx * STEP_DURATION
        estimate.y += estimate.vy * STEP_DURATION
        estimate.time_to_live = max(estimate.time_to_live - 1, 0)
    else:
        estimate.time_to_live -= estimate.time_to_live > 1


@jit_inline
def _record_detection(estimate: PositionEstimate, enemy: Unit) -> None:
    estimate.x, estimate.y = enemy.x, enemy.y
    estimate.vx, estimate.vy = enemy.dx * enemy.speed, enemy.dy * enemy.speed
    estimate.health = enemy.health
    estimate.time_to_live = rules.TRACK_LIFETIME


@jit_function
def detect_enemies(team: TeamView, enemy_team: TeamView, episode: Episode) -> None:
    key = derive_key(episode.key, TEAM_COUNT * episode.step_count + team.team_index)
    for unit_index, unit in enumerate(team.units):
        for enemy_index, track in enumerate(get_tracks(team, unit_index, enemy_team)):
            enemy = enemy_team.units[enemy_index]
            estimate = track.estimate
            _extrapolate_estimate(estimate, enemy_index < len(enemy_team.aircraft))
            sample = sample_uniform(key, unit_index * NO_UNIT + enemy_index)
            is_locked = unit.lock_index == enemy_index
            probability = _compute_detection_probability(unit, enemy, is_locked)
            is_detected = track.has_line_of_sight & (sample < probability)
            _record_detection(mask_writes(estimate, is_detected), enemy)
            # The whole team learns at once that an enemy is destroyed.
            estimate.time_to_live = where(
                unit.is_alive & enemy.is_alive, estimate.time_to_live, 0.0
            )
            unit.events.new_detection_count += is_detected & ~track.has_been_detected
            track.has_been_detected |= is_detected


@jit_function
def share_detections(team: TeamView, enemy_team: TeamView) -> None:
    """Copy the newest report of each enemy to every aircraft that has an older estimate."""
    if len(team.units) < 2:
        return
    for enemy_index in range(len(enemy_team.units)):
        report = _allocate_estimate()
        for unit_index, unit in enumerate(team.units):
            estimate = get_tracks(team, unit_index, enemy_team)[enemy_index].estimate
            is_reporting = (unit.action.shared_enemy_index == enemy_index) | unit.spec.is_relay
            is_newest = estimate.time_to_live > report.time_to_live
            copy_record(mask_writes(report, is_reporting & is_newest), estimate)
        if any_lane(report.time_to_live > 0):
            for aircraft_index, aircraft in enumerate(team.aircraft):
                estimate = get_tracks(team, aircraft_index, enemy_team)[enemy_index].estimate
                is_outdated = report.time_to_live > estimate.time_to_live
                copy_record(mask_writes(estimate, aircraft.is_alive & is_outdated), report)
