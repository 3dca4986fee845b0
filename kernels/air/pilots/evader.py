"""`evader`, the target of stage 2, never fires. It flees, and weaves when an enemy is close."""

from ...jit import jit_function
from ...lanes import to_ints, where
from ..features import Observation
from ..geometry import normalize_vector
from .maneuvers import (
    Controls,
    choose_scan_sector,
    choose_turn,
    compute_orbit_direction,
    decode_aircraft_target,
)

WEAVE_RANGE = 600.0
WEAVE_COUNT = 40  # reversals within the time limit
ORBIT_RADIUS = 900.0
ORBIT_COEF = 0.3  # relative to 1 for fleeing


@jit_function
def run_evader(obs: Observation, controls: Controls) -> None:
    enemy = decode_aircraft_target(obs.contacts[0])
    enemy_x, enemy_y, _ = normalize_vector(enemy.x, enemy.y)
    weave_sign = where((to_ints(obs.own.time_left * WEAVE_COUNT) & 1) == 0, 1.0, -1.0)
    weave_sign = where(enemy.distance < WEAVE_RANGE, weave_sign, 0.0)
    orbit_x, orbit_y = compute_orbit_direction(obs, ORBIT_RADIUS)
    x = ORBIT_COEF * orbit_x - enemy_x - weave_sign * enemy_y
    y = ORBIT_COEF * orbit_y - enemy_y + weave_sign * enemy_x
    controls.turn = choose_turn(obs, x, y)
    controls.look = choose_scan_sector(obs)
