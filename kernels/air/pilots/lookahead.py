"""`ace` scores each (turn, throttle) pair by simulating it against a pursuing enemy.

Positions are in the aircraft's current body frame. The enemy is assumed to be of the same type.
"""

from typing import NamedTuple

from ...jit import jit_inline
from ...lanes import any_lane, to_floats, to_ints, where
from ...records import Floats, Ints
from .. import heads, rules
from ..features import DISTANCE_SCALE, HEALTH_SCALE, SPEED_SCALE, TURN_RATE_SCALE, Observation
from ..geometry import (
    clamp_fraction,
    clamp_magnitude,
    compute_squared_length,
    normalize_vector,
    rotate_heading,
)
from ..weapons import compute_aspect_scale
from .maneuvers import Target, is_impact_within
from .tactics import Tactics

LOOKAHEAD_STEP_COUNT = 8
LOOKAHEAD_STEP_DURATION = 0.3  # seconds
ENV_STEPS_PER_LOOKAHEAD_STEP = LOOKAHEAD_STEP_DURATION / rules.STEP_DURATION
TYPICAL_THRUST = 90.0  # m/s²; the observation does not include the aircraft's thrust
TYPICAL_HIT_POINTS = 100
TYPICAL_SPEED = 200  # m/s
SPEED_DEFICIT_SCALE = 100  # m/s
METERS_PER_KILOMETER = 1000
MIN_TURN_DISPLACEMENT = 1e-3  # meters
SAFE_SQUARED_RADIUS = 0.4  # from the map's center, in units of DISTANCE_SCALE
TURN_SIGNS = (0.0, 1.0, -1.0)  # of STRAIGHT, LEFT and RIGHT
THROTTLE_COUNT = heads.HEAD_SIZES[heads.THROTTLE]


class PredictedAircraft(NamedTuple):
    x: Floats
    y: Floats
    dx: Floats
    dy: Floats
    speed: Floats
    strain: Floats
    base_turn_rate: Floats  # rad/s at cruise speed, without strain


@jit_inline
def _compute_pursuit_turn(
    pursuer: PredictedAircraft, target: PredictedAircraft, lead_time: float
) -> Floats:
    """Return the turn in [-1, 1] toward the position of `target` in `lead_time`; 1 is left."""
    lead_distance = target.speed * lead_time
    x = target.x + target.dx * lead_distance - pursuer.x
    y = target.y + target.dy * lead_distance - pursuer.y
    left = pursuer.dx * y - pursuer.dy * x
    ahead = pursuer.dx * x + pursuer.dy * y
    turn_displacement = ahead * pursuer.base_turn_rate * LOOKAHEAD_STEP_DURATION
    return clamp_magnitude(left / max(turn_displacement, MIN_TURN_DISPLACEMENT), 1.0)


@jit_inline
def _predict_step(
    aircraft: PredictedAircraft,
    turn: Floats,
    thrust_scale: Floats,
    drag_scale: Floats,
    cruise_speed: Floats,
) -> PredictedAircraft:
    """Return `aircraft` after one lookahead step. The scales are relative to cruise."""
    speed_ratio = aircraft.speed / cruise_speed
    net_thrust_scale = thrust_scale - drag_scale * speed_ratio * speed_ratio
    speed = aircraft.speed + TYPICAL_THRUST * LOOKAHEAD_STEP_DURATION * net_thrust_scale
    strain_scale = 1 - rules.STRAIN_TURN_PENALTY * aircraft.strain
    turn_rate = aircraft.base_turn_rate * strain_scale * 2 / (1 + speed_ratio)
    dx, dy = rotate_heading(aircraft.dx, aircraft.dy, turn * turn_rate * LOOKAHEAD_STEP_DURATION)
    strain_gain = ENV_STEPS_PER_LOOKAHEAD_STEP / rules.STRAIN_TIME_CONSTANT
    strain = aircraft.strain + (abs(turn) - aircraft.strain) * strain_gain
    return PredictedAircraft(
        x=aircraft.x + dx * speed * LOOKAHEAD_STEP_DURATION,
        y=aircraft.y + dy * speed * LOOKAHEAD_STEP_DURATION,
        dx=dx,
        dy=dy,
        speed=speed,
        strain=strain,
        base_turn_rate=aircraft.base_turn_rate,
    )


@jit_inline
def _score_gun_solution(aim_cosine: Floats, aspect_cosine: Floats, cone_cosine: float) -> Floats:
    aim_score = max(aim_cosine - cone_cosine, 0) * (1 / (1 - cone_cosine))
    return aim_score * compute_aspect_scale(aspect_cosine)


