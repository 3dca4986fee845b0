"""Fills the kernel cache ahead of time, by making each call that has a kernel of its own."""

from typing import Any

import numpy as np

from .common.validation import get_field_types
from .game import Game, Options
from .policies.kernel_policy import KernelPolicy, PolicyBuffers
from .policies.lineup import Lineup
from .policy_loader import list_scripted_policies, load_policy
from .profiling.timing import create_action_fn

# A batch of the first size runs on one thread, and of the second on all.
CPU_ENV_COUNTS = (2, 1024)


def list_option_variants(game: Game) -> list[Options]:
    """Return options for each set of kernels. Sizes, maps and rewards are data, so need none."""
    has_continuous_actions = "continuous" in get_field_types(game.options)
    return [{}, {"continuous": True}] if has_continuous_actions else [{}]


def compile_cpu_kernels(game: Game) -> None:
    for options in list_option_variants(game):
        for env_count in CPU_ENV_COUNTS:
            env = game.make(min(env_count, game.max_env_count), 0, None, **options)
            step = env.reset()
            for name in list_scripted_policies(game.name):
                policy = load_policy(name, game=game.name)
                step = env.step(create_action_fn(env, policy)(step))
                if game.turn_based is None:
                    Lineup(env, [policy, policy]).act(step)
                    env.state()


def compile_cuda_kernels(game: Game) -> dict[str, bytes]:
    """Return the PTX of each kernel of `game`, by a unique name. This needs no GPU."""
    from ..kernels.cuda.precompile import compile_signatures

    signatures = []
    for options in list_option_variants(game):
        signatures += _record_signatures(game, options)
    return compile_signatures(signatures)


def _record_signatures(game: Game, options: Options) -> list[Any]:
    import torch

    from ..kernels.cuda.precompile import RecordingBackend
    from .envs.device_env import create_device_env

    env = create_device_env(game.make, torch.device("cpu"), 2, 0, RecordingBackend, **options)
    assert isinstance(env.backend, RecordingBackend)
    step = env.reset()
    actions = torch.from_numpy(env.layout.sample_actions(step.alive.shape, np.random.default_rng()))
    env.step(actions)
    env.state()
    for create_policy in game.scripted_policies.values():
        policy = create_policy(env.layout)
        if isinstance(policy, KernelPolicy):
            buffers = PolicyBuffers(
                obs=step.obs[:, 0],
                mask=step.mask[:, 0],
                hidden_state=torch.zeros(env.num_envs, policy.hidden_size),
                noise=torch.zeros(env.num_envs, policy.noise_size),
                actions=actions[:, 0],
            )
            policy.launch_kernel(env.backend, buffers)
    return env.backend.signatures
