"""Missiles in flight: the seeker, guidance, the proximity fuse, and the target's warning."""

from ..jit import jit_function, jit_inline
from ..lanes import any_lane, mask_writes, sqrt, where
from ..records import Array, Bools, Floats
from . import rules
from .geometry import (
    clamp_fraction,
    clamp_magnitude,
    compute_squared_length,
    normalize_vector,
    rotate_heading,
)
from .rules import MISSILE_SPEED, NO_UNIT, TICK_DURATION, TICKS_PER_STEP
from .state import Episode, Missile, TeamView, Unit
from .terrain import has_line_of_sight
from .weapons import add_damage

MIN_CLOSING_SPEED = 50  # m/s; keeps the estimated time to impact finite
MIN_THREAT_TIME = 0.01  # seconds; 0 would mean that there is no threat
DISTANCE_PER_TICK = MISSILE_SPEED * TICK_DURATION


@jit_inline
def _estimate_time_to_impact(x: Floats, y: Floats, vx: Floats, vy: Floats) -> Floats:
    """Return the seconds to reach a target at offset (x, y) with velocity (vx, vy)."""
    squared_distance = compute_squared_length(x, y)
    distance = sqrt(squared_distance)
    closing_speed_times_distance = MISSILE_SPEED * distance - (x * vx + y * vy)
    return squared_distance / max(closing_speed_times_distance, MIN_CLOSING_SPEED * distance + 1)


@jit_inline
def _simulate_tick(
    missile: Missile, is_homing: Bools, target_x: Floats, target_y: Floats, vx: Floats, vy: Floats
) -> Bools:
    """Steer and move `missile` for one tick, and return whether its fuse triggers.

    The target starts the tick at (target_x, target_y), with velocity (vx, vy).
    """
    x, y = target_x - missile.x, target_y - missile.y
    time_to_impact = _estimate_time_to_impact(x, y, vx, vy)
    lead_x, lead_y, _ = normalize_vector(x + vx * time_to_impact, y + vy * time_to_impact)
    turn_rate = rules.MISSILE_MIN_TURN_RATE + rules.MISSILE_TURN_RATE_PER_FUEL * missile.fuel
    angle = clamp_magnitude(lead_y * missile.dx - lead_x * missile.dy, turn_rate * TICK_DURATION)
    missile.dx, missile.dy = rotate_heading(missile.dx, missile.dy, where(is_homing, angle, 0.0))
    move_x, move_y = missile.dx * DISTANCE_PER_TICK, missile.dy * DISTANCE_PER_TICK
    missile.x += move_x
    missile.y += move_y
    # The fuse tests the closest approach within the tick, so it cannot skip over the target.
    closing_x, closing_y = move_x - vx * TICK_DURATION, move_y - vy * TICK_DURATION
    tick_fraction = clamp_fraction(
        (x * closing_x + y * closing_y) / compute_squared_length(closing_x, closing_y)
    )
    squared_miss_distance = compute_squared_length(
        x - closing_x * tick_fraction, y - closing_y * tick_fraction
    )
    return is_homing & (squared_miss_distance < rules.MISSILE_FUSE_RADIUS**2)


@jit_inline
def _warn_target(target: Unit, missile: Missile, time_to_impact: Floats) -> None:
    is_first_threat = (target.threat_time == 0) | (time_to_impact < target.threat_time)
    warned_target = mask_writes(target, is_first_threat)
    warned_target.threat_time = time_to_impact
    warned_target.threat_x, warned_target.threat_y = missile.x, missile.y


@jit_inline
def _move_missile(missile: Missile, target: Unit, episode: Episode, visibility: Array) -> Bools:
    """Advance `missile` by one step, and return whether it hits. `target` has already moved."""
    x, y = target.x, target.y
    vx, vy = target.dx * target.speed, target.dy * target.speed
    is_homing = target.is_alive & has_line_of_sight(visibility, episode, missile.x, missile.y, x, y)
    has_hit = False
    for tick_index in range(TICKS_PER_STEP):
        remaining_time = (TICKS_PER_STEP - tick_index) * TICK_DURATION
        has_hit |= _simulate_tick(
            missile, is_homing, x - vx * remaining_time, y - vy * remaining_time, vx, vy
        )
    direction_x, direction_y, distance = normalize_vector(x - missile.x, y - missile.y)
    is_decoy_burning = target.decoy_timer > rules.DECOY_COOLDOWN - rules.DECOY_DURATION
    is_decoyed = is_decoy_burning & ~target.is_afterburning & (distance < rules.DECOY_RANGE)
    is_in_cone = direction_x * missile.dx + direction_y * missile.dy > rules.SEEKER_CONE_COSINE
    missile.fuel = where(has_hit, 0.0, max(missile.fuel - 1, 0))
    is_homing &= is_in_cone & ~is_decoyed & (missile.fuel > 0)
    missile.target_index = where(is_homing, missile.target_index, NO_UNIT)
    time_to_impact = _estimate_time_to_impact(x - missile.x, y - missile.y, vx, vy)
    _warn_target(mask_writes(target, is_homing), missile, max(time_to_impact, MIN_THREAT_TIME))
    return has_hit


@jit_function
def move_missiles(
    team: TeamView, enemy_team: TeamView, episode: Episode, visibility: Array
) -> None:
    for unit_index, unit in enumerate(team.units):
        for missile in unit.rails:
            is_in_flight = missile.fuel > 0
            if not any_lane(is_in_flight):
                continue
            target = mask_writes(enemy_team.units[missile.target_index], is_in_flight)
            has_hit = _move_missile(mask_writes(missile, is_in_flight), target, episode, visibility)
            if any_lane(has_hit):
                add_damage(unit, unit_index, target, where(has_hit, unit.spec.missile_damage, 0.0))
                unit.events.hit_count += has_hit
