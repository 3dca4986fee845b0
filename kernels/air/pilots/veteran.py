"""`veteran` leads its target, launches within range, releases decoys and attacks objectives."""

from ...jit import jit_function, jit_inline
from ...lanes import mask_writes
from .. import heads
from ..features import Observation
from .maneuvers import (
    Controls,
    Target,
    choose_turn,
    choose_weapon,
    compute_intercept_fraction,
    compute_lead_point,
    decode_aircraft_target,
    find_sector,
    has_gun_solution,
    has_missile_solution,
    release_decoy,
)
from .strike import attack_ground_target, find_objective, fly_search_pattern, return_to_rearm

SELF_DEFENSE_RANGE = 800.0  # an enemy aircraft within it has priority over the objective
MAX_STRAIN = 0.78  # above it, recovering first completes a long turn sooner
LONG_TURN_COSINE = 0.5
CHASE_CONE_COSINE = 0.8
MIN_CHASE_DISTANCE = 350.0
MISSILE_RANGE_MARGIN = 0.85
DECOY_TIME = 0.5  # seconds before impact


@jit_inline
def _engage_aircraft(obs: Observation, controls: Controls, enemy: Target) -> None:
    lead_x, lead_y = compute_lead_point(enemy)
    controls.turn = choose_turn(obs, lead_x, lead_y)
    controls.look = find_sector(enemy.x, enemy.y)
    should_recover = (obs.own.strain > MAX_STRAIN) & (enemy.x < LONG_TURN_COSINE * enemy.distance)
    mask_writes(controls, should_recover).turn = heads.STRAIGHT

    is_ahead = enemy.x > CHASE_CONE_COSINE * enemy.distance
    is_escaping = is_ahead & (enemy.vx > 0) & (enemy.distance > MIN_CHASE_DISTANCE)
    should_chase = is_escaping & (obs.situation.missile_urgency == 0)
    mask_writes(controls, should_chase).throttle = heads.AFTERBURNER

    controls.target = heads.NEAREST_AIRCRAFT
    range_fraction = MISSILE_RANGE_MARGIN * compute_intercept_fraction(enemy)
    can_use_tail_gun = (obs.own.tail_gun > 0) & (enemy.x < 0)
    controls.fire = choose_weapon(
        has_missile_solution(obs, enemy, range_fraction),
        can_use_tail_gun | has_gun_solution(obs, enemy),
    )


@jit_function
def run_veteran(obs: Observation, controls: Controls) -> None:
    """Each behavior overrides the controls of the earlier ones, in the lanes where it applies."""
    fly_search_pattern(obs, controls)
    objective = find_objective(obs)
    attack_ground_target(obs, mask_writes(controls, objective.is_known), objective)
    enemy = decode_aircraft_target(obs.contacts[0])
    is_engaging = enemy.is_known & (~objective.is_known | (enemy.distance < SELF_DEFENSE_RANGE))
    _engage_aircraft(obs, mask_writes(controls, is_engaging), enemy)
    return_to_rearm(obs, controls)
    release_decoy(obs, controls, DECOY_TIME)