@jit_inline
def _score_position(
    obs: Observation, ownship: PredictedAircraft, enemy: PredictedAircraft, tactics: Tactics
) -> Floats:
    """Return the advantage of `ownship`: a blend, by distance, of a near score and a far score."""
    line_x, line_y, distance = normalize_vector(enemy.x - ownship.x, enemy.y - ownship.y)
    aim_cosine = ownship.dx * line_x + ownship.dy * line_y
    enemy_aim_cosine = -(enemy.dx * line_x + enemy.dy * line_y)
    engagement_range = max(obs.own.gun_range * DISTANCE_SCALE * tactics.gun_range_scale, 1)
    near_fraction = clamp_fraction(2 - 2 * distance / engagement_range)

    elapsed_fraction = 1 - obs.own.time_left
    enemy_gun_coef = tactics.enemy_gun_coef * (1 - tactics.enemy_gun_coef_decay * elapsed_fraction)
    gun_score = _score_gun_solution(aim_cosine, -enemy_aim_cosine, tactics.gun_cone_cosine)
    gun_score -= enemy_gun_coef * _score_gun_solution(
        enemy_aim_cosine, -aim_cosine, tactics.enemy_gun_cone_cosine
    )
    angle_score = (
        tactics.pointing_coef * aim_cosine - tactics.enemy_pointing_coef * enemy_aim_cosine
    )

    # Of two aircraft side by side on the same heading, the slower one ends up behind.
    heading_cosine = ownship.dx * enemy.dx + ownship.dy * enemy.dy
    abreast_fraction = max(heading_cosine, 0) * (1 - aim_cosine * aim_cosine)
    speed_deficit = (enemy.speed - ownship.speed) * (1 / SPEED_DEFICIT_SCALE)
    speed_score = speed_deficit * (
        tactics.speed_deficit_coef + tactics.abreast_speed_deficit_coef * abreast_fraction
    )

    far_score = (
        tactics.far_pointing_coef * aim_cosine
        - tactics.distance_coef * distance / METERS_PER_KILOMETER
    )
    return near_fraction * (gun_score + angle_score + speed_score) + (1 - near_fraction) * far_score


@jit_inline
def _compute_missile_risk(obs: Observation, ownship: PredictedAircraft, tactics: Tactics) -> Floats:
    """Return the cost of this heading against the incoming missile, or 0 if there is none."""
    cosine = ownship.dx * obs.situation.missile_ahead + ownship.dy * obs.situation.missile_left
    scale = where(obs.own.decoys > 0, tactics.missile_risk_scale_with_decoys, 1.0)
    scaled_cosine = scale * cosine
    closure_cost = tactics.missile_closure_coef * ownship.speed * (1 / TYPICAL_SPEED)
    return scaled_cosine * (closure_cost + tactics.missile_alignment_coef * cosine)


@jit_inline
def _score_maneuver(
    obs: Observation,
    ownship: PredictedAircraft,
    enemy: PredictedAircraft,
    turn_sign: float,
    throttle: int,
    tactics: Tactics,
) -> Floats:
    """Return the discounted score of a brief turn, then pursuit, with `throttle` while it lasts."""
    own = obs.own
    cruise_speed = max(own.cruise * SPEED_SCALE, 1)
    is_afterburning = throttle == heads.AFTERBURNER
    is_braking = throttle == heads.AIRBRAKE
    afterburner_steps = is_afterburning * (1 - own.afterburner) * rules.AFTERBURNER_DURATION
    airbrake_steps = is_braking * (1 - own.airbrake) * rules.AIRBRAKE_DURATION
    retention = tactics.enemy_speed_retention
    enemy_speed_ratio = enemy.speed / cruise_speed
    enemy_thrust_scale = retention * compute_squared_length(enemy_speed_ratio, 0.0) + 1 - retention
    score = to_floats(0)
    discount = 1.0
    for step_index in range(LOOKAHEAD_STEP_COUNT):
        hold_fraction = min(max(tactics.turn_hold_steps - step_index, 0.0), 1.0)
        pursuit_turn = _compute_pursuit_turn(ownship, enemy, tactics.lead_time)
        turn = hold_fraction * turn_sign + (1 - hold_fraction) * pursuit_turn
        enemy_turn = _compute_pursuit_turn(enemy, ownship, tactics.enemy_lead_time)
        elapsed_steps = step_index * ENV_STEPS_PER_LOOKAHEAD_STEP
        thrust_scale = where(afterburner_steps > elapsed_steps, rules.AFTERBURNER_THRUST_SCALE, 1.0)
        drag_scale = where(airbrake_steps > elapsed_steps, rules.AIRBRAKE_DRAG_SCALE, 1.0)
        ownship = _predict_step(ownship, turn, thrust_scale, drag_scale, cruise_speed)
        enemy = _predict_step(enemy, enemy_turn, enemy_thrust_scale, to_floats(1), cruise_speed)
        position_score = _score_position(obs, ownship, enemy, tactics)
        score += discount * (position_score - _compute_missile_risk(obs, ownship, tactics))
        discount *= tactics.discount
    squared_radius = compute_squared_length(
        ownship.x / DISTANCE_SCALE - obs.situation.center_ahead,
        ownship.y / DISTANCE_SCALE - obs.situation.center_left,
    )
    score -= tactics.final_strain_coef * ownship.strain
    return score - tactics.map_edge_coef * max(squared_radius - SAFE_SQUARED_RADIUS, 0)


