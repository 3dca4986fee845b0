"""Pairs of a CPU env and a `DeviceEnv`. The device `cpu` runs the GPU's scalar code on the host."""

import numpy as np
import pytest
import torch

from furball.core import load_policy, make
from furball.core.envs.device_env import create_device_env
from furball.core.registry import find_game

ENV_COUNT = 37  # the last block is partial
SEED = 3
# The game, its options, and the policy that plays it.
CASES = {
    "air": ("air", {"red": "4x any", "blue": "3x any", "map": "any", "time_limit": 150}, "ace"),
    "air_strike": ("air", {"stage": 3, "time_limit": 200}, "veteran"),
    "spread": ("spread", {"time_limit": 25}, "champion"),
    "spread_continuous": ("spread", {"agents": 2, "continuous": True}, "random"),
    "tag": ("tag", {"time_limit": 25}, "champion"),
    "tag_continuous": ("tag", {"prey": 2, "continuous": True}, "random"),
    "prey": ("prey", {}, "champion"),
    "prey_joined": ("prey", {"size": 7, "joined": True, "shaping": 1}, "random"),
    "micro": ("micro", {"map": "5m_vs_3s"}, "script"),
    "drones": ("drones", {"drones": 5, "time_limit": 60}, "seeker"),
    "drones_continuous": ("drones", {"drones": 3, "continuous": True, "time_limit": 60}, "seeker"),
}
requires_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")


def create_env(device, game="air", env_count=ENV_COUNT, **options):
    if device == "cuda":
        return make(game, env_count, SEED, device=device, **options)
    return create_device_env(find_game(game).make, torch.device("cpu"), env_count, SEED, **options)


def create_pair(device, case_name):
    game, options, policy_name = CASES[case_name]
    cpu_env = make(game, ENV_COUNT, SEED, **options)
    policy = load_policy(policy_name, game=game).fitted(cpu_env.layout)
    return cpu_env, create_env(device, game, **options), policy


def play_both(cpu_env, device_env, policy, step_count):
    """Yield both envs' steps, from the reset on, under the actions that suit the CPU's env."""
    steps = cpu_env.reset(), device_env.reset()
    for _ in range(step_count):
        yield steps
        actions = policy.act(steps[0].obs, steps[0].mask, steps[0].first)
        steps = cpu_env.step(actions), device_env.step(torch.from_numpy(actions))


def find_first_difference(case_name):
    """Return the first array that is not bit-identical, or None once every env has been reset."""
    has_finished = np.zeros(ENV_COUNT, bool)
    steps = play_both(*create_pair("cpu", case_name), step_count=1000)
    for step_index, (cpu_step, device_step) in enumerate(steps):
        for name, expected in cpu_step._asdict().items():
            if getattr(device_step, name).numpy().tobytes() != expected.tobytes():
                return f"{name} at step {step_index}"
        if has_finished.all():
            return None
        has_finished |= cpu_step.terminated | cpu_step.truncated
    return "some episodes did not end"
