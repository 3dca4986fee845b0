"""Times the simulator and numpy inference through their public calls."""

import os
import platform
from collections.abc import Callable
from itertools import cycle
from time import perf_counter
from typing import Any

import cpuinfo
import numpy as np

from ..common.runtime import limit_blas_threads
from ..envs.base import Env, Step
from ..policies.base import Policy
from ..registry import find_game

WARM_UP_STEP_COUNT = 600  # enough for the envs' episodes to desynchronize, as in training
WARM_UP_SECONDS = 3.0  # the warm-up ends after this long, whatever its step count
ACTION_POOL_SIZE = 31  # batches of random actions, which are sampled before the timing starts

ActionFn = Callable[[Step], np.ndarray]


def describe_machine() -> dict[str, Any]:
    return {
        "cpu": cpuinfo.get_cpu_info().get("brand_raw", platform.machine()),
        "cores": os.cpu_count(),
        "system": platform.system(),
        "python": platform.python_version(),
    }


def create_action_fn(env: Env, policy: Policy | None) -> ActionFn:
    """Return a function that gives all agents the actions of `policy`, or else random actions."""
    fitted_policy = policy.fitted(env.layout) if policy else None
    turn_based = find_game(env.layout.game).turn_based
    if turn_based:
        return turn_based.create_action_fn(env, fitted_policy, ACTION_POOL_SIZE)
    if fitted_policy is not None:
        fitted_policy.thread_count = env.thread_count
        return lambda step: fitted_policy.act(step.obs, step.mask, step.first)
    rng = np.random.default_rng(0)
    batch_shape = (env.num_envs, len(env.team))
    action_pool = [env.layout.sample_actions(batch_shape, rng) for _ in range(ACTION_POOL_SIZE)]
    actions = cycle(action_pool)
    return lambda step: next(actions)


def count_acting_agents(step: Any) -> int:
    """Count the living agents of a `Step`. In a turn-based game, one agent acts in each env."""
    return int(np.count_nonzero(step.alive)) if isinstance(step, Step) else len(step.seat)


def warm_up_env(env: Env, action_fn: ActionFn) -> Step:
    """Reset `env`, compile its kernels, and step it to a steady state. Return the last step."""
    step = env.step(action_fn(env.reset()))
    deadline = perf_counter() + WARM_UP_SECONDS
    for _ in range(WARM_UP_STEP_COUNT):
        step = env.step(action_fn(step))
        if perf_counter() > deadline:
            break
    return step


def time_simulation(env: Env, policy: Policy | None, seconds: float) -> dict[str, float]:
    """Return the throughput of `env.step` and, separately, of `policy`, in living agents."""
    action_fn = create_action_fn(env, policy)
    policy_seconds = 0.0
    env_seconds = 0.0
    call_count = 0
    agent_step_count = 0
    with limit_blas_threads():
        step = warm_up_env(env, action_fn)
        while policy_seconds + env_seconds < seconds:
            agent_step_count += count_acting_agents(step)
            policy_start = perf_counter()
            actions = action_fn(step)
            env_start = perf_counter()
            step = env.step(actions)
            env_seconds += perf_counter() - env_start
            policy_seconds += env_start - policy_start
            call_count += 1
    throughput = compute_throughput(env, call_count, agent_step_count, env_seconds)
    if policy:
        throughput["policy_agent_steps_per_s"] = agent_step_count / policy_seconds
    return throughput


def time_inference(env: Env, policy: Policy, seconds: float) -> dict[str, float]:
    """Return the throughput of `policy.act` on one batch of mid-episode observations."""
    step = warm_up_env(env, create_action_fn(env, None))
    action_fn = create_action_fn(env, policy)
    action_fn(step)  # compiles a scripted policy
    call_count = 0
    elapsed_seconds = 0.0
    start_time = perf_counter()
    while elapsed_seconds < seconds:
        action_fn(step)
        call_count += 1
        elapsed_seconds = perf_counter() - start_time
    agent_step_count = call_count * count_acting_agents(step)
    return compute_throughput(env, call_count, agent_step_count, elapsed_seconds)


def compute_throughput(
    env: Env, call_count: int, agent_step_count: int, seconds: float
) -> dict[str, float]:
    return {
        "env_steps_per_s": call_count * env.num_envs / seconds,
        "agent_steps_per_s": agent_step_count / seconds,
        "microseconds_per_call": 1e6 * seconds / call_count,
    }
