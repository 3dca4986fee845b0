"""Micro's layout depends on the map, so a policy has to be fitted to it."""

import pytest

from furball.core import Lineup, UserError, load_policy, make


@pytest.fixture(scope="module")
def nonstandard_env():
    return make("micro", 2, map="1m_vs_3h")


@pytest.mark.parametrize("policy_name", ["random", "script", "champion"])
@pytest.mark.parametrize("map_name", ["3m", "2s3z", "3s_vs_5z"])
def test_builtin_policy_infers_a_standard_layout(map_name, policy_name):
    env = make("micro", 2, map=map_name)
    step = env.reset()

    actions = load_policy(f"micro/{policy_name}").act(step.obs, step.mask, step.first)

    assert actions.shape == (2, len(env.team), 1)
    env.step(actions)  # raises if an action is out of range


def test_nonstandard_layout_requires_fitting(nonstandard_env):
    with pytest.raises(UserError, match="fitted"):
        load_policy("micro/random").act(nonstandard_env.reset().obs)


def test_trained_policy_refuses_another_layout(nonstandard_env):
    with pytest.raises(UserError, match="the options that it was trained with"):
        Lineup(nonstandard_env, [load_policy("micro/champion")] * 2)


def test_policy_of_another_game_is_refused(nonstandard_env):
    with pytest.raises(UserError, match="cannot play micro"):
        Lineup(nonstandard_env, [load_policy("spread/random")] * 2)
