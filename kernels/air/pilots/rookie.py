"""`rookie` orbits until it detects an enemy, pursues it, and fires when roughly aligned."""

from ...jit import jit_function
from ...lanes import where
from .. import heads
from ..features import Observation
from .maneuvers import (
    Controls,
    choose_turn,
    choose_weapon,
    compute_orbit_direction,
    decode_aircraft_target,
    decode_stationary_target,
    has_missile_solution,
    is_in_gun_range,
    select_target,
)

ORBIT_RADIUS = 500.0
FIRING_CONE_COSINE = 0.9


@jit_function
def run_rookie(obs: Observation, controls: Controls) -> None:
    aircraft = decode_aircraft_target(obs.contacts[0])
    ground_target = decode_stationary_target(obs.buildings[0].position)
    target = select_target(aircraft.is_known, aircraft, ground_target)
    orbit_x, orbit_y = compute_orbit_direction(obs, ORBIT_RADIUS)
    controls.turn = choose_turn(
        obs, where(target.is_known, target.x, orbit_x), where(target.is_known, target.y, orbit_y)
    )
    controls.target = where(aircraft.is_known, heads.NEAREST_AIRCRAFT, heads.NEAREST_GROUND)
    is_aligned = target.is_known & (target.x > FIRING_CONE_COSINE * target.distance)
    controls.fire = choose_weapon(
        is_aligned & has_missile_solution(obs, target, 1.0),
        is_aligned & is_in_gun_range(obs, target),
    )
