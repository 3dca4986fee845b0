"""Spread: N agents cover N landmarks without colliding. A block stores the agents first."""

from typing import NamedTuple

from ..blocks import compute_squared_distance
from ..episodes import (
    NO_WINNER,
    EpisodeResult,
    ObservationRows,
    Transition,
    assign_reward,
    create_step_kernel,
    create_writer,
)
from ..feature_rows import flush_features, write_feature_pair
from ..jit import jit_function, jit_inline
from ..lanes import slice_table, sqrt, to_floats, to_ints
from ..records import Bools, Floats, Ints, Table
from .physics import Body, add_contact_forces, integrate_motion, set_action_force, spawn_bodies

AGENT_RADIUS = 0.15
MAX_FORCE = 5.0
LANDMARK_SPAWN_RANGE = 1.0
COVERAGE_DISTANCE = 0.1  # a landmark is covered if an agent is within this distance
MAX_SQUARED_DISTANCE = 1e30  # the initial value of a minimum


class Rules(NamedTuple):
    agent_count: int
    local_ratio: float  # the coefficient of an agent's collision penalty


class Statistics(NamedTuple):
    """Means over the agents or the landmarks."""

    collisions: Floats
    final_distance: Floats
    teamwork: Floats  # the fraction of the landmarks that are covered at the end


@jit_inline
def _split_bodies(bodies: Table[Body], rules: Rules) -> tuple[Table[Body], Table[Body]]:
    """Return the agents and the landmarks."""
    agent_count = rules.agent_count
    return slice_table(bodies, 0, agent_count), slice_table(bodies, agent_count, agent_count)


@jit_inline
def _compute_nearest_distance(agents: Table[Body], landmark: Body) -> Floats:
    min_squared_distance = to_floats(MAX_SQUARED_DISTANCE)
    for agent in agents:
        min_squared_distance = min(min_squared_distance, compute_squared_distance(agent, landmark))
    return sqrt(min_squared_distance)


@jit_inline
def _reset_bodies(bodies: Table[Body], rules: Rules, key: Ints, is_selected: Bools) -> None:
    spawn_bodies(bodies, rules.agent_count, LANDMARK_SPAWN_RANGE, key, is_selected)


@jit_inline
def _simulate_step(bodies: Table[Body], rules: Rules, transition: Transition) -> tuple[Bools, Ints]:
    agents, landmarks = _split_bodies(bodies, rules)
    for agent_index, agent in enumerate(agents):
        set_action_force(agent, transition, agent_index, MAX_FORCE)
        for other in slice_table(agents, 0, agent_index):
            add_contact_forces(agent, other, 2 * AGENT_RADIUS)
    integrate_motion(agents)

    distance_sum = to_floats(0)
    for landmark in landmarks:
        distance_sum += _compute_nearest_distance(agents, landmark)
    shared_penalty = (1 - rules.local_ratio) * distance_sum
    for agent_index, agent in enumerate(agents):
        collision_count = to_floats(-1)  # the loop counts the agent itself
        for other in agents:
            collision_count += compute_squared_distance(agent, other) < (2 * AGENT_RADIUS) ** 2
        agent.collision_count += collision_count
        reward = -shared_penalty - rules.local_ratio * collision_count
        assign_reward(transition, agent_index, reward)
    return False, NO_WINNER


@jit_function
def _write_observations(
    bodies: Table[Body], rules: Rules, step_count: Ints, rows: ObservationRows
) -> None:
    """Write all agents into one row. The message features of each agent are zero."""
    writer = create_writer(rows, 0)
    agents, landmarks = _split_bodies(bodies, rules)
    offset = 0
    for agent_index, agent in enumerate(agents):
        x = agent.x
        y = agent.y
        offset = write_feature_pair(writer, offset, agent.vx, agent.vy)
        offset = write_feature_pair(writer, offset, x, y)
        for landmark in landmarks:
            offset = write_feature_pair(writer, offset, landmark.x - x, landmark.y - y)
        for other_index, other in enumerate(agents):
            if other_index != agent_index:
                offset = write_feature_pair(writer, offset, other.x - x, other.y - y)
        for _ in range(len(agents) - 1):
            offset = write_feature_pair(writer, offset, 0.0, 0.0)
    flush_features(writer)


@jit_inline
def _compute_statistics(
    bodies: Table[Body], rules: Rules, result: EpisodeResult, team_index: int
) -> Statistics:
    agents, landmarks = _split_bodies(bodies, rules)
    collision_count = to_floats(0)
    for agent in agents:
        collision_count += agent.collision_count
    distance_sum = to_floats(0)
    covered_count = to_ints(0)
    for landmark in landmarks:
        distance = _compute_nearest_distance(agents, landmark)
        distance_sum += distance
        covered_count += distance < COVERAGE_DISTANCE
    return Statistics(
        collisions=collision_count / rules.agent_count,
        final_distance=distance_sum / rules.agent_count,
        teamwork=covered_count / rules.agent_count,
    )


step_envs = create_step_kernel(
    __name__,
    reset_entities=_reset_bodies,
    simulate_step=_simulate_step,
    write_observations=_write_observations,
    compute_statistics=_compute_statistics,
    statistics_class=Statistics,
)
