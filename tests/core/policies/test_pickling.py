import numpy as np
import pytest
from support.copying import for_each_copy_function

from furball.core import load_policy, make
from furball.core.policies.lineup import Lineup


@for_each_copy_function
@pytest.mark.parametrize("name", ["spread/random", "spread/champion"])
def test_a_copy_of_a_policy_continues_its_actions(name, copy_object):
    step = make("spread", num_envs=8, threads=1).reset()
    policy = load_policy(name)
    policy.act(step.obs, step.mask, step.first)
    policy_copy = copy_object(policy)
    expected = policy.act(step.obs, step.mask, step.first)
    np.testing.assert_array_equal(policy_copy.act(step.obs, step.mask, step.first), expected)


@for_each_copy_function
def test_a_copy_of_a_lineup_continues_its_actions(copy_object):
    env = make("tag", num_envs=8, threads=1)
    step = env.reset()
    lineup = Lineup(env, [load_policy("tag/champion"), load_policy("tag/random")])
    lineup.act(step)
    lineup_copy = copy_object(lineup)
    np.testing.assert_array_equal(lineup_copy.act(step), lineup.act(step))
