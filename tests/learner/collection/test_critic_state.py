import numpy as np
import pytest

from furball.core import make
from furball.learner.collection.critic_state import CriticStateEncoder


def encode_all_agents(env, is_agent_specific=True, is_pooled=True):
    encoder = CriticStateEncoder(env, is_agent_specific, is_pooled)
    return encoder.encode_state(env, np.arange(env.num_envs * len(env.team)))


def create_air_env(env_count=1, **options):
    env = make("air", env_count, **options)
    env.reset()
    return env


def set_unit_fields(env, **values):
    """Change the second aircraft of team 1 in env 0."""
    state = env.state_dict()
    for name, value in values.items():
        state[f"units.{name}"][0, 1, 1] = value
    env.load_state_dict(state)


@pytest.fixture
def spread_env():
    """Two envs of three agents, which all have different velocities within their env."""
    env = make("spread", 2)
    env.reset()
    env.step(np.array([[[1], [2], [3]], [[4], [1], [2]]]))
    return env


def test_pooled_state_has_one_size_for_any_agent_count():
    scenarios = [{"stage": 0}, {}, {"stage": 6}, {"red": "32x jet", "blue": "3x heavy"}]

    sizes = {encode_all_agents(create_air_env(3, **options)).shape[1] for options in scenarios}

    assert len(sizes) == 1


def test_pooled_state_lists_the_agent_then_its_team_then_the_undetected_enemy():
    env = make("air")
    step = env.reset()
    red, blue = env.state().rows[0]
    is_contact_feature = [name.startswith("contacts.") for name in env.layout.features]
    assert any(is_contact_feature)
    assert not step.obs[..., is_contact_feature].any()

    red_state, blue_state = encode_all_agents(env)

    # Each team has one aircraft, so its mean is that aircraft, and log(1 + count) is log(2).
    prefix_size = 3 * len(red) + 1
    np.testing.assert_allclose(red_state[:prefix_size], [*red, *red, np.log(2), *blue], rtol=1e-6)
    np.testing.assert_allclose(blue_state[:prefix_size], [*blue, *blue, np.log(2), *red], rtol=1e-6)


def test_death_changes_the_pooled_state():
    env = create_air_env(red="3x jet", blue="2x heavy")
    initial_state = encode_all_agents(env)

    set_unit_fields(env, is_alive=0)

    assert not np.array_equal(encode_all_agents(env)[0], initial_state[0])


def test_pooled_state_ignores_dead_units():
    env = create_air_env(red="3x jet", blue="2x heavy")
    set_unit_fields(env, is_alive=0)
    expected = encode_all_agents(env)

    set_unit_fields(env, x=777, health=777)

    np.testing.assert_array_equal(encode_all_agents(env), expected)


def test_agent_specific_state_holds_only_what_the_observation_lacks(spread_env):
    world = spread_env.read_state()

    critic_state = encode_all_agents(spread_env, is_pooled=False)

    # Positions are observed, which leaves the velocities of 2 other agents and 3 landmarks.
    assert critic_state.shape == (6, (2 + 3) * 2)
    # Row 4 is agent 1 of env 1, whose teammates are agents 0 and 2.
    expected = [world[name][1, agent_index] for agent_index in (0, 2) for name in ("vx", "vy")]
    np.testing.assert_array_equal(critic_state[4, :4], expected)


def test_global_state_is_the_same_for_all_agents_of_an_env(spread_env):
    critic_state = encode_all_agents(spread_env, is_agent_specific=False, is_pooled=False)

    # The position and velocity of 3 agents and 3 landmarks. Rows 3 to 5 are env 1.
    assert critic_state.shape == (6, (3 + 3) * 4)
    np.testing.assert_array_equal(critic_state[3], critic_state[5])
    assert critic_state[3, 0] == spread_env.read_state()["x"][1, 0]
