"""Every env, adapter and policy continues exactly after `copy.deepcopy` and `pickle`."""

import numpy as np
import pytest
from support.copying import for_each_copy_function

from furball.adapters import aec_env, gym_env, parallel_env, vector_env
from furball.core import load_policy, make
from furball.core.policies.lineup import Lineup
from furball.core.policy_loader import list_pretrained_policies
from furball.core.registry import BUILTIN_GAMES, find_game
from furball.kernels.cpu.backend import MIN_STAGED_AGENTS

SIMULTANEOUS_GAMES = [game for game in BUILTIN_GAMES if game != "doudizhu"]
SHORT_EPISODE_OPTIONS = {"air": {"stage": 7, "time_limit": 20}, "drones": {"time_limit": 20}}
POLICY_NAMES = [
    f"{game}/{name}"
    for game in BUILTIN_GAMES
    for name in {"random": None, **find_game(game).scripted_policies}
    | list_pretrained_policies(game)
]
for_each_simultaneous_game = pytest.mark.parametrize("game", SIMULTANEOUS_GAMES)


def assert_equal_steps(env, env_copy, step_count):
    rng = np.random.default_rng(0)
    for _ in range(step_count):
        actions = env.layout.sample_actions((env.num_envs, len(env.team)), rng)
        for actual, expected in zip(env_copy.step(actions), env.step(actions), strict=True):
            assert np.array_equal(actual, expected)


@for_each_copy_function
@for_each_simultaneous_game
def test_env_continues_exactly(game, copy_object):
    env = make(game, 19, threads=1, **SHORT_EPISODE_OPTIONS.get(game, {}))
    env.reset()
    env_copy = copy_object(env)
    env.set_shaping_scale(0.5)
    env_copy.set_shaping_scale(0.5)

    assert_equal_steps(env, env_copy, step_count=45)

    np.testing.assert_equal(env_copy.totals(np.arange(19)), env.totals(np.arange(19)))
    np.testing.assert_equal(env_copy.state(final=True), env.state(final=True))
    np.testing.assert_equal(env_copy.reset(seed=5).obs, env.reset(seed=5).obs)


@for_each_copy_function
@pytest.mark.parametrize("game", ["air", "spread"])
def test_staged_multithreaded_batch_continues_exactly(game, copy_object):
    env = make(game, MIN_STAGED_AGENTS + 3, threads=2)
    env.reset()

    assert_equal_steps(env, copy_object(env), step_count=2)


@for_each_copy_function
def test_doudizhu_env_continues_exactly(copy_object):
    env = make("doudizhu", 5, threads=1)
    turn = env.reset()
    env_copy = copy_object(env)
    episode_count = 0

    for _ in range(150):
        moves = turn.legal[np.arange(5), turn.counts // 2]
        turn = env.step(moves)
        np.testing.assert_equal(env_copy.step(moves), turn)
        episode_count += turn.first.sum()

    assert episode_count >= 5


@for_each_copy_function
@pytest.mark.parametrize("name", POLICY_NAMES)
def test_policy_continues_exactly(name, copy_object):
    game = name.partition("/")[0]
    env = make(game, 3, threads=1)
    step = env.reset()
    policy = load_policy(name)

    def choose_actions(policy):
        if game == "doudizhu":
            return policy.play(step)
        return policy.act(step.obs, step.mask, step.first)

    for _ in range(3):
        policy_copy = copy_object(policy)
        actions = choose_actions(policy)
        np.testing.assert_array_equal(choose_actions(policy_copy), actions)
        step = env.step(actions)


@for_each_copy_function
def test_lineup_continues_exactly(copy_object):
    env = make("air", 5, threads=1, time_limit=10)
    lineup = Lineup(env, [load_policy("air/champion"), load_policy("air/ace")])
    step = env.step(lineup.act(env.reset()))
    env_copy, lineup_copy, step_copy = copy_object((env, lineup, step))

    for _ in range(25):
        step = env.step(lineup.act(step))
        step_copy = env_copy.step(lineup_copy.act(step_copy))
        np.testing.assert_array_equal(step_copy.obs, step.obs)


@for_each_copy_function
@for_each_simultaneous_game
def test_gym_env_continues_exactly(game, copy_object):
    env = gym_env(game, **SHORT_EPISODE_OPTIONS.get(game, {}))
    env.reset()
    env_copy = copy_object(env)

    for _ in range(45):
        action = env.action_space.sample()
        expected = env.step(action)
        np.testing.assert_equal(env_copy.step(action), expected)
        _, _, terminated, truncated, _ = expected
        if terminated or truncated:
            np.testing.assert_equal(env_copy.reset(), env.reset())


@for_each_copy_function
@pytest.mark.parametrize("mode", ["SAME_STEP", "NEXT_STEP"])
def test_vector_env_continues_exactly_from_any_step(mode, copy_object):
    envs = vector_env("micro", 4, map="3m", seed=0, autoreset_mode=mode)
    envs.reset()
    episode_count = 0

    while episode_count < 5:
        envs_copy = copy_object(envs)
        actions = envs.action_space.sample()
        expected = envs.step(actions)
        np.testing.assert_equal(envs_copy.step(actions), expected)
        _, _, terminated, truncated, _ = expected
        episode_count += np.count_nonzero(terminated | truncated)


@for_each_copy_function
def test_seeded_parallel_env_repeats_its_episodes_and_frames(copy_object):
    env = parallel_env("air", render_mode="rgb_array")
    env.reset(seed=1)
    env.render()
    env_copy = copy_object(env)

    np.testing.assert_equal(env_copy.reset(), env.reset())
    np.testing.assert_array_equal(env_copy.render(), env.render())


@for_each_copy_function
@pytest.mark.parametrize("game", ["doudizhu", "spread"])
def test_aec_env_continues_exactly(game, copy_object):
    env = aec_env(game)
    env.reset(seed=1)
    env_copy = copy_object(env)

    for agent in env.agent_iter():
        np.testing.assert_equal(env_copy.last(), env.last())
        obs, _, terminated, truncated, _ = env.last()
        mask = obs["action_mask"] if game == "doudizhu" else None
        action = None if terminated or truncated else env.action_space(agent).sample(mask)
        env.step(action)
        env_copy.step(action)

    assert not env_copy.agents
