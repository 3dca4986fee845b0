from collections import Counter
from dataclasses import dataclass

import numpy as np
import pytest
from support.ppo import create_small_learner

from furball.core import make
from furball.learner.collection.task_env import create_fixed_opponent_env
from furball.learner.league.members import LEARNER_ID


@dataclass
class Assignment:
    """The policy ids `[env, team]` before and after one call of `Lineup.assign_policies`."""

    previous_ids: np.ndarray
    policy_ids: np.ndarray
    is_first: np.ndarray


@pytest.fixture(scope="module")
def league_run():
    """A league's pool and envs after 50 iterations, and every assignment of policies in them."""
    learner = create_small_learner(
        options={"time_limit": 25}, opponent="league", league=(0.5, 0.35, 0.15)
    )
    (task_env,) = learner.collector.task_envs[0]
    lineup = task_env.lineup
    assign_policies = lineup.assign_policies
    assignments = []

    def record_assignment(step):
        previous_ids = lineup.policy_indices.copy()
        assign_policies(step)
        policy_ids = lineup.policy_indices.copy()
        assignments.append(Assignment(previous_ids, policy_ids, step.first.copy()))

    lineup.assign_policies = record_assignment
    for iteration_index in range(50):
        learner.run_iteration(progress=iteration_index / 250)
    return learner.matchmaker.pool, task_env, assignments


def count_opponents(task_env, assignments):
    env_indices = np.arange(task_env.env.num_envs)
    episode_counts = Counter()
    for assignment in assignments:
        opponent_ids = assignment.policy_ids[env_indices, 1 - task_env.learner_teams]
        episode_counts.update(opponent_ids[assignment.is_first].tolist())
    return episode_counts


def test_opponents_change_only_between_episodes(league_run):
    _, _, assignments = league_run

    for assignment in assignments:
        is_unchanged = assignment.policy_ids == assignment.previous_ids
        assert is_unchanged[~assignment.is_first].all()


def test_learner_always_controls_its_own_team(league_run):
    _, task_env, assignments = league_run
    env_indices = np.arange(task_env.env.num_envs)

    for assignment in assignments:
        assert (assignment.policy_ids[env_indices, task_env.learner_teams] == LEARNER_ID).all()


def test_opponents_are_drawn_in_the_configured_proportions(league_run):
    pool, task_env, assignments = league_run

    episode_counts = count_opponents(task_env, assignments)

    counts_by_kind = [
        episode_counts[LEARNER_ID],
        sum(episode_counts[policy_id] for policy_id in pool.past_policy_ids),
        episode_counts[pool.get_policy_id("rookie")],
        episode_counts[pool.get_policy_id("veteran")],
    ]
    # The two scripted opponents divide their 0.15 equally.
    fractions = np.array(counts_by_kind) / episode_counts.total()
    assert fractions == pytest.approx([0.5, 0.35, 0.075, 0.075], abs=0.03)


def test_past_policies_take_turns(league_run):
    pool, task_env, assignments = league_run

    opponent_ids = count_opponents(task_env, assignments).keys()

    assert len(opponent_ids & pool.past_policy_ids) > 3


@pytest.mark.parametrize(
    ("opponent_name", "expected_rows"), [("veteran", [0, 2]), ("self", [0, 1, 2, 3])]
)
def test_learner_is_team_0_against_a_fixed_opponent(opponent_name, expected_rows):
    two_duels = make("air", 2)

    task_env = create_fixed_opponent_env(two_duels, opponent_name, rewards={})

    assert task_env.learner_rows.tolist() == expected_rows
