"""Estimates the memory of a run before anything is built, to reject one that cannot fit.

The estimates are rough, so a run is rejected only if it exceeds the machine's total memory.
"""

from dataclasses import dataclass

import psutil

from ..core.common.cuda import get_free_device_bytes, resolve_cuda_device
from ..core.common.errors import UserError
from ..core.envs.base import BatchedEnv
from ..core.game import Game
from ..kernels.records import LANES
from .collector_factory import TASKS_PER_ROLLOUT, can_collect_on_device
from .config.resolved import ResolvedPPOConfig
from .config.sections import (
    DDPGConfig,
    DMCConfig,
    NetworkConfig,
    PPOConfig,
    RunConfig,
    is_local_cluster,
)

BYTES_PER_FLOAT = 4
BYTES_PER_GB = 2**30
PARAMETER_COPY_COUNT = 6  # the weights, their gradients, the optimizer state and a checkpoint
ACTIVATIONS_PER_RNN_UNIT = 8  # up to four gates, on both the input and the hidden state
# A device-resident run holds each sample in its task's buffer and in the compacted rollout, both
# in bfloat16, next to rows that the learner does not control and the advantages' temporaries.
DEVICE_FLOATS_PER_FEATURE = 2.5
DEVICE_OVERHEAD_BYTES = BYTES_PER_GB  # the libraries' workspaces, and the kernels' stacks


@dataclass(frozen=True, kw_only=True)
class MemoryEstimate:
    """The number of floats that one process holds, by purpose."""

    network_float_count: float
    rollout_float_count: float
    minibatch_float_count: float


def estimate_ppo_memory(
    run: RunConfig, network: NetworkConfig, ppo: PPOConfig, env: BatchedEnv
) -> MemoryEstimate:
    obs_size = len(env.layout.features)
    unit_count = _count_hidden_units(network)
    critic_count = 1 if run.algo == "mappo" else 0
    network_count = _count_actors(network, env) + critic_count
    sample_size = obs_size + network.rnn_hidden_size
    return MemoryEstimate(
        network_float_count=network_count * _count_network_floats(network, obs_size, unit_count),
        # The samples are held in both the rollout buffer and the train batch.
        rollout_float_count=2 * sample_size * ppo.get_worker_rollout_size(run.workers),
        minibatch_float_count=_count_minibatch_floats(
            min(ppo.minibatch, ppo.rollout), obs_size, unit_count
        ),
    )


def estimate_ddpg_memory(
    run: RunConfig, network: NetworkConfig, ddpg: DDPGConfig, env: BatchedEnv
) -> MemoryEstimate:
    """Exclude the replay buffer, which checks its exact size when it is allocated."""
    agent_count = len(env.team)
    obs_size = len(env.layout.features)
    input_size = obs_size * agent_count if run.algo == "maddpg" else obs_size
    unit_count = _count_hidden_units(network)
    network_count = _count_actors(network, env) + agent_count  # one critic per agent
    return MemoryEstimate(
        network_float_count=network_count * _count_network_floats(network, input_size, unit_count),
        # A transition has an observation and a next observation.
        rollout_float_count=2 * obs_size * ddpg.rollout,
        minibatch_float_count=_count_minibatch_floats(
            ddpg.minibatch * agent_count, input_size, unit_count
        ),
    )


def estimate_dmc_memory(network: NetworkConfig, dmc: DMCConfig, env: BatchedEnv) -> MemoryEstimate:
    obs_size = len(env.layout.features)
    unit_count = _count_hidden_units(network) + dmc.teammate
    return MemoryEstimate(
        network_float_count=_count_network_floats(network, obs_size, unit_count),
        # The queued samples are stored in fewer than four bytes per feature.
        rollout_float_count=obs_size * dmc.queue * dmc.rollout / 2,
        minibatch_float_count=_count_minibatch_floats(
            min(dmc.minibatch, dmc.rollout), obs_size, unit_count
        ),
    )


