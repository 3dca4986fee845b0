"""Steering, targeting and weapon checks that the scripted pilots share.

Vectors are in the body frame: x is ahead and y is left, in meters or m/s.
"""

from typing import NamedTuple

from ...jit import jit_inline
from ...lanes import mask_writes, to_floats, to_ints, where
from ...records import Bools, Floats, Ints
from .. import heads, rules
from ..features import (
    DISTANCE_SCALE,
    SPEED_SCALE,
    THREAT_TIME_SCALE,
    TURN_RATE_SCALE,
    AircraftContact,
    Observation,
    PolarPosition,
)
from ..geometry import compute_squared_length, normalize_vector

SECTOR_BOUNDARY_COSINES = (0.9239, 0.3827, -0.3827, -0.9239)  # 22.5°, 67.5°, 112.5° and 157.5°
SCAN_STRIDE = 3  # sectors per step; it visits all eight, and consecutive ones are far apart
ORBIT_CORRECTION_DISTANCE = 200  # the radial error at which the course is corrected by 45°


class Controls:
    """One choice per action head, in the order of the heads."""

    look: Ints
    fire: Ints
    throttle: Ints
    turn: Ints
    target: Ints
    share: Ints


class Target(NamedTuple):
    is_known: Bools
    x: Floats
    y: Floats
    distance: Floats
    vx: Floats
    vy: Floats


@jit_inline
def decode_stationary_target(position: PolarPosition) -> Target:
    distance = position.distance * DISTANCE_SCALE
    return Target(
        is_known=distance > 0,
        x=position.ahead * distance,
        y=position.left * distance,
        distance=distance,
        vx=to_floats(0),
        vy=to_floats(0),
    )


@jit_inline
def decode_aircraft_target(contact: AircraftContact) -> Target:
    target = decode_stationary_target(contact.position)
    return Target(
        is_known=target.is_known,
        x=target.x,
        y=target.y,
        distance=target.distance,
        vx=contact.speed_ahead * SPEED_SCALE,
        vy=contact.speed_left * SPEED_SCALE,
    )


@jit_inline
def select_target(condition: Bools, if_true: Target, if_false: Target) -> Target:
    return Target(
        is_known=where(condition, if_true.is_known, if_false.is_known),
        x=where(condition, if_true.x, if_false.x),
        y=where(condition, if_true.y, if_false.y),
        distance=where(condition, if_true.distance, if_false.distance),
        vx=where(condition, if_true.vx, if_false.vx),
        vy=where(condition, if_true.vy, if_false.vy),
    )


@jit_inline
def compute_lead_point(target: Target) -> tuple[Floats, Floats]:
    """Return the position of `target` after a bullet's flight time to it."""
    flight_time = target.distance / rules.BULLET_SPEED
    return target.x + target.vx * flight_time, target.y + target.vy * flight_time


@jit_inline
def choose_turn(obs: Observation, x: Floats, y: Floats) -> Ints:
    """Return the turn toward (x, y), or STRAIGHT if a step of turning would increase the error."""
    half_step_angle = obs.own.agility * (TURN_RATE_SCALE * rules.STEP_DURATION / 2)
    turn = where(y > 0, heads.LEFT, heads.RIGHT)
    return where(abs(y) < half_step_angle * x, heads.STRAIGHT, turn)


@jit_inline
def find_sector(x: Floats, y: Floats) -> Ints:
    """Return the choice of the look head that is nearest to the direction (x, y)."""
    cosine, _, _ = normalize_vector(x, y)
    sectors_from_nose = to_ints(0)
    for boundary_cosine in SECTOR_BOUNDARY_COSINES:
        sectors_from_nose += cosine < boundary_cosine
    sector = where(y >= 0, sectors_from_nose, heads.SECTOR_COUNT - sectors_from_nose)
    return sector & heads.SECTOR_MASK


