"""The flight model: thrust and drag, turning, the map's boundary, and rearming."""

from ..blocks import compute_squared_distance
from ..jit import jit_function, jit_inline
from ..lanes import any_lane, mask_writes, where
from ..records import Bools, Floats
from . import rules
from .geometry import clamp_magnitude, rotate_heading
from .heads import AFTERBURNER, AIRBRAKE, LEFT, RIGHT
from .rules import MAP_HALF_SIZE, TICK_DURATION, TICKS_PER_STEP, TURN_BACK_DISTANCE
from .state import TeamView, Unit


@jit_inline
def _advance_usage(usage: Floats, is_active: Bools, duration: float, cooldown: float) -> Floats:
    """Return the next usage of the afterburner or airbrake.

    While active it counts up to `duration`, then becomes `-cooldown`. While idle it approaches 0.
    """
    idle_usage = where(usage < 0, usage + 1, max(usage - rules.USAGE_RECOVERY_RATE, 0))
    active_usage = where(usage + 1 >= duration, -cooldown, usage + 1)
    return where(is_active, active_usage, idle_usage)


@jit_inline
def compute_max_turn_rate(unit: Unit) -> Floats:
    """Return the turn rate at cruise speed, in rad/s, after strain and damage."""
    damage_fraction = 1 - unit.health / max(unit.spec.hit_points, 1)
    strain_scale = 1 - rules.STRAIN_TURN_PENALTY * unit.strain
    damage_scale = 1 - rules.DAMAGE_TURN_PENALTY * damage_fraction
    return unit.spec.turn_rate * (strain_scale * damage_scale)


@jit_inline
def _is_outbound(position: Floats, heading: Floats) -> Bools:
    return (abs(position) > TURN_BACK_DISTANCE) & (position * heading > 0)


@jit_inline
def _compute_turn_rate(unit: Unit) -> Floats:
    """Return the leftward turn rate at cruise speed. An outbound unit turns toward the center."""
    is_outbound = _is_outbound(unit.x, unit.dx) | _is_outbound(unit.y, unit.dy)
    inward_sign = where(unit.x * unit.dy > unit.y * unit.dx, 1.0, -1.0)
    choice = unit.action.turn
    chosen_sign = where(choice == LEFT, 1.0, where(choice == RIGHT, -1.0, 0.0))
    max_turn_rate = compute_max_turn_rate(unit)
    turn_back_rate = max(max_turn_rate, rules.TURN_BACK_RATE_FRACTION * unit.spec.turn_rate)
    return where(is_outbound, inward_sign * turn_back_rate, chosen_sign * max_turn_rate)


@jit_inline
def _move_unit(unit: Unit) -> None:
    spec = unit.spec
    is_afterburning = unit.action.throttle == AFTERBURNER
    is_braking = unit.action.throttle == AIRBRAKE
    unit.is_afterburning = is_afterburning
    unit.afterburner_usage = _advance_usage(
        unit.afterburner_usage,
        is_afterburning,
        rules.AFTERBURNER_DURATION,
        rules.AFTERBURNER_COOLDOWN,
    )
    unit.airbrake_usage = _advance_usage(
        unit.airbrake_usage, is_braking, rules.AIRBRAKE_DURATION, rules.AIRBRAKE_COOLDOWN
    )
    thrust = spec.thrust * where(is_afterburning, rules.AFTERBURNER_THRUST_SCALE, 1.0)
    drag = spec.drag * where(is_braking, rules.AIRBRAKE_DRAG_SCALE, 1.0)
    cruise_angle = _compute_turn_rate(unit) * TICK_DURATION
    is_turning = cruise_angle != 0
    unit.strain += (is_turning - unit.strain) * (1 / rules.STRAIN_TIME_CONSTANT)
    for _ in range(TICKS_PER_STEP):
        unit.speed += (thrust - drag * unit.speed * unit.speed) * TICK_DURATION
        angle = cruise_angle * 2 * spec.cruise_speed / (spec.cruise_speed + unit.speed)
        unit.dx, unit.dy = rotate_heading(unit.dx, unit.dy, angle)
        unit.x = clamp_magnitude(unit.x + unit.dx * unit.speed * TICK_DURATION, MAP_HALF_SIZE)
        unit.y = clamp_magnitude(unit.y + unit.dy * unit.speed * TICK_DURATION, MAP_HALF_SIZE)


@jit_function
def move_units(team: TeamView) -> None:
    for unit in team.units:
        is_moving = unit.is_alive & (unit.speed > 0)
        if any_lane(is_moving):
            _move_unit(mask_writes(unit, is_moving))


@jit_inline
def refill_stores(unit: Unit) -> None:
    unit.round_count = unit.spec.round_capacity
    unit.missile_count = unit.spec.missile_capacity
    unit.bomb_count = unit.spec.bomb_capacity
    unit.decoy_count = unit.spec.decoy_capacity


@jit_inline
def set_home_airfield(team: TeamView, airfield: Unit, condition: Bools) -> None:
    team_state = mask_writes(team.state, condition)
    team_state.home_x, team_state.home_y = airfield.x, airfield.y
    team_state.can_rearm = True


@jit_function
def rearm_aircraft(team: TeamView) -> None:
    """Refill the aircraft that are over an intact airfield, and make one the team's home."""
    team.state.can_rearm = False
    for ground_unit in team.ground_units:
        is_intact_airfield = ground_unit.is_alive & ground_unit.spec.is_airfield
        if any_lane(is_intact_airfield):
            set_home_airfield(team, ground_unit, is_intact_airfield)
            for aircraft in team.aircraft:
                squared_distance = compute_squared_distance(aircraft, ground_unit)
                is_overhead = aircraft.is_alive & (squared_distance < rules.REARM_RADIUS**2)
                refill_stores(mask_writes(aircraft, is_intact_airfield & is_overhead))