@jit_inline
def _create_predictions(
    obs: Observation, target: Target, target_health: Floats, tactics: Tactics
) -> tuple[PredictedAircraft, PredictedAircraft]:
    """Return the initial states of ownship and the enemy."""
    own = obs.own
    base_turn_rate = own.agility * TURN_RATE_SCALE / (1 - rules.STRAIN_TURN_PENALTY * own.strain)
    ownship = PredictedAircraft(
        x=to_floats(0),
        y=to_floats(0),
        dx=to_floats(1),
        dy=to_floats(0),
        speed=own.speed * SPEED_SCALE,
        strain=own.strain,
        base_turn_rate=base_turn_rate,
    )
    health_lead = target_health - own.health
    health_bonus = rules.DAMAGE_TURN_PENALTY * health_lead * (HEALTH_SCALE / TYPICAL_HIT_POINTS)
    dx, dy, speed = normalize_vector(target.vx, target.vy)
    enemy = PredictedAircraft(
        x=target.x,
        y=target.y,
        dx=dx,
        dy=dy,
        speed=speed,
        strain=min(own.strain * tactics.enemy_strain_scale, 1),
        base_turn_rate=base_turn_rate * (1 + health_bonus) * tactics.enemy_turn_rate_scale,
    )
    return ownship, enemy


@jit_inline
def choose_maneuver(
    obs: Observation, target: Target, target_health: Floats, tactics: Tactics
) -> tuple[Ints, Ints]:
    """Return the choices of the turn head and the throttle head that have the highest score."""
    own = obs.own
    situation = obs.situation
    ownship, enemy = _create_predictions(obs, target, target_health, tactics)
    has_threat = situation.missile_urgency > 0
    should_break = has_threat & is_impact_within(obs, tactics.break_time)
    straight_bonus = tactics.straight_bonus + tactics.straight_strain_bonus * own.strain
    straight_bonus -= should_break * tactics.break_turn_bonus * (1 - own.strain)
    height_by_turn = (situation.terrain_ahead, situation.terrain_left, situation.terrain_right)
    usage_by_throttle = (to_floats(0), own.afterburner, own.airbrake)
    cost_by_throttle = (
        to_floats(0),
        tactics.afterburner_cost + tactics.afterburner_usage_cost * own.afterburner,
        tactics.airbrake_cost + tactics.airbrake_usage_cost * own.airbrake,
    )
    best_score = to_floats(-1e9)
    best_turn = to_ints(heads.STRAIGHT)
    best_throttle = to_ints(heads.CRUISE)
    for throttle in range(THROTTLE_COUNT):
        is_available = usage_by_throttle[throttle] >= 0
        if not any_lane(is_available):
            continue
        for turn, turn_sign in enumerate(TURN_SIGNS):
            score = _score_maneuver(obs, ownship, enemy, turn_sign, throttle, tactics)
            score -= cost_by_throttle[throttle]
            turn_bonus = straight_bonus * (turn == heads.STRAIGHT)
            score += turn_bonus - has_threat * tactics.terrain_height_coef * height_by_turn[turn]
            is_better = is_available & (score > best_score)
            best_score = where(is_better, score, best_score)
            best_turn = where(is_better, turn, best_turn)
            best_throttle = where(is_better, throttle, best_throttle)
    return best_turn, best_throttle
