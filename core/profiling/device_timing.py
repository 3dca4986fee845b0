"""Times a `DeviceEnv` with CUDA events, so that the host does not wait at every step."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import cycle
from time import perf_counter
from typing import Any

import torch
from torch import Tensor

from ...kernels.backend import BlockKernel
from ..envs.base import Step
from ..envs.device_env import DeviceEnv
from ..policies.base import Policy
from .timing import WARM_UP_SECONDS, WARM_UP_STEP_COUNT, compute_throughput

ACTION_POOL_SIZE = 7  # batches of random actions, which are sampled before the timing starts
STEPS_PER_SYNCHRONIZATION = 20


class EventTimer:
    """Sums the device's time in named regions of the current stream."""

    def __init__(self) -> None:
        self.seconds: dict[str, float] = defaultdict(float)
        self._pending_regions: list[tuple[str, torch.Event, torch.Event]] = []

    @contextmanager
    def time_region(self, name: str) -> Iterator[None]:
        start_event = torch.Event("cuda", enable_timing=True)
        end_event = torch.Event("cuda", enable_timing=True)
        start_event.record()
        yield
        end_event.record()
        self._pending_regions.append((name, start_event, end_event))

    def collect_regions(self) -> None:
        """Wait for the device, and add the finished regions to `seconds`."""
        torch.cuda.synchronize()
        for name, start_event, end_event in self._pending_regions:
            self.seconds[name] += start_event.elapsed_time(end_event) / 1000
        self._pending_regions.clear()


def _create_action_fn(env: DeviceEnv, policy: Policy | None) -> Callable[[Step], Any]:
    if policy is not None:
        fitted_policy = policy.fitted(env.layout)
        return lambda step: fitted_policy.act(step.obs, step.mask, step.first)
    shape = (ACTION_POOL_SIZE, env.num_envs, len(env.team), len(env.heads))
    fractions = torch.rand(shape, device=env.device)
    if env.layout.is_continuous:
        low, high = fractions.new_tensor(env.layout.bounds).T
        action_pool = torch.lerp(low, high, fractions)
    else:
        action_pool = (fractions * fractions.new_tensor(env.heads)).int()
    actions = cycle(action_pool)
    return lambda step: next(actions)


def _run_steps(
    env: DeviceEnv,
    action_fn: Callable[[Step], Tensor],
    timer: EventTimer,
    seconds: float,
    max_step_count: float = float("inf"),
) -> tuple[int, int]:
    """Time the regions "policy" and "step". Return the counts of steps and of agent steps."""
    step_count = 0
    agent_step_count = torch.zeros((), dtype=torch.int64, device=env.device)
    deadline = perf_counter() + seconds
    while not step_count or (perf_counter() < deadline and step_count < max_step_count):
        for _ in range(STEPS_PER_SYNCHRONIZATION):
            agent_step_count += torch.as_tensor(env.last_step.alive).sum()
            with timer.time_region("policy"):
                actions = action_fn(env.last_step)
            with timer.time_region("step"):
                env.step_unchecked(actions)
        timer.collect_regions()
        step_count += STEPS_PER_SYNCHRONIZATION
    return step_count, int(agent_step_count)


def _warm_up_env(env: DeviceEnv, policy: Policy | None) -> Callable[[Step], Any]:
    action_fn = _create_action_fn(env, policy)
    env.step(action_fn(env.reset()))
    _run_steps(env, action_fn, EventTimer(), WARM_UP_SECONDS, WARM_UP_STEP_COUNT)
    return action_fn


def time_device_simulation(env: DeviceEnv, policy: Policy | None, seconds: float) -> dict[str, Any]:
    """Return the throughput of `env.step_unchecked` and, separately, of `policy`."""
    timer = EventTimer()
    step_count, agent_step_count = _run_steps(env, _warm_up_env(env, policy), timer, seconds)
    throughput = compute_throughput(env, step_count, agent_step_count, timer.seconds["step"])
    if policy:
        throughput["policy_agent_steps_per_s"] = agent_step_count / timer.seconds["policy"]
    return throughput | {"device": "cuda", "gpu": torch.cuda.get_device_name(env.device)}


def profile_device_steps(
    env: DeviceEnv, policy: Policy | None, seconds: float
) -> tuple[dict[str, float], int]:
    """Return the seconds in each kernel of the step and outside them, and the agent steps."""
    action_fn = _warm_up_env(env, policy)
    timer = EventTimer()
    launch_kernel = env.backend.launch_kernel

    def launch_timed_kernel(kernel: BlockKernel, block_count: int, *arguments: Any) -> None:
        with timer.time_region(kernel.function.__name__):
            launch_kernel(kernel, block_count, *arguments)

    env.backend.launch_kernel = launch_timed_kernel
    _, agent_step_count = _run_steps(env, action_fn, timer, seconds)
    env.backend.launch_kernel = launch_kernel
    step_seconds = timer.seconds.pop("step")
    del timer.seconds["policy"]
    other_seconds = step_seconds - sum(timer.seconds.values())
    return timer.seconds | {"action copy and launches": other_seconds}, agent_step_count
