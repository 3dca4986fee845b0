"""The step kernel of the drones game, and the statistics of an episode."""

from typing import NamedTuple

from ..episodes import EpisodeResult, Transition, create_step_kernel
from ..jit import jit_inline
from ..lanes import slice_table, to_floats
from ..records import Bools, Floats, Ints, Table
from .flight import simulate_flight
from .geometry import is_simulator_embedded
from .observations import write_observations
from .state import CRASH_REWARD, Entity, Rules
from .task import finish_step, set_target_velocities, spawn_entities


class Statistics(NamedTuple):
    goals_reached: Floats  # the fraction of the goals
    crashed: Floats  # the fraction of the drones
    reward_crash: Floats
    reward_progress: Floats


@jit_inline
def _simulate_step(
    entities: Table[Entity], rules: Rules, transition: Transition
) -> tuple[Bools, Ints]:
    if is_simulator_embedded(rules):
        set_target_velocities(entities, rules, transition.actions, transition.block_index)
        simulate_flight(entities, rules.drone_count)
    return finish_step(entities, rules, transition)


@jit_inline
def _compute_statistics(
    entities: Table[Entity], rules: Rules, result: EpisodeResult, team_index: int
) -> Statistics:
    covering_count = to_floats(0)
    crashed_drone_count = to_floats(0)
    crash_return = to_floats(0)
    progress_return = to_floats(0)
    for drone in slice_table(entities, 0, rules.drone_count):
        covering_count += drone.is_covering
        crashed_drone_count += drone.crash_count > 0
        crash_return += CRASH_REWARD * drone.crash_count
        progress_return += drone.shaping_return
    return Statistics(
        goals_reached=covering_count / rules.drone_count,
        crashed=crashed_drone_count / rules.drone_count,
        reward_crash=crash_return,
        reward_progress=progress_return,
    )


step_envs = create_step_kernel(
    __name__,
    reset_entities=spawn_entities,
    simulate_step=_simulate_step,
    write_observations=write_observations,
    compute_statistics=_compute_statistics,
    statistics_class=Statistics,
)
