import numpy as np
import pytest
import safetensors.torch
import torch
from support.ppo import create_small_learner, run_iterations
from support.training import DEVICES, create_small_config
from torch import nn

from furball.core import UserError, load_policy
from furball.core.storage.metrics import read_metrics
from furball.learner import TrainConfig, train
from furball.learner.networks.custom import NoExportWarning

AIR_FEATURE_COUNT = 115
AIR_LOGIT_COUNT = 29


class ChainNetwork(nn.Module):
    """A plain MLP, whose layers are registered in another order than they run."""

    def __init__(self, feature_count, logit_count):
        super().__init__()
        self.last = nn.Linear(20, logit_count, bias=False)
        self.first = nn.Linear(feature_count, 30)
        self.middle = nn.Sequential(nn.Linear(30, 20), nn.ReLU())

    def forward(self, obs):
        return self.last(self.middle(torch.tanh(self.first(obs))))


class SkipConnectionNetwork(ChainNetwork):
    def forward(self, obs):
        return super().forward(obs) + obs[:, :AIR_LOGIT_COUNT]


class BranchingNetwork(ChainNetwork):
    def forward(self, obs):
        return super().forward(obs if obs.sum() < 1e9 else -obs)


def create_double_activation_network(feature_count, logit_count):
    output_layer = nn.Linear(9, logit_count)
    # With zero weights, comparing the logits cannot reveal the second activation.
    nn.init.zeros_(output_layer.weight)
    return nn.Sequential(nn.Linear(feature_count, 9), nn.ReLU(), nn.Tanh(), output_layer)


def create_hooked_network(feature_count, logit_count):
    layer = nn.Linear(feature_count, logit_count)
    layer.register_forward_hook(lambda module, inputs, output: 2 * output)
    return layer


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("network", [ChainNetwork, nn.Linear])
def test_trained_mlp_exports_with_matching_logits(network, device):
    learner = create_small_learner(network=network, opponent="league", device=device)
    initial_weight = learner.export_policy().arrays["0.weight"]
    run_iterations(learner, 4)
    obs = torch.randn(50, AIR_FEATURE_COUNT, generator=torch.Generator().manual_seed(0))

    policy = learner.export_policy()

    expected_logits = learner.ppo.network.actor(obs.to(device)).detach().cpu()
    np.testing.assert_allclose(policy.compute_logits(obs.numpy(), None), expected_logits, atol=1e-5)
    assert not np.array_equal(policy.arrays["0.weight"], initial_weight)


@pytest.mark.parametrize(
    "network",
    [
        SkipConnectionNetwork,
        BranchingNetwork,
        create_double_activation_network,
        create_hooked_network,
    ],
)
def test_unexportable_network_warns_before_training(network):
    with pytest.warns(NoExportWarning, match="will not export"):
        create_small_learner(network=network)


@pytest.mark.parametrize(
    ("network", "message"),
    [
        (lambda feature_count, logit_count: nn.Linear(feature_count, 5), r"to logits \[row, 29\]"),
        (lambda feature_count, logit_count: "net", "must return a torch.nn.Module, not str"),
    ],
)
def test_invalid_network_is_refused(network, message):
    with pytest.raises(UserError, match=message):
        train(create_small_config(network=network))


@pytest.fixture(scope="module")
def unexportable_run(tmp_path_factory):
    """The config and the directory of a league run whose network does not export."""
    config = create_small_config(
        network=SkipConnectionNetwork,
        opponent="league",
        options={"time_limit": 10},
        steps=8000,
        out=tmp_path_factory.mktemp("runs") / "unexportable",
    )
    with pytest.warns(NoExportWarning):
        return config, train(config)


def test_unexportable_network_is_saved_as_a_state_dict(unexportable_run):
    _, run_directory = unexportable_run

    state = safetensors.torch.load_file(run_directory / "network.safetensors")

    network = SkipConnectionNetwork(AIR_FEATURE_COUNT, AIR_LOGIT_COUNT)
    assert not network.load_state_dict(state).missing_keys


def test_unexportable_network_has_no_policy_file(unexportable_run):
    _, run_directory = unexportable_run

    with pytest.raises(UserError, match="no policy"):
        load_policy(run_directory)


def test_resuming_without_the_network_is_refused(unexportable_run):
    _, run_directory = unexportable_run

    with pytest.raises(UserError, match="from Python"):
        train(TrainConfig(resume=True, steps=12_000, out=run_directory))


def test_unexportable_network_resumes(unexportable_run):
    config, run_directory = unexportable_run

    with pytest.warns(NoExportWarning):
        train(config.replace_settings(resume=True, steps=12_000))

    assert read_metrics(run_directory)[-1]["steps"] >= 12_000
