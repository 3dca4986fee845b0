"""Tag: predators chase faster prey around obstacles. A block stores them in that order."""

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
    sum_cells,
)
from ..feature_rows import flush_features, write_feature_pair
from ..jit import jit_function, jit_inline
from ..lanes import mask_writes, slice_table, sqrt, to_floats, where
from ..records import Bools, Floats, Ints, Table
from .physics import (
    Body,
    add_contact_forces,
    exp,
    integrate_motion,
    set_action_force,
    spawn_bodies,
)

PREDATOR, PREY, OBSTACLE = range(3)
# Indexed by body type. Obstacles do not move.
RADII = (0.075, 0.05, 0.2)
MAX_FORCES = (3.0, 4.0)
MAX_SPEEDS = (1.0, 1.3)

CATCH_REWARD = 10.0
OBSTACLE_SPAWN_RANGE = 0.9
BOUNDARY_PENALTY_START = 0.9
MAX_BOUNDARY_PENALTY = 10
MAX_PENALIZED_COORDINATE = 3  # keeps the argument of `exp` within its range


class Rules(NamedTuple):
    predator_count: int
    agent_count: int  # predators and prey


class Statistics(NamedTuple):
    """These are the same for both teams."""

    catches: Floats
    prey_return: Floats  # the mean over the prey
    teamwork: Floats  # the fraction of the catches that the best predator did not make


@jit_inline
def _get_body_type(body_index: int, rules: Rules) -> int:
    return (body_index >= rules.predator_count) + (body_index >= rules.agent_count)


@jit_inline
def _compute_boundary_penalty(coordinate: Floats) -> Floats:
    """Return a prey's penalty on one axis: linear up to 1 at the boundary, exponential beyond."""
    distance = abs(coordinate)
    linear_penalty = max(distance - BOUNDARY_PENALTY_START, 0) * 10
    exponential_penalty = exp(2 * min(distance, MAX_PENALIZED_COORDINATE) - 2)
    return where(distance < 1, linear_penalty, min(exponential_penalty, MAX_BOUNDARY_PENALTY))


@jit_inline
def _move_agents(bodies: Table[Body], rules: Rules, transition: Transition) -> None:
    agents = slice_table(bodies, 0, rules.agent_count)
    for agent_index, agent in enumerate(agents):
        max_force = MAX_FORCES[_get_body_type(agent_index, rules)]
        set_action_force(agent, transition, agent_index, max_force)
    for agent_index, agent in enumerate(agents):
        radius = RADII[_get_body_type(agent_index, rules)]
        for other_index in range(agent_index + 1, len(bodies)):
            other_radius = RADII[_get_body_type(other_index, rules)]
            add_contact_forces(agent, bodies[other_index], radius + other_radius)
    integrate_motion(agents)
    for agent_index, agent in enumerate(agents):
        max_speed = MAX_SPEEDS[_get_body_type(agent_index, rules)]
        speed = sqrt(agent.vx * agent.vx + agent.vy * agent.vy)
        speed_scale = max_speed / speed
        limited_agent = mask_writes(agent, speed > max_speed)
        limited_agent.vx, limited_agent.vy = agent.vx * speed_scale, agent.vy * speed_scale


@jit_inline
def _reset_bodies(bodies: Table[Body], rules: Rules, key: Ints, is_selected: Bools) -> None:
    spawn_bodies(bodies, rules.agent_count, OBSTACLE_SPAWN_RANGE, key, is_selected)


@jit_inline
def _simulate_step(bodies: Table[Body], rules: Rules, transition: Transition) -> tuple[Bools, Ints]:
    _move_agents(bodies, rules, transition)

    total_catch_count = to_floats(0)
    for prey_index in range(rules.predator_count, rules.agent_count):
        prey = bodies[prey_index]
        catch_count = to_floats(0)
        for predator in slice_table(bodies, 0, rules.predator_count):
            squared_distance = compute_squared_distance(prey, predator)
            is_touching = squared_distance < (RADII[PREDATOR] + RADII[PREY]) ** 2
            predator.collision_count += is_touching
            catch_count += is_touching
        total_catch_count += catch_count
        prey_reward = (
            -CATCH_REWARD * catch_count
            - _compute_boundary_penalty(prey.x)
            - _compute_boundary_penalty(prey.y)
        )
        assign_reward(transition, prey_index, prey_reward)
    for predator_index in range(rules.predator_count):
        assign_reward(transition, predator_index, CATCH_REWARD * total_catch_count)
    return False, NO_WINNER


@jit_function
def _write_observations(
    bodies: Table[Body], rules: Rules, step_count: Ints, rows: ObservationRows
) -> None:
    """Write all agents into one row. The last two features of a prey are zero."""
    writer = create_writer(rows, 0)
    agents = slice_table(bodies, 0, rules.agent_count)
    obstacles = slice_table(bodies, rules.agent_count, len(bodies) - rules.agent_count)
    offset = 0
    for agent_index, agent in enumerate(agents):
        x = agent.x
        y = agent.y
        offset = write_feature_pair(writer, offset, agent.vx, agent.vy)
        offset = write_feature_pair(writer, offset, x, y)
        for obstacle in obstacles:
            offset = write_feature_pair(writer, offset, obstacle.x - x, obstacle.y - y)
        for other_index, other in enumerate(agents):
            if other_index != agent_index:
                offset = write_feature_pair(writer, offset, other.x - x, other.y - y)
        for prey_index in range(rules.predator_count, rules.agent_count):
            if prey_index != agent_index:
                prey = agents[prey_index]
                offset = write_feature_pair(writer, offset, prey.vx, prey.vy)
        if agent_index >= rules.predator_count:
            offset = write_feature_pair(writer, offset, 0.0, 0.0)
    flush_features(writer)


@jit_inline
def _compute_statistics(
    bodies: Table[Body], rules: Rules, result: EpisodeResult, team_index: int
) -> Statistics:
    catch_count = to_floats(0)
    max_catch_count = to_floats(0)
    for predator in slice_table(bodies, 0, rules.predator_count):
        catch_count += predator.collision_count
        max_catch_count = max(max_catch_count, predator.collision_count)
    prey_count = rules.agent_count - rules.predator_count
    return Statistics(
        catches=catch_count,
        prey_return=sum_cells(result.returns, rules.predator_count, prey_count) / prey_count,
        teamwork=(catch_count - max_catch_count) / max(catch_count, 1),
    )


step_envs = create_step_kernel(
    __name__,
    reset_entities=_reset_bodies,
    simulate_step=_simulate_step,
    write_observations=_write_observations,
    compute_statistics=_compute_statistics,
    statistics_class=Statistics,
)
