import numpy as np
import pytest
from mpe2 import simple_spread_v4
from support.external_envs import FAULTY_RELAY, MPE2_SPREAD, SHORT_AIR_DUEL, TIME_LIMIT

from furball.core import UserError, evaluate, make

MPE2_TIME_LIMIT = 25
MPE2_ACTION_COUNT = 5


def test_an_env_in_a_batch_plays_the_same_episode_as_alone():
    env_index = 2
    batch = make(MPE2_SPREAD, num_envs=3, N=2)
    reference_env = simple_spread_v4.parallel_env(N=2)
    step = batch.reset()
    observations, _ = reference_env.reset(seed=int(batch.rng_keys[env_index]))
    for step_index in range(MPE2_TIME_LIMIT):
        np.testing.assert_array_equal(step.obs[env_index], list(observations.values()))
        action = step_index % MPE2_ACTION_COUNT
        observations, rewards, *_ = reference_env.step(dict.fromkeys(reference_env.agents, action))
        step = batch.step(np.full((3, 2, 1), action))
        np.testing.assert_allclose(step.reward[env_index], list(rewards.values()), rtol=1e-6)
    np.testing.assert_array_equal(step.final_obs[env_index], list(observations.values()))


def test_a_time_limit_is_reported_as_truncation():
    batch = make(MPE2_SPREAD, num_envs=3, N=2, max_cycles=1)
    batch.reset()
    step = batch.step(np.zeros((3, 2, 1), int))
    assert step.truncated.all()
    assert step.first.all()
    assert not step.terminated.any()


def test_a_builtin_game_runs_through_its_pettingzoo_adapter():
    """Air has several heads, and its masks are in the infos."""
    assert evaluate(SHORT_AIR_DUEL, "air/champion", games=2)["steps"] == 5


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("reset", "reset must return dicts of observations, infos"),
        ("step", "step must return"),
        ("rewards", "by its agents' names"),
        ("observation", "an observation of 1 values; its space has 2"),
        ("action_mask", "a mask of 4 values; its space has 5"),
    ],
)
def test_an_api_violation_is_named(fault, message):
    with pytest.raises(UserError, match=message):
        evaluate(FAULTY_RELAY, "random", games=2, fault=fault)


def test_an_episode_ends_although_its_agents_stay_listed():
    assert evaluate(FAULTY_RELAY, "random", games=2, fault="agents")["steps"] == TIME_LIMIT
