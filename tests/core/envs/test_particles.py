"""Spread and tag, against mpe2."""

import numpy as np
import pytest
from mpe2 import simple_spread_v4, simple_tag_v4
from support.traces import get_obs_before_reset, set_entity_fields

from furball.core import make

MPE_MODULES = {"spread": simple_spread_v4, "tag": simple_tag_v4}
MPE_OPTION_NAMES = {
    "agents": "N",
    "continuous": "continuous_actions",
    "predators": "num_adversaries",
    "prey": "num_good",
    "obstacles": "num_obstacles",
}
# Small scales cause collisions, and the large one puts prey out of bounds.
INITIAL_POSITION_SCALES = (0.15, 0.5, 2.2) * 4


def create_mpe_env(game, options):
    mpe_options = {MPE_OPTION_NAMES.get(name, name): value for name, value in options.items()}
    return MPE_MODULES[game].parallel_env(**mpe_options)


def copy_mpe_state(mpe_env, env):
    bodies = mpe_env.unwrapped.world.entities
    x, y = np.transpose([body.state.p_pos for body in bodies])
    vx, vy = np.transpose([body.state.p_vel for body in bodies])
    set_entity_fields(env, x=x, y=y, vx=vx, vy=vy)


def assert_step_matches(mpe_env, env, actions):
    """Step both envs with `actions[agent, head]`, and compare the results."""
    mpe_actions = actions if env.layout.is_continuous else actions[:, 0]
    actions_by_agent = dict(zip(mpe_env.agents, mpe_actions, strict=True))
    obs, rewards, terminations, truncations, _ = mpe_env.step(actions_by_agent)
    step = env.step(actions[None])

    feature_count = len(env.layout.features)
    padded_obs = [np.pad(row, (0, feature_count - len(row))) for row in obs.values()]
    np.testing.assert_allclose(get_obs_before_reset(step)[0], padded_obs, atol=2e-5)
    np.testing.assert_allclose(step.reward[0], list(rewards.values()), rtol=1e-5, atol=1e-5)
    assert step.terminated[0] == terminations["agent_0"]
    assert step.truncated[0] == truncations["agent_0"]


@pytest.mark.parametrize(
    ("game", "options"),
    [
        ("spread", {}),
        ("spread", {"continuous": True}),
        ("spread", {"agents": 2, "local_ratio": 0.0}),
        ("spread", {"agents": 7, "local_ratio": 0.8}),
        ("tag", {}),
        ("tag", {"continuous": True}),
        ("tag", {"predators": 4, "prey": 3, "obstacles": 1}),
        ("tag", {"predators": 1, "obstacles": 0}),
    ],
    ids=str,
)
def test_transitions_match_mpe2(game, options):
    """Stiff contacts amplify rounding errors, so every step starts from mpe2's state."""
    mpe_env = create_mpe_env(game, options)
    env = make(game, **options)
    env.reset()
    rng = np.random.default_rng(0)
    collision_count = 0

    for seed, position_scale in enumerate(INITIAL_POSITION_SCALES):
        mpe_env.reset(seed=seed)
        for agent in mpe_env.unwrapped.world.agents:
            agent.state.p_pos *= position_scale
        while mpe_env.agents:
            copy_mpe_state(mpe_env, env)
            assert_step_matches(mpe_env, env, env.layout.sample_actions(env.team.shape, rng))
        collision_count += env.read_state(final=True)["collision_count"].sum()
    assert collision_count > 0


@pytest.fixture(scope="module")
def initial_state():
    env = make("spread", 5000)
    env.reset()
    return env.read_state()


def test_bodies_start_at_rest(initial_state):
    assert not initial_state["vx"].any()
    assert not initial_state["vy"].any()


def test_initial_coordinates_are_uniform_from_minus_1_to_1(initial_state):
    coordinates = np.hstack([initial_state["x"], initial_state["y"]])

    quartiles = np.quantile(coordinates, [0, 0.25, 0.5, 0.75, 1], axis=0).T

    expected = np.broadcast_to([-1, -0.5, 0, 0.5, 1], quartiles.shape)
    np.testing.assert_allclose(quartiles, expected, atol=0.05)


def test_initial_coordinates_are_uncorrelated(initial_state):
    coordinates = np.hstack([initial_state["x"], initial_state["y"]])

    correlations = np.corrcoef(coordinates.T)

    np.testing.assert_allclose(correlations, np.eye(len(correlations)), atol=0.05)
