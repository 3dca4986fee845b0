"""Checks on the CPU that the code in a CUDA graph neither waits for nor copies from the host."""

import pytest
import torch
from support.device_envs import requires_gpu
from support.device_learners import VARIANTS, create_device_learner
from support.ppo import collect_train_batch, run_iterations
from torch.utils._python_dispatch import TorchDispatchMode

from furball.learner import on_policy_factory
from furball.learner.algorithms.ppo.hyperparameters import Hyperparameters
from furball.learner.common.device import can_compile_for_gpu
from furball.learner.networks import categorical, fused_linear, mlp

HOST_DEPENDENT_TAGS = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}


class HostAccessRecorder(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.operator_count = 0
        self.host_operators = set()

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        self.operator_count += 1
        if func is torch.ops.aten.index.Tensor:  # its shape depends on data only with a mask
            uses_host = any(index is not None and index.dtype == torch.bool for index in args[1])
        elif func is torch.ops.aten.lift_fresh.default:  # a tensor from Python or numpy values
            uses_host = args[0].numel() > 0
        else:
            uses_host = not HOST_DEPENDENT_TAGS.isdisjoint(func.tags)
        if uses_host:
            self.host_operators.add(str(func))
        return func(*args, **kwargs or {})


@pytest.fixture
def use_gpu_operators(monkeypatch):
    for module in (categorical, fused_linear, mlp):
        monkeypatch.setattr(module, "is_eager_on_cpu", lambda tensor: False)


def compute_gradient_vector(learner, minibatch):
    return learner.ppo.compute_gradients(minibatch, Hyperparameters(bc_coef=1.0)).to_vector()


def test_recorder_detects_host_access():
    with HostAccessRecorder() as recorder:
        torch.tensor([1.0]).nonzero().item()

    assert len(recorder.host_operators) == 3


@pytest.mark.usefixtures("use_gpu_operators")
@pytest.mark.parametrize("variant", VARIANTS)
def test_rollout_and_gradient_step_do_not_use_the_host(variant):
    learner = create_device_learner("cpu", **VARIANTS[variant] | {"horizon": 2, "rollout": 256})
    plan = learner.coordinator.plan_rollout(progress=0)
    learner.collector.collect_rollout(learner.ppo.network, plan)
    task_env = learner.collector.task_envs[plan.task_indices[0]]
    minibatch = next(learner.ppo.iterate_minibatches(collect_train_batch(learner)))
    values = Hyperparameters._make(torch.tensor(Hyperparameters()).unbind())

    with HostAccessRecorder() as recorder:
        with torch.no_grad():
            task_env.launch_rollout(learner.ppo.network)
        learner.ppo.compute_gradients(minibatch, values)

    assert recorder.operator_count > 100
    assert recorder.host_operators == set()


@pytest.mark.parametrize("variant", ["scripted", "per_agent", "league_gru"])
def test_gpu_operators_give_the_gradients_of_the_cpu(variant, request):
    learner = create_device_learner("cpu", **VARIANTS[variant] | {"width": 30, "rollout": 512})
    minibatch = next(learner.ppo.iterate_minibatches(collect_train_batch(learner)))
    expected = compute_gradient_vector(learner, minibatch)

    request.getfixturevalue("use_gpu_operators")

    actual = compute_gradient_vector(learner, minibatch)
    torch.testing.assert_close(actual, expected, atol=1e-3, rtol=1e-3)


@requires_gpu
@pytest.mark.skipif(not can_compile_for_gpu(), reason="no Triton")
def test_compiled_gpu_learner_keeps_a_small_kl_divergence(monkeypatch):
    monkeypatch.setattr(on_policy_factory, "MIN_COMPILED_MINIBATCH", 0)
    learner = create_device_learner("cuda", opponent="league")
    run_iterations(learner, 4)

    metrics = learner.run_iteration(progress=0).metrics

    assert learner.device_spec.is_compiled
    assert 0 < metrics["approx_kl"] < 0.05
