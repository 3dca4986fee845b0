import numpy as np
import pytest

from furball.core import Lineup, UserError, load_policy, make

ENV_COUNT = 40
STEP_COUNT = 300  # at least two episodes in each env


@pytest.fixture
def env():
    return make("air", ENV_COUNT, time_limit=STEP_COUNT // 2)


@pytest.fixture
def lineup(env):
    """Assigns one of two deterministic pilots at random to each team."""
    rng = np.random.default_rng(0)
    policies = [load_policy("ace"), load_policy("rookie")]
    return Lineup(env, policies, lambda env_indices: rng.integers(0, 2, (len(env_indices), 2)))


def test_assignments_change_only_when_an_episode_starts(env, lineup):
    step = env.reset()
    change_count = 0
    for _ in range(STEP_COUNT):
        previous_indices = lineup.policy_indices.copy()
        actions = lineup.act(step)
        has_changed = (lineup.policy_indices != previous_indices).any(axis=1)
        assert not (has_changed & ~step.first).any()
        change_count += has_changed.sum()
        step = env.step(actions)
    assert change_count > ENV_COUNT  # the initial assignment accounts for ENV_COUNT


def test_each_living_agent_gets_the_action_of_its_assigned_policy(env, lineup):
    step = env.reset()
    for _ in range(STEP_COUNT):
        actions = lineup.act(step)
        ace_actions, rookie_actions = (
            policy.act(step.obs, step.mask) for policy in lineup.policies
        )
        is_rookie = lineup.policy_indices[:, env.team, None] == 1
        expected = np.where(is_rookie, rookie_actions, ace_actions)
        np.testing.assert_array_equal(actions[step.alive], expected[step.alive])
        step = env.step(actions)


def test_an_assignment_out_of_range_is_refused(env):
    with pytest.raises(UserError, match="none of the 1 policies"):
        Lineup(env, [load_policy("ace")]).act(env.reset())