@jit_inline
def choose_scan_sector(obs: Observation) -> Ints:
    return (find_sector(obs.own.look_ahead, obs.own.look_left) + SCAN_STRIDE) & heads.SECTOR_MASK


@jit_inline
def compute_orbit_direction(obs: Observation, radius: Floats) -> tuple[Floats, Floats]:
    """Return the course that circles the map's center at `radius`, with the smaller turn."""
    x, y, distance = normalize_vector(obs.situation.center_ahead, obs.situation.center_left)
    radial_gain = (distance * DISTANCE_SCALE - radius) * (1 / ORBIT_CORRECTION_DISTANCE)
    orbit_sign = where(y > 0, 1.0, -1.0)
    return orbit_sign * y + radial_gain * x, radial_gain * y - orbit_sign * x


@jit_inline
def is_locked(obs: Observation, target: Target) -> Bools:
    squared_error = compute_squared_length(
        obs.lock.ahead * DISTANCE_SCALE - target.x, obs.lock.left * DISTANCE_SCALE - target.y
    )
    return target.is_known & (obs.lock.status != 0) & (squared_error < 1)


@jit_inline
def choose_lock(obs: Observation, target: Target, is_ground_target: Bools) -> Ints:
    """Lock the nearest enemy of the same kind as `target`, then cycle outward until it matches."""
    has_same_kind_lock = obs.lock.status == where(is_ground_target, -1.0, 1.0)
    nearest_choice = where(is_ground_target, heads.NEAREST_GROUND, heads.NEAREST_AIRCRAFT)
    search_choice = where(has_same_kind_lock, heads.NEXT_CONTACT, nearest_choice)
    return where(is_locked(obs, target) | ~target.is_known, heads.KEEP, search_choice)


@jit_inline
def is_in_gun_range(obs: Observation, target: Target) -> Bools:
    return target.distance < obs.own.gun_range * DISTANCE_SCALE


@jit_inline
def has_gun_solution(obs: Observation, target: Target) -> Bools:
    """Return whether `target` is in range, with its lead point within the gimbal limit."""
    x, y = compute_lead_point(target)
    lead_cosine, _, _ = normalize_vector(x, y)
    is_in_envelope = is_in_gun_range(obs, target) & (lead_cosine > rules.GUN_GIMBAL_COSINE)
    return target.is_known & is_in_envelope & (obs.own.rounds > 0)


@jit_inline
def has_missile_solution(obs: Observation, target: Target, range_fraction: Floats) -> Bools:
    """Return whether a launch is possible within `range_fraction` of the missile's range."""
    is_in_range = target.distance < obs.own.missile_range * DISTANCE_SCALE * range_fraction
    is_in_cone = target.x > rules.LAUNCH_CONE_COSINE * target.distance
    is_loaded = (obs.own.missiles > 0) & (obs.own.reload == 0)
    return is_locked(obs, target) & is_loaded & is_in_range & is_in_cone


@jit_inline
def compute_intercept_fraction(target: Target) -> Floats:
    """Return the fraction of its range from which a missile can still intercept `target`."""
    receding_speed = (target.x * target.vx + target.y * target.vy) / max(target.distance, 1)
    return min(1 - receding_speed * (1 / rules.MISSILE_SPEED), 1)


@jit_inline
def choose_weapon(should_release: Bools, should_fire_gun: Bools) -> Ints:
    return where(should_release, heads.RELEASE, where(should_fire_gun, heads.GUN, heads.HOLD))


@jit_inline
def is_impact_within(obs: Observation, seconds: float) -> Bools:
    return obs.situation.missile_urgency > 1 - seconds / THREAT_TIME_SCALE


@jit_inline
def release_decoy(obs: Observation, controls: Controls, time_to_impact: float) -> None:
    """Choose DECOY where a missile is less than `time_to_impact` seconds away."""
    has_decoy = (obs.own.decoys > 0) & (obs.own.decoy_reload == 0)
    mask_writes(controls, is_impact_within(obs, time_to_impact) & has_decoy).fire = heads.DECOY
