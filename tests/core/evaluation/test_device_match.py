import pickle

import numpy as np
import pytest
import torch
from support.device_envs import create_env
from support.training import DEVICES

from furball.core import UserError, evaluate, load_policy
from furball.core.policies.base import Policy
from furball.core.policies.device_actor import DeviceActor
from furball.core.tournament import tournament


@pytest.fixture(params=DEVICES)
def device(request, monkeypatch):
    """With `cpu`, the name `cuda` runs the GPU's code on the host."""
    if request.param == "cpu":
        resolve_name = "furball.core.common.cuda.resolve_cuda_device"
        monkeypatch.setattr(resolve_name, lambda name: torch.device("cpu"))
    return request.param


def act_on_tensors(policy, obs, mask=None, first=None):
    """`Policy.act` passes only a GPU's tensors to a `DeviceActor`."""
    if obs.is_cuda:
        return policy.act(obs, mask, first)
    return DeviceActor(policy, obs.device).act(obs, mask, first)


def test_scripted_match_has_the_result_of_the_cpu(device):
    expected = evaluate("air", "veteran", "rookie", games=61)

    actual = evaluate("air", "veteran", "rookie", games=61, device="cuda")

    assert actual.keys() == expected.keys()
    assert actual["options"] == {}
    assert actual["games"] == 61
    assert actual["wins_by_team"] == pytest.approx(expected["wins_by_team"], abs=3)
    assert actual["steps"] == pytest.approx(expected["steps"], rel=0.1)


def test_trained_policy_has_the_return_of_the_cpu(device):
    expected = evaluate("spread", "champion", games=200)

    actual = evaluate("spread", "champion", games=200, device="cuda")

    assert actual["mean_return"] == pytest.approx(expected["mean_return"], rel=0.03)


def test_tournament_ranks_the_script_above_random(device):
    result = tournament("micro", ["random", "script"], games=20, device="cuda")

    assert result["standings"][0]["policy"] == "script"
    assert result["standings"][0]["wins"] >= 18


def test_policy_acts_on_the_tensors_of_a_device_env(device):
    env = create_env(device)
    policy = load_policy("champion", game="air")
    policy.is_greedy = True
    step = env.reset()

    actions = act_on_tensors(policy, step.obs, step.mask)

    env.step(actions)
    expected = policy.act(step.obs.cpu().numpy(), step.mask.cpu().numpy())
    assert actions.device == env.device
    assert (act_on_tensors(policy, step.obs, step.mask).cpu().numpy() == expected).mean() > 0.99
    assert pickle.loads(pickle.dumps(DeviceActor(policy, env.device))) is None


def test_python_policy_acts_through_the_host(device):
    class ThresholdPolicy(Policy):
        def compute_actions(self, obs, mask, hidden_state, rng):
            return (obs[:, 2:3] > 0).astype(np.int32)

    env = create_env(device, "spread")
    obs = env.reset().obs

    actions = act_on_tensors(ThresholdPolicy(env.layout), obs)

    assert torch.equal(actions, (obs[..., 2:3] > 0).int())


def test_tensor_of_the_wrong_shape_is_refused(device):
    with pytest.raises(UserError, match=r"takes obs of shape .*, not \(3, 115\)"):
        act_on_tensors(load_policy("champion", game="air"), torch.zeros((3, 115), device=device))
