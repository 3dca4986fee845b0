"""Searching, ground attack and rearming, which `veteran` and `ace` share."""

from ...jit import jit_inline
from ...lanes import mask_writes, where
from ...records import Bools
from .. import heads, rules
from ..features import DISTANCE_SCALE, SPEED_SCALE, TURN_RATE_SCALE, Observation
from ..geometry import compute_squared_length
from .maneuvers import (
    Controls,
    Target,
    choose_lock,
    choose_scan_sector,
    choose_turn,
    choose_weapon,
    compute_orbit_direction,
    decode_stationary_target,
    has_gun_solution,
    has_missile_solution,
    is_locked,
    select_target,
)

AIR_SEARCH_RADIUS = 350.0
# The ground search is an inward spiral, whose radius is linear in `own.time_left`.
SPIRAL_SLOPE = 2000
SPIRAL_OFFSET = 200
MAX_SPIRAL_RADIUS = 1080
MIN_SPIRAL_RADIUS = 300
MIN_TRANSIT_TIME_LEFT = 0.8
MIN_TRANSIT_SQUARED_DISTANCE = 0.2  # in units of DISTANCE_SCALE
MIN_TURN_RATE = 1e-3  # rad/s
MISSILE_RANGE_FRACTION = 0.6


@jit_inline
def fly_search_pattern(obs: Observation, controls: Controls) -> None:
    """Orbit the map's center to find aircraft, or spiral inward to find ground targets."""
    own = obs.own
    spiral_radius = min(SPIRAL_SLOPE * own.time_left - SPIRAL_OFFSET, MAX_SPIRAL_RADIUS)
    radius = where(own.task == 0, AIR_SEARCH_RADIUS, spiral_radius)
    orbit_x, orbit_y = compute_orbit_direction(obs, max(radius, MIN_SPIRAL_RADIUS))
    # The enemy's base is opposite the team's home, so a strike starts with a transit there.
    base_x = 2 * obs.situation.center_ahead - obs.airfield.ahead
    base_y = 2 * obs.situation.center_left - obs.airfield.left
    is_base_far = compute_squared_length(base_x, base_y) > MIN_TRANSIT_SQUARED_DISTANCE
    is_in_transit = (own.task > 0) & (own.time_left > MIN_TRANSIT_TIME_LEFT) & is_base_far
    controls.turn = choose_turn(
        obs, where(is_in_transit, base_x, orbit_x), where(is_in_transit, base_y, orbit_y)
    )
    controls.look = choose_scan_sector(obs)


@jit_inline
def find_objective(obs: Observation) -> Target:
    """Return the nearest known objective, if the task is to find or strike one."""
    nearest = decode_stationary_target(obs.buildings[0].position)
    is_found = obs.buildings[0].role > 0
    for rank in range(1, rules.MAX_GROUND_CONTACTS):
        contact = obs.buildings[rank]
        nearest = select_target(is_found, nearest, decode_stationary_target(contact.position))
        is_found |= contact.role > 0
    return Target(
        is_known=is_found & (obs.own.task != 0),
        x=nearest.x,
        y=nearest.y,
        distance=nearest.distance,
        vx=nearest.vx,
        vy=nearest.vy,
    )


@jit_inline
def _is_inside_turn_circle(obs: Observation, target: Target) -> Bools:
    """Return whether turning now would circle `target` without pointing at it."""
    radius = obs.own.speed * SPEED_SCALE / max(obs.own.agility * TURN_RATE_SCALE, MIN_TURN_RATE)
    return compute_squared_length(target.x, abs(target.y) - radius) < radius * radius


@jit_inline
def attack_ground_target(obs: Observation, controls: Controls, target: Target) -> None:
    """Strafe on the approach, and bomb when overhead. Missiles are used once no bomb is left."""
    turn = choose_turn(obs, target.x, target.y)
    controls.turn = where(_is_inside_turn_circle(obs, target), heads.STRAIGHT, turn)
    controls.target = choose_lock(obs, target, True)
    is_overhead = is_locked(obs, target) & (target.distance < rules.BOMB_RELEASE_RANGE)
    should_bomb = is_overhead & (obs.own.bombs > 0) & (obs.own.reload == 0)
    should_launch = (obs.own.bombs == 0) & has_missile_solution(obs, target, MISSILE_RANGE_FRACTION)
    controls.fire = choose_weapon(should_bomb | should_launch, has_gun_solution(obs, target))


@jit_inline
def return_to_rearm(obs: Observation, controls: Controls) -> None:
    """Turn toward the airfield, if there is one and no rounds or missiles are left."""
    should_rearm = (obs.own.rounds + obs.own.missiles == 0) & (obs.airfield.status > 0)
    mask_writes(controls, should_rearm).turn = choose_turn(
        obs, obs.airfield.ahead * DISTANCE_SCALE, obs.airfield.left * DISTANCE_SCALE
    )
