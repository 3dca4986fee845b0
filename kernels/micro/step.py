"""The step kernel of a unit battle, and the statistics of an episode."""

from typing import NamedTuple

from ..episodes import EpisodeResult, create_step_kernel
from ..jit import jit_inline
from ..lanes import to_floats, view_table
from ..records import Floats, Table
from .battle import Rules, simulate_step, spawn_units
from .observations import write_observations
from .state import Unit


class Statistics(NamedTuple):
    kills: Floats
    deaths: Floats
    damage_dealt: Floats
    damage_taken: Floats
    teamwork: Floats  # the fraction of attacks whose target a friend attacked in the same step
    reward_outcome: Floats


@jit_inline
def _get_unit_indices(units: Table[Unit], rules: Rules, team_index: int) -> range:
    return range(rules.red_count, len(units)) if team_index else range(rules.red_count)


@jit_inline
def _sum_losses(units: Table[Unit], rules: Rules, team_index: int) -> tuple[Floats, Floats]:
    """Return the number of a team's dead units, and the hit points that it has lost."""
    specs = view_table(rules.unit_specs)
    death_count = to_floats(0)
    damage = to_floats(0)
    for unit_index in _get_unit_indices(units, rules, team_index):
        death_count += units[unit_index].health <= 0
        damage += specs[unit_index].hit_points - units[unit_index].health
    return death_count, damage


@jit_inline
def _compute_statistics(
    units: Table[Unit], rules: Rules, result: EpisodeResult, team_index: int
) -> Statistics:
    death_count, damage_taken = _sum_losses(units, rules, team_index)
    kill_count, damage_dealt = _sum_losses(units, rules, 1 - team_index)
    outcome = to_floats(result.winner == team_index)
    outcome -= (result.winner == 1 - team_index) & rules.is_zero_sum
    outcome_return = to_floats(0)
    attack_count = to_floats(0)
    joint_attack_count = to_floats(0)
    for unit_index in _get_unit_indices(units, rules, team_index):
        outcome_return += outcome
        attack_count += units[unit_index].attack_count
        joint_attack_count += units[unit_index].joint_attack_count
    return Statistics(
        kills=kill_count,
        deaths=death_count,
        damage_dealt=damage_dealt,
        damage_taken=damage_taken,
        teamwork=joint_attack_count / max(attack_count, 1),
        reward_outcome=outcome_return,
    )


step_envs = create_step_kernel(
    __name__,
    reset_entities=spawn_units,
    simulate_step=simulate_step,
    write_observations=write_observations,
    compute_statistics=_compute_statistics,
    statistics_class=Statistics,
)
