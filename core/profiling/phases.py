"""Times each phase of `env.step`, and counts the vector instructions of its kernels."""

import json
from time import perf_counter
from typing import NamedTuple

import numpy as np

from ...kernels.cache import get_cache_directory
from ...kernels.cpu.inspection import count_float_operations, read_cycles
from ..common.files import write_atomically
from ..common.runtime import limit_blas_threads
from ..envs.base import Env
from ..policies.base import Policy
from .timing import count_acting_agents, create_action_fn, warm_up_env


class StepProfile(NamedTuple):
    """The timing of consecutive calls of `env.step`, in seconds."""

    start_times: np.ndarray  # [step]
    durations: np.ndarray  # [step], of the whole call
    phase_durations: np.ndarray  # [step, thread, phase]
    agent_step_count: int


def profile_steps(env: Env, policy: Policy | None, seconds: float) -> StepProfile:
    """Step `env` for `seconds` after a warm-up, with the actions of `policy` or random ones."""
    action_fn = create_action_fn(env, policy)
    cycle_counts = env.start_phase_timer()
    start_times = []
    durations = []
    step_cycle_counts = []
    agent_step_count = 0
    with limit_blas_threads():
        step = warm_up_env(env, action_fn)
        first_cycle = read_cycles()
        profile_start = perf_counter()
        while not start_times or start_times[-1] - profile_start < seconds:
            agent_step_count += count_acting_agents(step)
            actions = action_fn(step)
            cycle_counts[:] = 0
            start_times.append(perf_counter())
            step = env.step(actions)
            durations.append(perf_counter() - start_times[-1])
            step_cycle_counts.append(cycle_counts.copy())
    seconds_per_cycle = (perf_counter() - profile_start) / (read_cycles() - first_cycle)
    return StepProfile(
        start_times=np.array(start_times),
        durations=np.array(durations),
        phase_durations=np.array(step_cycle_counts) * seconds_per_cycle,
        agent_step_count=agent_step_count,
    )


def count_vector_instructions(env: Env) -> dict[str, dict[str, list[int]]]:
    """Return `[vector_count, scalar_count]` of float instructions, by phase and kernel name.

    Counting recompiles the kernels, so the result is cached beside the compiled code.
    """
    file_name = f"{env.layout.game.replace(':', '-')}-vectorization.json"
    cache_path = get_cache_directory() / file_name
    if not cache_path.exists():
        env.compile_phases()
        counts = {
            phase: {kernel.__name__: count_float_operations(kernel) for kernel in kernels}
            for phase, kernels in env.phases.items()
        }
        with write_atomically(cache_path) as temporary_path:
            temporary_path.write_text(json.dumps(counts), encoding="utf-8")
    return json.loads(cache_path.read_text(encoding="utf-8"))
