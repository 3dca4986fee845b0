import numpy as np
import pytest
from pettingzoo.test import api_test, seed_test

from furball.adapters import aec_env
from furball.core import load_policy

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture
def env():
    env = aec_env("doudizhu", render_mode="rgb_array")
    env.reset(seed=1)
    return env


@pytest.fixture(scope="module")
def policy():
    return load_policy("doudizhu/planner")


def step_with_policy(env, policy):
    obs, _, terminated, _, _ = env.last()
    if terminated:
        env.step(None)
    else:
        env.step(policy.act([[obs["observation"]]], [[obs["action_mask"]]]).item())


@pytest.mark.parametrize("game", ["doudizhu", "spread"])
def test_passes_pettingzoo_api_test(game):
    api_test(aec_env(game), num_cycles=200)


@pytest.mark.parametrize("game", ["doudizhu", "spread"])
def test_passes_pettingzoo_seed_test(game):
    seed_test(lambda: aec_env(game), num_cycles=20)


def test_only_the_selected_agent_has_legal_moves(env, policy):
    for selected_agent in env.agent_iter():
        for agent in set(env.agents) - {selected_agent}:
            assert not env.observe(agent)["action_mask"].any()
        step_with_policy(env, policy)


def test_each_peasant_gets_minus_half_the_landlords_reward(env, policy):
    final_rewards = {}
    for agent in env.agent_iter():
        _, final_rewards[agent], *_ = env.last()
        step_with_policy(env, policy)

    assert final_rewards["landlord"] != 0
    assert final_rewards["landlord_down"] == -final_rewards["landlord"] / 2
    assert final_rewards["landlord_up"] == -final_rewards["landlord"] / 2


def test_rendered_frame_changes_after_a_move(env, policy):
    initial_frame = env.render()

    step_with_policy(env, policy)

    assert initial_frame.std() > 20  # white cards on a dark table
    assert not np.array_equal(env.render(), initial_frame)
