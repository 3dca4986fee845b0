import numpy as np
import pytest
import torch
from support.ppo import (
    NETWORK_VARIANTS,
    collect_train_batch,
    create_small_learner,
    create_tiny_learner,
    run_iterations,
)
from support.training import DEVICES

from furball.core import UserError, load_policy
from furball.learner.algorithms.ppo.hyperparameters import Hyperparameters


def to_array(tensor):
    return tensor.detach().cpu().numpy().copy()


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    "overrides",
    [
        {},
        {"activation": "tanh", "depth": 3, "width": 29},
        {"algo": "mappo"},
        {"rnn_hidden_size": 24},
    ],
    ids=str,
)
def test_exported_policy_matches_the_network(overrides, device):
    learner = create_small_learner(device=device, **overrides)
    learner.run_iteration(progress=0)
    inputs = collect_train_batch(learner).inputs
    hidden_state = None
    if inputs.hidden_state is not None:
        inputs = inputs._replace(is_first=torch.zeros_like(inputs.is_first))
        hidden_state = to_array(inputs.hidden_state)

    # This updates `hidden_state` in place.
    logits = learner.export_policy().compute_logits(to_array(inputs.obs), hidden_state)

    expected_logits, _, expected_hidden_state = learner.ppo.network(inputs)
    np.testing.assert_allclose(logits, to_array(expected_logits), atol=1e-5)
    if hidden_state is not None:
        np.testing.assert_allclose(hidden_state, to_array(expected_hidden_state), atol=1e-5)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("variant", NETWORK_VARIANTS)
def test_exported_policy_matches_the_network_for_each_agent(variant, device):
    learner = create_tiny_learner(precision="float32", device=device, **NETWORK_VARIANTS[variant])
    run_iterations(learner, 4)
    batch = collect_train_batch(learner)
    inputs = batch.inputs
    expected_logits, _ = learner.ppo.evaluate_network(batch)
    policy = learner.export_policy()

    # These rows start the sequences of a recurrent network.
    row_indices = torch.arange(0, len(inputs.obs), learner.ppo.config.horizon, device=device)
    valid_row_indices = row_indices[batch.is_valid[row_indices]].tolist()
    assert valid_row_indices
    for row in valid_row_indices:
        agent_index = 0 if inputs.agent_index is None else inputs.agent_index[row].item()
        hidden_state = None
        if inputs.hidden_state is not None:
            hidden_state = to_array(inputs.hidden_state[[row]])
        agent_policy = policy.get_agent_policy(agent_index)
        logits = agent_policy.compute_logits(to_array(inputs.obs[[row]]), hidden_state)
        np.testing.assert_allclose(logits[0], to_array(expected_logits[row]), atol=1e-5)


def test_each_role_learns_only_from_its_own_samples():
    learner = create_tiny_learner(parameter_sharing="agent")
    batch = collect_train_batch(learner)
    agent_batch = batch._replace(is_valid=batch.is_valid & (batch.inputs.agent_index == 1))

    gradients = learner.ppo.compute_gradients(agent_batch, Hyperparameters()).gradients

    names = [name for name, _ in learner.ppo.network.named_parameters()]
    for name, gradient in zip(names, gradients, strict=True):
        assert bool(gradient.any()) == name.startswith("actor.1.")


def test_policy_with_per_agent_parameters_refuses_another_agent_count():
    policy = create_tiny_learner(parameter_sharing="agent").export_policy()
    two_agent_obs = np.zeros((1, 2, len(policy.layout.features)))

    with pytest.raises(UserError, match="3 agents"):
        policy.act(two_agent_obs)


@pytest.fixture(scope="module", params=DEVICES)
def league_mappo(request):
    """MAPPO after five iterations on all of air's tasks, and the critic's initial first layer."""
    learner = create_small_learner(options={}, algo="mappo", start_stage=8, device=request.param)
    initial_weight = learner.ppo.network.state_dict()["critic.0.weight"].clone()
    run_iterations(learner, 5)
    return learner, initial_weight


def test_one_centralized_critic_trains_on_tasks_of_any_size(league_mappo):
    learner, initial_weight = league_mappo
    feature_count = len(learner.ppo.network.layout.features)

    weight = learner.ppo.network.state_dict()["critic.0.weight"]

    # The columns after the observation's are those of the global state.
    assert not torch.equal(weight[:, feature_count:], initial_weight[:, feature_count:])


def test_only_the_critic_reads_the_global_state(league_mappo):
    learner, _ = league_mappo
    inputs = collect_train_batch(learner).inputs
    zeroed_inputs = inputs._replace(critic_state=torch.zeros_like(inputs.critic_state))

    logits, value, _ = learner.ppo.network(inputs)
    zeroed_logits, zeroed_value, _ = learner.ppo.network(zeroed_inputs)

    assert torch.equal(logits, zeroed_logits)
    assert not torch.equal(value, zeroed_value)


def test_mappo_exports_a_policy_with_the_games_layout(league_mappo):
    learner, _ = league_mappo

    assert learner.export_policy().layout == load_policy("ace").layout
