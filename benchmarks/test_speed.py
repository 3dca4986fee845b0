"""Microbenchmarks for pytest-benchmark: `make bench`. No test fails for being slow."""

import numpy as np
import pytest
import torch

from furball.cli.benchmark_case import (
    MINIBATCHES_PER_ROLLOUT,
    REFERENCE_ROLLOUT,
    BenchmarkCase,
    create_untrained_policy,
)
from furball.core import Layout, load_policy, make
from furball.core.profiling.timing import create_action_fn, warm_up_env
from furball.core.registry import find_game
from furball.kernels.air.heads import HEAD_SIZES
from furball.kernels.air.step import PHASES
from furball.learner.algorithms.ddpg.replay_buffer import ReplayBuffer
from furball.learner.algorithms.ppo.hyperparameters import Hyperparameters
from furball.learner.config.resolve import resolve_config
from furball.learner.networks.categorical import evaluate_actions, sample_actions
from furball.learner.on_policy_factory import create_on_policy_learner

# Keyword arguments of `make`.
SCENARIOS = {
    "1 duel": {"num_envs": 1},
    "1024 duels": {"num_envs": 1024},
    "4v4": {
        "num_envs": 256,
        "red": "4x standard",
        "blue": "4x standard",
        "map": "mountain_corridor",
    },
    "10v10": {"num_envs": 64, "red": "10x standard", "blue": "10x standard", "map": "urban"},
    "stage 7": {"num_envs": 128, "stage": 7},
}
MINIBATCH_SIZE = REFERENCE_ROLLOUT // MINIBATCHES_PER_ROLLOUT
HYPERPARAMETERS = Hyperparameters(ent_coef=0.01, learning_rate_scale=1e-3)


def create_warm_env(scenario):
    """Return an air env in mid-episode, a function that gives random actions, and the last step."""
    env = make("air", threads=1, **SCENARIOS[scenario])
    action_fn = create_action_fn(env, None)
    return env, action_fn, warm_up_env(env, action_fn)


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_env_step(benchmark, scenario):
    env, action_fn, step = create_warm_env(scenario)

    last_step = benchmark(lambda: env.step(action_fn(step)))

    assert last_step.alive.any()


@pytest.mark.parametrize("phase", PHASES)
def test_kernel_phase(benchmark, phase):
    """A phase cannot run alone, so the timer is the step's cycle counter, in units of 1e9."""
    env, action_fn, step = create_warm_env("4v4")
    cycle_counts = env.start_phase_timer()  # [thread, phase]
    phase_index = list(PHASES).index(phase)
    benchmark._timer = lambda: cycle_counts[0, phase_index] / 1e9
    benchmark.group = "kernel phases, in gigacycles"

    def run_steps():
        for _ in range(100):
            env.step(action_fn(step))

    benchmark.pedantic(run_steps, rounds=20)

    if phase != "reset":  # no episode need end in these steps
        assert cycle_counts[0, phase_index] > 0


@pytest.mark.parametrize("scenario", ["1 duel", "1024 duels"])
@pytest.mark.parametrize("policy_name", ["network", "random", "veteran", "ace"])
def test_inference(benchmark, policy_name, scenario):
    env, _, step = create_warm_env(scenario)
    if policy_name == "network":
        policy = create_untrained_policy(env.layout)
    else:
        policy = load_policy(policy_name)

    actions = benchmark(create_action_fn(env, policy), step)

    assert actions.shape == (env.num_envs, len(env.team), len(HEAD_SIZES))


@pytest.fixture(scope="module")
def learner():
    config = BenchmarkCase("train", "air", {}, thread_count=1).build_train_config()
    learner = create_on_policy_learner(resolve_config(config), find_game("air"))
    learner.run_iteration(progress=0)
    return learner


@pytest.fixture(scope="module")
def rollout(learner):
    return learner.collect_rollout(progress=0)


@pytest.fixture(scope="module")
def minibatch(learner, rollout):
    batch, _ = learner.ppo.build_train_batch(rollout, HYPERPARAMETERS)
    return next(learner.ppo.iterate_minibatches(batch))


@pytest.fixture
def logits(learner, minibatch):
    logits, _ = learner.ppo.evaluate_network(minibatch)
    return logits.detach()


def test_sample_actions(benchmark, logits, minibatch):
    noise = torch.rand(len(HEAD_SIZES), MINIBATCH_SIZE)

    _, log_prob = benchmark(sample_actions, logits, minibatch.action_mask, HEAD_SIZES, noise)

    assert log_prob.max() <= 0


def test_evaluate_actions_with_gradient(benchmark, logits, minibatch):
    logits.requires_grad_()

    def compute_gradient():
        log_prob, entropy = evaluate_actions(
            logits, minibatch.action_mask, HEAD_SIZES, minibatch.actions
        )
        (gradient,) = torch.autograd.grad((log_prob + entropy).sum(), logits)
        return gradient

    assert benchmark(compute_gradient).any()


def test_build_train_batch(benchmark, learner, rollout):
    batch, _ = benchmark(learner.ppo.build_train_batch, rollout, HYPERPARAMETERS)

    assert batch.advantage.isfinite().all()


def test_compute_gradients(benchmark, learner, minibatch):
    gradients = benchmark(learner.ppo.compute_gradients, minibatch, HYPERPARAMETERS)

    assert gradients.sample_count == MINIBATCH_SIZE


def test_apply_gradients(benchmark, learner, minibatch):
    gradients = learner.ppo.compute_gradients(minibatch, HYPERPARAMETERS)

    benchmark(learner.ppo.apply_gradients, gradients, HYPERPARAMETERS)

    assert all(parameter.isfinite().all() for parameter in learner.ppo.parameters)


def test_collect_rollout(benchmark, learner):
    assert benchmark(learner.collect_rollout, progress=0).reward.any()


def test_run_iteration(benchmark, learner):
    assert benchmark(learner.run_iteration, progress=0).sample_count == REFERENCE_ROLLOUT


@pytest.mark.parametrize("capacity", [10_000, 10_000_000])
def test_prioritized_sampling(benchmark, capacity):
    """The cost is logarithmic in `capacity`, so the two times should differ by a small factor."""
    layout = Layout("test", version=1, features=("feature",), heads=(1,))
    buffer = ReplayBuffer(capacity, layout, agent_count=1, priority_exponent=0.6)
    buffer.added_count = capacity  # marks it as full
    rng = np.random.default_rng(0)
    buffer.update_priorities(np.arange(capacity), rng.random(capacity))

    indices, _ = benchmark(buffer.sample_indices, 1024, correction_exponent=1, rng=rng)

    assert indices.max() > 0.99 * capacity
