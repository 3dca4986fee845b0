"""`ace` plans by lookahead, evades missiles, uses terrain, shares contacts and focuses fire.

It is the baseline of the published win rates, so a change may only make it stronger.
"""

from typing import NamedTuple

from ...jit import jit_function, jit_inline
from ...lanes import any_lane, mask_writes, to_floats, where
from ...records import Floats
from .. import heads, rules
from ..features import Observation
from .lookahead import METERS_PER_KILOMETER, choose_maneuver
from .maneuvers import (
    Controls,
    Target,
    choose_lock,
    choose_scan_sector,
    choose_weapon,
    compute_intercept_fraction,
    decode_aircraft_target,
    find_sector,
    has_gun_solution,
    has_missile_solution,
    is_in_gun_range,
    is_locked,
    release_decoy,
    select_target,
)
from .strike import attack_ground_target, find_objective, fly_search_pattern, return_to_rearm
from .tactics import Tactics

CANDIDATE_COUNT = 4  # of the nearest contacts
SELF_DEFENSE_RANGE = 600.0  # an enemy aircraft within it has priority over the objective
MIN_LOCK_FRESHNESS = 1 - rules.LOCK_GRACE_PERIOD / rules.TRACK_LIFETIME
MIN_LAUNCH_FRESHNESS = 0.97
STALE_CONTACT_COST = 2
TAIL_GUN_CONE_COSINE = -0.4
MIN_DASH_DISTANCE = 700  # from the objective, to use the afterburner
MIN_HEIGHT_GAIN = 0.3  # for a detour toward high ground
MAX_DETOUR_STRAIN = 0.15
BURNING_DECOY_RELOAD = 0.7  # above this value of `own.decoy_reload`, the decoy is still burning


class SelectedEnemy(NamedTuple):
    target: Target
    health: Floats  # as observed
    freshness: Floats


@jit_inline
def _select_enemy(obs: Observation, tactics: Tactics) -> SelectedEnemy:
    """Return the contact of least cost. All teammates prefer damaged ones, which focuses fire."""
    best_target = decode_aircraft_target(obs.contacts[0])
    best_health = to_floats(0)
    best_freshness = to_floats(0)
    best_cost = to_floats(1e9)
    for rank in range(CANDIDATE_COUNT):
        contact = obs.contacts[rank]
        target = decode_aircraft_target(contact)
        cost = (
            target.distance / METERS_PER_KILOMETER
            + tactics.target_health_cost * contact.health
            + STALE_CONTACT_COST * (contact.freshness <= MIN_LOCK_FRESHNESS)
        )
        has_lock = is_locked(obs, target)
        cost -= (
            tactics.target_ahead_bonus * contact.position.ahead
            + tactics.target_locked_bonus * has_lock
        )
        is_better = target.is_known & (cost < best_cost)
        best_target = select_target(is_better, target, best_target)
        best_cost = where(is_better, cost, best_cost)
        best_health = where(is_better, contact.health, best_health)
        best_freshness = where(is_better, contact.freshness, best_freshness)
    return SelectedEnemy(target=best_target, health=best_health, freshness=best_freshness)


@jit_inline
def _engage_aircraft(
    obs: Observation, controls: Controls, enemy: SelectedEnemy, tactics: Tactics
) -> None:
    target = enemy.target
    controls.turn, controls.throttle = choose_maneuver(obs, target, enemy.health, tactics)
    controls.target = choose_lock(obs, target, False)

    # A lock is tracked in any direction, which frees the sensor to scan for other enemies.
    needs_lock = ~is_locked(obs, target) & (enemy.freshness > MIN_LOCK_FRESHNESS)
    is_behind = target.x < TAIL_GUN_CONE_COSINE * target.distance
    can_use_tail_gun = (obs.own.tail_gun > 0) & is_behind & is_in_gun_range(obs, target)
    controls.look = where(
        can_use_tail_gun | needs_lock, find_sector(target.x, target.y), choose_scan_sector(obs)
    )

    is_aligned = target.x > tactics.missile_cone_cosine * target.distance
    is_good_shot = is_aligned & (enemy.freshness > MIN_LAUNCH_FRESHNESS)
    range_fraction = min(tactics.missile_range_scale * compute_intercept_fraction(target), 1)
    controls.fire = choose_weapon(
        is_good_shot & has_missile_solution(obs, target, range_fraction),
        can_use_tail_gun | has_gun_solution(obs, target),
    )


@jit_inline
def _seek_high_ground(obs: Observation, controls: Controls) -> None:
    """Search from above high ground, where terrain blocks the fewest lines of sight."""
    situation = obs.situation
    turn = where(situation.terrain_left > situation.terrain_right, heads.LEFT, heads.RIGHT)
    side_height = max(situation.terrain_left, situation.terrain_right)
    is_side_higher = side_height > situation.terrain_ahead + MIN_HEIGHT_GAIN
    can_detour = (obs.own.task == 0) & (obs.own.strain < MAX_DETOUR_STRAIN)
    mask_writes(controls, is_side_higher & can_detour).turn = turn


@jit_function
def run_ace(obs: Observation, controls: Controls, tactics: Tactics) -> None:
    """Each behavior overrides the controls of the earlier ones, in the lanes where it applies."""
    fly_search_pattern(obs, controls)
    _seek_high_ground(obs, controls)
    objective = find_objective(obs)
    attack_ground_target(obs, mask_writes(controls, objective.is_known), objective)
    should_dash = objective.is_known & (objective.distance > MIN_DASH_DISTANCE)
    mask_writes(controls, should_dash).throttle = heads.AFTERBURNER

    enemy = _select_enemy(obs, tactics)
    has_priority = ~objective.is_known | (enemy.target.distance < SELF_DEFENSE_RANGE)
    is_engaging = enemy.target.is_known & has_priority
    if any_lane(is_engaging):
        _engage_aircraft(obs, mask_writes(controls, is_engaging), enemy, tactics)
    controls.share = where(obs.lock.status != 0, heads.SHARE_LOCK, heads.SHARE_CONTACT)

    return_to_rearm(obs, controls)
    release_decoy(obs, controls, tactics.decoy_time)
    # A decoy has no effect while the afterburner is on.
    has_decoy = (controls.fire == heads.DECOY) | (obs.own.decoy_reload > BURNING_DECOY_RELOAD)
    is_afterburning = controls.throttle == heads.AFTERBURNER
    mask_writes(controls, has_decoy & is_afterburning).throttle = heads.CRUISE
