"""The tuned parameters of `ace`. benchmarks/tune_ace.py optimizes them."""

from typing import NamedTuple


class Tactics(NamedTuple):
    # The lookahead simulation.
    turn_hold_steps: float = 1.2  # lookahead steps of the candidate turn before pursuit resumes
    discount: float = 0.774  # per lookahead step
    lead_time: float = 0.18  # seconds by which pursuit leads the enemy; negative is lag pursuit
    enemy_lead_time: float = 0.13
    enemy_turn_rate_scale: float = 0.51  # relative to ownship
    enemy_strain_scale: float = 2.07  # relative to ownship
    enemy_speed_retention: float = 1.01  # at 1 it keeps its speed; at 0 it returns to cruise

    # The score of a position.
    gun_cone_cosine: float = 0.792  # at which a gun solution starts to score
    enemy_gun_cone_cosine: float = 0.807
    gun_range_scale: float = 1.51
    enemy_gun_coef: float = 0.57  # the enemy's gun solution, relative to ownship's
    enemy_gun_coef_decay: float = 0.15  # fraction of `enemy_gun_coef` lost by the time limit
    pointing_coef: float = 0.05
    enemy_pointing_coef: float = 0.34
    far_pointing_coef: float = 1.36
    distance_coef: float = 0.19  # per kilometer
    speed_deficit_coef: float = 0.1  # per 100 m/s slower than the enemy
    abreast_speed_deficit_coef: float = -0.06  # added when the two fly side by side
    final_strain_coef: float = 0.31
    map_edge_coef: float = 0.79

    # Biases that do not depend on the lookahead.
    afterburner_cost: float = -0.11
    afterburner_usage_cost: float = -0.01  # added at full usage
    airbrake_cost: float = 0.41
    airbrake_usage_cost: float = -0.14
    straight_bonus: float = -0.0
    straight_strain_bonus: float = 0.22  # added at strain 1

    # Missile evasion.
    missile_closure_coef: float = -0.18  # for speed toward the missile
    missile_alignment_coef: float = -0.08  # for a heading along the missile's line
    missile_risk_scale_with_decoys: float = 0.08
    terrain_height_coef: float = 0.16  # favors low ground, where hills break the line of sight
    break_time: float = 1.73  # seconds before impact
    break_turn_bonus: float = 0.15
    decoy_time: float = 0.29  # seconds before impact

    # Missile launch.
    missile_range_scale: float = 2.61  # of the maximum range against a target that flies straight
    missile_cone_cosine: float = 0.917

    # Target selection. A cost of 1 equals one kilometer of distance.
    target_health_cost: float = 0.48
    target_ahead_bonus: float = 0.57
    target_locked_bonus: float = -0.03
