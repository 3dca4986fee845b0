import numpy as np
import pytest
import torch
from support.training import DEVICES

from furball.core import Layout, UserError, load_policy, make
from furball.core.policies.base import Policy, RandomPolicy
from furball.core.policies.device_policy import DeviceRows, create_device_policy
from furball.core.policies.neural import build_policy
from furball.core.policies.normalization import OBS_COUNT, OBS_MEAN, OBS_SCALE
from furball.core.policies.numpy_network import build_mlp_layers

pytestmark = pytest.mark.parametrize("device", DEVICES)

DISCRETE_LAYOUT = Layout("test", 0, tuple("abc"), (3, 2))
CONTINUOUS_LAYOUT = Layout.continuous("test", 0, tuple("abc"), (0, 4), (-2, 2))


def create_network_policy(layout, rnn_hidden_size=0, roles=(), is_normalized=False, **options):
    rng = np.random.default_rng(0)
    layers = build_mlp_layers(3, [8], sum(layout.heads), "tanh", rnn_hidden_size)
    shapes = {OBS_MEAN: 3, OBS_SCALE: 3, OBS_COUNT: 1} if is_normalized else {}
    for layer_index, layer in enumerate(layers):
        shapes |= {f"{layer_index}.{name}": shape for name, shape in layer.parameter_shapes.items()}
    arrays = {
        prefix + name: rng.standard_normal(shape, np.float32) / 2
        for prefix in [f"{role}/" for role in roles] or [""]
        for name, shape in shapes.items()
    }
    return build_policy(layout, layers, arrays, roles, **options)


def compute_device_actions(policy, obs, mask, device, step_count=1):
    """Return the actions `[env, agent, head]` after seeing `obs` for `step_count` steps."""
    env_count, agent_count = obs.shape[:2]
    rows = DeviceRows(
        obs=torch.tensor(obs, device=device).flatten(0, 1),
        mask=torch.tensor(mask, device=device).flatten(0, 1),
        hidden_state=torch.zeros((env_count * agent_count, policy.hidden_size), device=device),
        agent_index=torch.arange(agent_count, device=device).repeat(env_count),
    )
    device_policy = create_device_policy(policy, rows.obs.device)
    rng = torch.Generator(device).manual_seed(0)
    actions = [device_policy.compute_actions(rows, rng) for _ in range(step_count)]
    return actions[-1].unflatten(0, (env_count, agent_count)).cpu().numpy()


@pytest.mark.parametrize("layout", [DISCRETE_LAYOUT, CONTINUOUS_LAYOUT], ids=["discrete", "box"])
@pytest.mark.parametrize(
    "architecture", [{}, {"is_normalized": True}, {"rnn_hidden_size": 4, "roles": (1, 0)}], ids=str
)
def test_greedy_network_acts_as_in_numpy(device, layout, architecture):
    policy = create_network_policy(layout, **architecture, is_greedy=True)
    obs = np.random.default_rng(1).standard_normal((50, 2, 3), np.float32)
    mask = np.ones((50, 2, sum(layout.heads)), bool)
    policy.act(obs, mask, first=np.ones(50, bool))
    expected = policy.act(obs, mask, first=np.zeros(50, bool))

    actual = compute_device_actions(policy, obs, mask, device, step_count=2)

    np.testing.assert_allclose(actual, expected, atol=1e-4)


@pytest.mark.parametrize("create_policy", [create_network_policy, RandomPolicy])
def test_samples_follow_the_masked_probabilities(device, create_policy):
    policy = create_policy(DISCRETE_LAYOUT)
    obs = np.ones((20_000, 1, 3), np.float32)
    mask = np.tile([True, False, True, True, True], (20_000, 1, 1))

    actions = compute_device_actions(policy, obs, mask, device)[:, 0]

    counts = np.concatenate([np.bincount(actions[:, 0]), np.bincount(actions[:, 1])])
    expected = policy.probabilities(obs[:1], mask[:1])[0, 0]
    assert counts[1] == 0
    np.testing.assert_allclose(counts / len(actions), expected, atol=0.015)


def test_scripted_policy_acts_as_in_numpy(device):
    step = make("air", 20, stage=5).reset()
    policy = load_policy("veteran", game="air")

    actual = compute_device_actions(policy, step.obs, step.mask, device)

    np.testing.assert_array_equal(actual, policy.act(step.obs, step.mask))


def test_python_policy_is_refused(device):
    class IdlePolicy(Policy):
        def compute_actions(self, obs, mask, hidden_state, rng):
            return np.zeros((len(obs), 2), np.int32)

    with pytest.raises(UserError, match="IdlePolicy runs only on the CPU"):
        create_device_policy(IdlePolicy(DISCRETE_LAYOUT), torch.device(device))
