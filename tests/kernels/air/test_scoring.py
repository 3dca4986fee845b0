"""Reward terms and termination."""

from typing import NamedTuple

import numpy as np
import pytest
from support.air_test_env import (
    BLUE,
    RED,
    AirTestEnv,
    create_action,
    create_base_attack,
    create_locked_tail_chase,
    create_tail_chase,
)

from furball.core import Lineup, load_policy, make
from furball.core.air.units import AIRCRAFT_TYPES
from furball.kernels.air import rules

REWARD_TERMS = ("damage", "kill", "detection", "lock", "approach", "outcome")
GUN = create_action(fire="gun")


def isolate_term(selected_term):
    """Return reward coefficients of 1 for `selected_term` and 0 for the others."""
    return {term: float(term == selected_term) for term in REWARD_TERMS}


@pytest.mark.parametrize(("aggression", "penalty_scale"), [(0, 2), (0.5, 1), (1, 0)])
def test_aggression_scales_only_damage_taken(aggression, penalty_scale):
    test_env = create_locked_tail_chase(240, aggression=aggression, reward=isolate_term("damage"))

    step = test_env.step(GUN)

    damage = 3.75  # 75% of a 5-point burst, at half range
    np.testing.assert_allclose(step.reward[0], [damage, -damage * penalty_scale], atol=0.01)


def test_kill_reward_is_value_plus_aircraft_bonus():
    test_env = create_locked_tail_chase(240, blue="bomber", reward=isolate_term("kill"))
    test_env.set_unit(BLUE, health=1)

    step = test_env.step(GUN)

    expected_reward = AIRCRAFT_TYPES["bomber"].value + rules.AIRCRAFT_KILL_BONUS
    assert step.reward[0].tolist() == [expected_reward, 0]


def test_detection_is_rewarded_once_per_enemy():
    test_env = AirTestEnv(reward=isolate_term("detection"))
    test_env.set_stationary_unit(RED, position=0, heading=0)
    test_env.set_stationary_unit(BLUE, position=700)
    detect_then_lose = ["ahead"] + ["behind"] * (rules.TRACK_LIFETIME + 1)

    rewards = [
        test_env.step(create_action(look=look)).reward[0, 0] for look in detect_then_lose * 3
    ]

    assert sum(rewards) == 1


@pytest.mark.parametrize(("second_choice", "locked_step_count"), [("keep", 20), ("unlock", 10)])
def test_new_lock_is_rewarded_once_per_enemy(second_choice, locked_step_count):
    test_env = create_tail_chase(500, reward=isolate_term("lock"))
    test_env.step()
    choices = ["nearest aircraft", second_choice] * 10

    rewards = [test_env.step(create_action(target=choice)).reward[0, 0] for choice in choices]

    assert sum(rewards) == pytest.approx(1 + locked_step_count * rules.LOCK_HOLD_REWARD)


@pytest.fixture
def approach_rewards():
    """The rewards of a whole episode in which red flies toward a stationary enemy."""
    test_env = create_tail_chase(700, time_limit=30, reward=isolate_term("approach"))
    test_env.set_stationary_unit(BLUE)
    return [test_env.step().reward[0, 0] for _ in range(30)]


def test_approach_reward_is_positive_while_closing(approach_rewards):
    assert min(approach_rewards[:-1]) > 0


def test_approach_reward_sums_to_zero_over_episode(approach_rewards):
    assert sum(approach_rewards) == pytest.approx(0, abs=1e-5)


@pytest.mark.parametrize(
    ("stage", "expected_winner", "expected_reward"),
    [
        pytest.param(4, rules.NO_WINNER, rules.DRAW_REWARD, id="draw"),
        pytest.param(1, BLUE, -1, id="fail"),
    ],
)
def test_time_limit_terminates_episode(stage, expected_winner, expected_reward):
    test_env = AirTestEnv(stage=stage, time_limit=5, reward=isolate_term("outcome"))

    step = test_env.step(step_count=5)

    assert step.terminated[0]
    assert not step.truncated[0]
    assert step.winner[0] == expected_winner
    assert (step.reward[0] == expected_reward).all()


def test_dead_agent_receives_outcome_reward():
    test_env = AirTestEnv(red="2x standard", reward=isolate_term("outcome"))
    test_env.set_unit(RED, 0, health=0)
    assert test_env.step().alive[0].tolist() == [False, True, True]
    test_env.set_unit(RED, 1, health=0)

    step = test_env.step()

    assert step.reward[0].tolist() == [-1, -1, 1]


@pytest.mark.parametrize(
    ("goal", "expected_terminated", "expected_winner"),
    [("strike", True, RED), ("destroy", False, rules.NO_WINNER)],
)
def test_destroyed_objective_ends_only_strike(tmp_path, goal, expected_terminated, expected_winner):
    test_env = create_base_attack(tmp_path, "building", "radar", goal=goal)
    test_env.set_unit(BLUE, 1, health=0)

    step = test_env.step()

    assert step.terminated[0] == expected_terminated
    assert step.winner[0] == expected_winner


def test_find_goal_requires_lock_while_overhead():
    test_env = AirTestEnv(stage=0)
    test_env.set_unit(BLUE, position=0)
    test_env.set_stationary_unit(RED, position=-50, heading=0)

    assert not test_env.step(step_count=5).terminated[0]
    assert test_env.step(create_action(target="nearest ground target")).winner[0] == RED


class RewardRecord(NamedTuple):
    returns: np.ndarray  # [episode, team], summed from the steps' rewards
    term_sums: np.ndarray  # [term, episode, team], from `totals`
    is_term_nonzero: np.ndarray  # [term, team], at any time


@pytest.fixture(scope="module")
def reward_record():
    env = make("air", 64, stage=6)
    lineup = Lineup(env, [load_policy("ace")] * 2)
    step = env.reset()
    running_returns = np.zeros((env.num_envs, 2))
    is_term_nonzero = np.zeros((len(REWARD_TERMS), 2), bool)
    returns = []
    term_sums = []
    for step_index in range(400):
        step = env.step(lineup.act(step))
        running_returns += step.reward.reshape(env.num_envs, 2, -1).sum(2)
        ended_indices = np.flatnonzero(step.terminated)
        totals = env.totals(ended_indices)
        returns.append(running_returns[ended_indices])
        term_sums.append(np.array([totals[f"reward.{term}"] for term in REWARD_TERMS]))
        running_returns[ended_indices] = 0
        is_term_nonzero |= term_sums[-1].any(1)
        if step_index % 50 == 0:  # the approach term is nonzero only during an episode
            state = env.state_dict()
            running_sums = [state[f"teams.totals.reward.{term}"] for term in REWARD_TERMS]
            is_term_nonzero |= np.any(running_sums, axis=1)
    return RewardRecord(np.concatenate(returns), np.concatenate(term_sums, 1), is_term_nonzero)


def test_every_reward_term_occurs_for_both_teams(reward_record):
    assert reward_record.is_term_nonzero.all()


def test_reward_terms_sum_to_return(reward_record):
    assert len(reward_record.returns) > 0
    np.testing.assert_allclose(reward_record.term_sums.sum(0), reward_record.returns, atol=1e-3)
