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

from furball.learner.algorithms.ppo.hyperparameters import Hyperparameters
from furball.learner.algorithms.ppo.results import GradientSums
from furball.learner.common.tensors import map_tensors

VALUES = Hyperparameters(ent_coef=0.01, bc_coef=0.1)


@pytest.fixture
def learner():
    learner = create_small_learner()
    learner.run_iteration(progress=0)
    return learner


def assert_network_reproduces_rollout(learner, tolerance):
    ppo = learner.ppo
    for minibatch in ppo.iterate_minibatches(collect_train_batch(learner)):
        logits, value = ppo.evaluate_network(minibatch)
        log_prob, _ = ppo.distribution.evaluate_actions(
            logits, minibatch.action_mask, minibatch.actions
        )
        is_valid = minibatch.is_valid
        torch.testing.assert_close(
            {"log_prob": log_prob[is_valid], "value": value[is_valid]},
            {"log_prob": minibatch.log_prob[is_valid], "value": minibatch.value[is_valid]},
            atol=tolerance,
            rtol=0,
        )


def measure_parameter_changes(learner, progress):
    """Run an iteration, and return the norm of each parameter's change, by name."""
    parameters = dict(learner.ppo.network.named_parameters())
    initial_values = {name: parameter.detach().clone() for name, parameter in parameters.items()}
    learner.run_iteration(progress)
    return {
        name: (parameter - initial_values[name]).norm().item()
        for name, parameter in parameters.items()
    }


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 1e-4), ("bfloat16", 0.05)])
@pytest.mark.parametrize(
    "overrides", [{}, {"rnn_hidden_size": 24}, {"rnn_hidden_size": 8, "algo": "mappo"}], ids=str
)
def test_ratio_is_one_before_the_update_across_resets(overrides, precision, tolerance, device):
    learner = create_small_learner(
        options={"stage": 7, "time_limit": 10},
        opponent="league",
        precision=precision,
        device=device,
        **overrides,
    )
    learner.run_iteration(progress=0)

    assert_network_reproduces_rollout(learner, tolerance)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("variant", NETWORK_VARIANTS)
def test_ratio_is_one_before_the_update_for_every_network(variant, device):
    learner = create_tiny_learner(precision="float32", device=device, **NETWORK_VARIANTS[variant])
    run_iterations(learner, 4)

    assert_network_reproduces_rollout(learner, tolerance=1e-4)


def test_invalid_rows_never_reach_the_gradient(learner):
    batch = collect_train_batch(learner)
    is_invalid = torch.arange(len(batch.is_valid)) % 3 == 0
    batch = batch._replace(is_valid=~is_invalid)
    corrupted_batch = map_tensors(torch.clone, batch)
    for rows in (
        corrupted_batch.inputs.obs,
        corrupted_batch.log_prob,
        corrupted_batch.value,
        corrupted_batch.advantage,
        corrupted_batch.value_target,
    ):
        rows[is_invalid] = 7 * torch.randn_like(rows[is_invalid])

    actual = learner.ppo.compute_gradients(corrupted_batch, VALUES)

    expected = learner.ppo.compute_gradients(batch, VALUES)
    np.testing.assert_array_equal(actual.to_vector(), expected.to_vector())


@pytest.mark.parametrize("valid_row_count", [0, 1])
def test_nearly_empty_minibatch_keeps_the_parameters_finite(learner, valid_row_count):
    ppo = learner.ppo
    batch = collect_train_batch(learner)
    batch = batch._replace(is_valid=torch.arange(len(batch.is_valid)) < valid_row_count)

    ppo.apply_gradients(ppo.compute_gradients(batch, VALUES), VALUES)

    assert all(parameter.isfinite().all() for parameter in ppo.parameters)


def test_gradients_of_two_parts_sum_to_those_of_the_whole(learner):
    ppo = learner.ppo
    batch = collect_train_batch(learner)
    first_part = map_tensors(lambda rows: rows[:700], batch)
    second_part = map_tensors(lambda rows: rows[700:], batch)

    vectors = [
        ppo.compute_gradients(part, VALUES).to_vector() for part in (first_part, second_part)
    ]
    total = GradientSums.from_vector(np.sum(vectors, axis=0), ppo.parameters)

    expected = ppo.compute_gradients(batch, VALUES)
    assert total.sample_count == expected.sample_count
    torch.testing.assert_close(total.gradients, expected.gradients, atol=1e-3, rtol=1e-3)
    torch.testing.assert_close(total.metric_sums, expected.metric_sums, atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("optimizer", ["muon", "adam"])
def test_schedule_reaches_every_parameter(optimizer, device):
    learner = create_small_learner(optimizer=optimizer, device=device)

    # A linear schedule gives a learning rate of 0 only at the end. On a GPU, the later iterations
    # replay a graph that was captured with another learning rate.
    for progress in (0, 0.5, 1, 0.9):
        changes = measure_parameter_changes(learner, progress)

        assert {change > 0 for change in changes.values()} == {progress < 1}


@pytest.mark.parametrize("optimizer", ["adam", "muon"])
def test_critic_learning_rate_scales_only_the_critics_step(optimizer):
    # The minibatch exceeds the rollout, so each learner takes one step along the same gradient.
    settings = {"algo": "mappo", "optimizer": optimizer, "minibatch": 9999, "learning_rate": 0.001}
    base_changes = measure_parameter_changes(create_tiny_learner(**settings), progress=0)

    learner = create_tiny_learner(critic_learning_rate=0.004, **settings)
    changes = measure_parameter_changes(learner, progress=0)

    for name, change in changes.items():
        expected_ratio = 4 if name.startswith("critic.") else 1
        assert change / base_changes[name] == pytest.approx(expected_ratio, rel=1e-3)
