"""The step kernel of predator-prey, and the statistics of an episode."""

from typing import NamedTuple

from ..episodes import EpisodeResult, create_step_kernel
from ..jit import jit_inline
from ..lanes import to_floats
from ..records import Floats, Table
from .observations import write_observations
from .rules import simulate_step, spawn_entities, split_entities
from .state import GridEntity, Rules


class Statistics(NamedTuple):
    captured: Floats  # the fraction of the prey
    teamwork: Floats  # the fraction of capture attempts in which a predator was not alone
    reward_shaping: Floats


@jit_inline
def _compute_statistics(
    entities: Table[GridEntity], rules: Rules, result: EpisodeResult, team_index: int
) -> Statistics:
    predators, all_prey = split_entities(entities, rules)
    shaping_return = to_floats(0)
    for predator in predators:
        shaping_return += predator.shaping_return
    capture_count = to_floats(0)
    failed_capture_count = to_floats(0)
    for prey in all_prey:
        capture_count += ~prey.is_alive
        failed_capture_count += prey.failed_capture_count
    return Statistics(
        captured=capture_count / len(all_prey),
        teamwork=capture_count / max(capture_count + failed_capture_count, 1),
        reward_shaping=shaping_return,
    )


step_envs = create_step_kernel(
    __name__,
    reset_entities=spawn_entities,
    simulate_step=simulate_step,
    write_observations=write_observations,
    compute_statistics=_compute_statistics,
    statistics_class=Statistics,
)
