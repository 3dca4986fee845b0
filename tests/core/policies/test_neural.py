import numpy as np
import pytest

from furball.core import Layout, UserError
from furball.core.policies.neural import build_policy
from furball.core.policies.numpy_network import build_mlp_layers

LAYOUT = Layout("test", version=1, features=("a", "b", "c"), heads=(5,))
ENV_COUNT = 20
AGENT_COUNT = 3
NO_EPISODE_STARTS = np.zeros(ENV_COUNT, bool)


def create_policy(roles=(), rnn_hidden_size=0, is_greedy=False):
    """Return a policy whose random weights depend only on the arguments."""
    layers = build_mlp_layers(len(LAYOUT.features), [8], sum(LAYOUT.heads), "tanh", rnn_hidden_size)
    rng = np.random.default_rng(0)
    arrays = {}
    for prefix in [f"{role}/" for role in sorted(set(roles))] or [""]:
        for layer_index, layer in enumerate(layers):
            for name, shape in layer.parameter_shapes.items():
                arrays[f"{prefix}{layer_index}.{name}"] = rng.standard_normal(shape, np.float32)
    return build_policy(LAYOUT, layers, arrays, roles, is_greedy)


def sample_obs(seed):
    shape = (ENV_COUNT, AGENT_COUNT, len(LAYOUT.features))
    return np.random.default_rng(seed).standard_normal(shape)


def test_a_greedy_per_role_policy_takes_its_most_probable_action():
    policy = create_policy(roles=(0, 1, 0), is_greedy=True)
    obs = sample_obs(0)
    np.testing.assert_array_equal(policy.probabilities(obs).argmax(axis=2), policy.act(obs)[..., 0])


def test_only_agents_of_the_same_role_share_a_network():
    equal_obs = np.ones((1, AGENT_COUNT, len(LAYOUT.features)))
    probabilities = create_policy(roles=(0, 1, 0)).probabilities(equal_obs)[0]
    assert [np.allclose(row, probabilities[0]) for row in probabilities] == [True, False, True]


def test_a_per_role_policy_refuses_another_agent_count():
    with pytest.raises(UserError, match="each of 2 agents, not 3"):
        create_policy(roles=(0, 1)).act(sample_obs(0))


def test_chunking_does_not_change_a_recurrent_policy():
    unchunked = create_policy(rnn_hidden_size=8)
    chunked = create_policy(rnn_hidden_size=8)
    chunked.max_chunk_rows = 7
    for seed in range(3):
        obs = sample_obs(seed)
        expected_actions = unchunked.act(obs, first=NO_EPISODE_STARTS)
        np.testing.assert_array_equal(chunked.act(obs, first=NO_EPISODE_STARTS), expected_actions)
        np.testing.assert_allclose(
            chunked.probabilities(obs, first=NO_EPISODE_STARTS),
            unchunked.probabilities(obs, first=NO_EPISODE_STARTS),
            atol=1e-5,
        )


def test_the_hidden_state_is_cleared_only_where_an_episode_starts():
    policy = create_policy(rnn_hidden_size=8)
    obs = sample_obs(0)
    initial_probabilities = policy.probabilities(obs, first=NO_EPISODE_STARTS)
    policy.act(obs, first=NO_EPISODE_STARTS)
    is_first = np.arange(ENV_COUNT) % 2 == 0
    probabilities = policy.probabilities(obs, first=is_first)
    is_unchanged = (probabilities == initial_probabilities).all(axis=(1, 2))
    np.testing.assert_array_equal(is_unchanged, is_first)


def test_a_recurrent_policy_requires_first():
    with pytest.raises(UserError, match=r"needs first=step\.first"):
        create_policy(rnn_hidden_size=8).act(sample_obs(0))
