"""Times the same iteration that training runs, for `furball bench` and `furball profile`."""

from collections.abc import Iterator
from contextlib import contextmanager
from time import perf_counter
from typing import Any

import torch

from ..core.common.runtime import limit_blas_threads
from .algorithms.base import Learner
from .common.phase_timer import PhaseRecord
from .config.resolve import resolve_config
from .config.resolved import ResolvedConfig
from .config.train_config import TrainConfig
from .device_selection import BATCH_SETTINGS, select_device
from .factory import create_learner

WARM_UP_ITERATION_COUNT = 2


def time_training(config: TrainConfig, seconds: float) -> dict[str, Any]:
    """Return the training throughput. `agent_steps_per_s` counts only the samples trained on."""
    resolved_config = _resolve_with_device(config)
    settings = resolved_config.get_settings()
    batch_sizes = {name: settings[name] for name in sorted(BATCH_SETTINGS)}
    with _create_warmed_up_learner(resolved_config) as learner:
        return batch_sizes | _measure_throughput(learner, seconds)


def profile_training(
    config: TrainConfig, seconds: float
) -> tuple[dict[str, Any], list[PhaseRecord]]:
    """Return the throughput and the phases of each iteration.

    A GPU is synchronized at the end of each phase, so the phases do not overlap.
    """
    with _create_warmed_up_learner(_resolve_with_device(config)) as learner:
        synchronize = torch.cuda.synchronize if learner.device_spec.is_gpu else lambda: None
        learner.timer.start(synchronize)
        return _measure_throughput(learner, seconds), learner.timer.records


def has_gpu() -> bool:
    return torch.cuda.is_available()


def _resolve_with_device(config: TrainConfig) -> ResolvedConfig:
    return select_device(resolve_config(config), set(config.get_explicit_settings()))


@contextmanager
def _create_warmed_up_learner(config: ResolvedConfig) -> Iterator[Learner]:
    with limit_blas_threads(), create_learner(config) as learner:
        for _ in range(WARM_UP_ITERATION_COUNT):
            learner.run_iteration(progress=0)
        yield learner


def _measure_throughput(learner: Learner, seconds: float) -> dict[str, Any]:
    sample_count = 0
    env_step_count = 0
    elapsed_seconds = 0.0
    start_time = perf_counter()
    while elapsed_seconds < seconds:
        result = learner.run_iteration(progress=0)
        sample_count += result.sample_count
        env_step_count += result.env_step_count
        elapsed_seconds = perf_counter() - start_time
    measurements = {
        "env_steps_per_s": env_step_count / elapsed_seconds,
        "agent_steps_per_s": sample_count / elapsed_seconds,
        "envs": learner.env_count,
        "threads": learner.thread_count,
        "precision": str(learner.device_spec.dtype).removeprefix("torch."),
    }
    if learner.device_spec.is_gpu:
        measurements["gpu"] = torch.cuda.get_device_name()
    return measurements
