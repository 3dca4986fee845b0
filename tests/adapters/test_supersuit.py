import numpy as np
import pytest
import supersuit

from furball.adapters import gym_env, parallel_env

COPY_COUNT = 4


def concatenate_copies(env):
    vector_env = supersuit.pettingzoo_env_to_vec_env_v1(env)
    return supersuit.concat_vec_envs_v1(vector_env, COPY_COUNT)


def count_distinct_starts(envs):
    obs, _ = envs.reset()
    return len(np.unique(obs.reshape(COPY_COUNT, -1), axis=0))


def test_copies_of_an_unseeded_env_play_different_episodes():
    envs = concatenate_copies(parallel_env("spread"))

    assert [count_distinct_starts(envs) for _ in range(3)] == [COPY_COUNT] * 3


def test_copies_of_an_unseeded_env_differ_although_it_has_stepped():
    env = parallel_env("spread")
    env.reset()
    env.step(dict.fromkeys(env.agents, 1))

    assert count_distinct_starts(concatenate_copies(env)) == COPY_COUNT


def test_copies_of_an_unseeded_gym_env_play_different_episodes():
    envs = supersuit.gym_vec_env_v0(gym_env("spread"), COPY_COUNT)

    assert count_distinct_starts(envs) == COPY_COUNT


def test_teams_of_varying_size_keep_every_agent():
    env = parallel_env("air", stage=7, time_limit=10, keep_dead=True)
    envs = concatenate_copies(env)
    envs.reset(seed=0)

    for _ in range(25):
        obs, *_ = envs.step(np.stack([envs.action_space.sample() for _ in range(envs.num_envs)]))

    assert len(obs) == COPY_COUNT * len(env.possible_agents)


def test_rescaling_by_the_bounds_is_refused_for_unbounded_features():
    with pytest.raises(AssertionError, match="infinite bounds"):
        supersuit.normalize_obs_v0(parallel_env("spread"))