def check_memory_estimate(estimate: MemoryEstimate, run: RunConfig) -> None:
    """Raise a `UserError` that names the flag to lower, if the run cannot fit in memory."""
    float_counts_by_flag = {
        "--width or --depth": estimate.network_float_count,
        "--rollout": estimate.rollout_float_count,
        "--minibatch": estimate.minibatch_float_count,
    }
    local_worker_count = run.workers if is_local_cluster(run.ray_address) else 0
    bytes_per_process = BYTES_PER_FLOAT * sum(float_counts_by_flag.values())
    required_bytes = bytes_per_process * (1 + local_worker_count)
    total_bytes = psutil.virtual_memory().total
    if required_bytes <= total_bytes:
        return
    flags = max(float_counts_by_flag, key=lambda flag: float_counts_by_flag[flag])
    if run.workers:
        flags += ", or --workers"
    raise UserError(
        f"these settings need about {required_bytes / BYTES_PER_GB:,.0f} GB of memory, and the "
        f"machine has {total_bytes / BYTES_PER_GB:,.0f} GB; lower {flags}"
    )


def estimate_device_bytes(config: ResolvedPPOConfig, game: Game) -> float:
    """Return the peak GPU memory of a process that has its envs on the GPU."""
    env = game.make(1, 0, 1, **config.tasks[-1].options)
    network = config.network
    task_count = len(config.tasks)
    rollout_size = config.ppo.get_worker_rollout_size(config.run.workers)
    row_count = rollout_size * task_count / min(task_count, TASKS_PER_ROLLOUT)
    input_size = len(env.layout.features) * (2 if config.run.algo == "mappo" else 1)
    unit_count = _count_hidden_units(network)
    row_float_count = DEVICE_FLOATS_PER_FEATURE * input_size + 3 * network.rnn_hidden_size
    if config.run.precision == "float32":
        row_float_count *= 2
    # One time step's env state and activations, which each task's CUDA graph keeps.
    agent_float_count = env.nbytes / BYTES_PER_FLOAT / LANES / len(env.team) + 2 * unit_count
    float_count = row_count * (row_float_count + agent_float_count / config.ppo.horizon)
    float_count += _count_minibatch_floats(config.ppo.minibatch, input_size, unit_count)
    return BYTES_PER_FLOAT * float_count + DEVICE_OVERHEAD_BYTES


def check_device_memory(config: ResolvedPPOConfig, game: Game) -> None:
    """Raise a `UserError` if `config` would put envs on this machine's GPU, and they cannot fit."""
    if config.run.device != "cuda" or config.run.workers or not can_collect_on_device(config, game):
        return
    free_bytes = get_free_device_bytes(resolve_cuda_device("cuda"))
    required_bytes = estimate_device_bytes(config, game)
    if required_bytes > free_bytes:
        raise UserError(
            f"these settings need about {required_bytes / BYTES_PER_GB:,.1f} GB of GPU memory, and "
            f"{free_bytes / BYTES_PER_GB:,.1f} GB is free; lower --rollout, or use --device cpu"
        )


def _count_actors(network: NetworkConfig, env: BatchedEnv) -> int:
    return len(env.team) if network.parameter_sharing == "agent" else 1


def _count_hidden_units(network: NetworkConfig) -> int:
    return network.width * network.depth + ACTIVATIONS_PER_RNN_UNIT * network.rnn_hidden_size


def _count_network_floats(network: NetworkConfig, input_size: int, unit_count: int) -> int:
    fan_in = max(network.width, network.rnn_hidden_size)
    parameter_count = fan_in * unit_count + input_size * network.width
    return PARAMETER_COPY_COUNT * parameter_count


def _count_minibatch_floats(row_count: int, input_size: int, unit_count: int) -> int:
    """Count the activations and their gradients."""
    return 2 * row_count * (input_size + unit_count)
