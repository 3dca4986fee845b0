"""The heuristic policy, against the SMAX actions that support/record_smax.py recorded."""

import numpy as np
import pytest
from support.traces import load_traces

from furball.core import load_policy, make
from furball.kernels.micro.state import ATTACK

TRACES = load_traces("smax.npz")
COPY_COUNT = 200


@pytest.mark.parametrize("map_name", TRACES)
def test_actions_match_smax_heuristic(map_name):
    """Attacks are deterministic. A move may be toward a random enemy, so one copy must match."""
    trace = TRACES[map_name]
    env = make("micro", map=map_name)
    policy = load_policy("micro/script").fitted(env.layout)
    own_health_index = env.layout.features.index("own.health")
    compared_count = 0

    for row_index, style in enumerate(trace["style"]):
        obs = trace["obs"][row_index]
        expected = trace["actions"][row_index]
        is_first = np.full(COPY_COUNT, trace["step"][row_index] == 0)
        actual = policy.act(np.tile(obs, (COPY_COUNT, 1, 1)), first=is_first)[..., 0]

        uses_heuristic = ((env.team == 1) | (style == "script")) & (style != "stop")
        is_compared = uses_heuristic & (obs[:, own_health_index] > 0)
        is_equal = actual == expected
        assert is_equal.any(axis=0)[is_compared].all()
        assert is_equal.all(axis=0)[is_compared & (expected >= ATTACK)].all()
        compared_count += is_compared.sum()
    assert compared_count > 100


def test_actions_are_legal_when_red_is_the_larger_team():
    env = make("micro", 20, map="5m_vs_3m")
    policy = load_policy("micro/script").fitted(env.layout)
    step = env.reset()

    for _ in range(30):
        actions = policy.act(step.obs, step.mask, step.first)

        assert np.take_along_axis(step.mask, actions, 2)[step.alive].all()
        step = env.step(actions)


def test_actions_do_not_depend_on_which_team_is_larger():
    env = make("micro", 20, map="5m_vs_3m")
    fitted_policy = load_policy("micro/script").fitted(env.layout)
    unfitted_policy = load_policy("micro/script")  # it infers the layout of 3s_vs_5z from the sizes
    step = env.reset()

    for _ in range(30):
        expected = fitted_policy.act(step.obs, step.mask, step.first)
        actual = unfitted_policy.act(step.obs, step.mask, step.first)

        np.testing.assert_array_equal(actual, expected)
        step = env.step(expected)
