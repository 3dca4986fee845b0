"""Resolves `--device auto`, and sizes the default rollout and minibatch for the device."""

import torch

from ..core.common.cuda import find_cuda_problem, get_free_device_bytes
from ..core.game import Game
from ..core.registry import find_game
from .collector_factory import can_collect_on_device
from .config.resolve import get_game_defaults
from .config.resolved import ResolvedConfig, ResolvedPPOConfig
from .config.train_config import SETTING_FIELDS
from .memory_estimate import estimate_device_bytes

BATCH_SETTINGS = frozenset({"rollout", "minibatch"})

# Below these, starting the GPU and the latency of its steps cost more than it gains.
MIN_GPU_MINUTES = 1.0
MIN_GPU_STEPS = 100_000_000
MIN_GPU_ROLLOUT = 65_536
# The factors on a game's default rollout and minibatch, from the fastest to the CPU's.
BATCH_SCALES = ((16, 8), (8, 4), (4, 4), (2, 2), (1, 1))
# A default rollout leaves at least this many in the budget, at the expected speed.
MIN_ROLLOUT_COUNT = 400
EXPECTED_GPU_SAMPLES_PER_MINUTE = 1.2e9


def select_device(config: ResolvedConfig, explicit_names: set[str]) -> ResolvedConfig:
    """Return `config` with the device "cpu" or "cuda", and that device's default batch sizes.

    The settings in `explicit_names` keep their values.
    """
    is_auto = config.run.device == "auto"
    cpu_config = config.replace_settings(device="cpu")
    if config.run.device == "cpu" or (is_auto and not _is_gpu_an_option(config)):
        return cpu_config
    game = find_game(config.game)
    gpu_config = config.replace_settings(device="cuda")
    if not isinstance(gpu_config, ResolvedPPOConfig) or not can_collect_on_device(gpu_config, game):
        return cpu_config if is_auto else gpu_config

    # A worker's GPU may be on another machine.
    has_local_gpu = not config.run.workers and find_cuda_problem() is None
    free_bytes = get_free_device_bytes(torch.device("cuda")) if has_local_gpu else float("inf")
    candidates = _scale_batches(gpu_config, game, BATCH_SETTINGS - explicit_names)
    sample_budget = config.run.steps or (config.run.minutes or 0) * EXPECTED_GPU_SAMPLES_PER_MINUTE
    selected_config = candidates[-1]
    for candidate in reversed(candidates):
        has_enough_rollouts = candidate.ppo.rollout * MIN_ROLLOUT_COUNT <= sample_budget
        if has_enough_rollouts and estimate_device_bytes(candidate, game) <= free_bytes:
            selected_config = candidate
    is_faster = selected_config.ppo.rollout >= MIN_GPU_ROLLOUT
    if is_auto and not (is_faster and estimate_device_bytes(selected_config, game) <= free_bytes):
        return cpu_config
    return selected_config


def select_resumed_device(config: ResolvedConfig, stored_device: str) -> ResolvedConfig:
    """Return `config` for a run that was on `stored_device`.

    If the device changes, so do batch sizes that are defaults.
    """
    if config.run.device == stored_device:
        return config
    selected_config = select_device(config, explicit_names=set(BATCH_SETTINGS))
    if isinstance(config, ResolvedPPOConfig):
        candidates = _scale_batches(config, find_game(config.game), BATCH_SETTINGS)
        if any(candidate.ppo == config.ppo for candidate in candidates):
            selected_config = select_device(candidates[-1], explicit_names=set())
    if selected_config.run.device == stored_device:  # the saved envs have the stored sizes
        return config.replace_settings(device=stored_device)
    return selected_config


def _is_gpu_an_option(config: ResolvedConfig) -> bool:
    run = config.run
    if run.workers:
        return False
    is_long = run.steps >= MIN_GPU_STEPS if run.steps else (run.minutes or 0) >= MIN_GPU_MINUTES
    return is_long and isinstance(config, ResolvedPPOConfig) and find_cuda_problem() is None


def _scale_batches(
    config: ResolvedPPOConfig, game: Game, names: frozenset[str]
) -> list[ResolvedPPOConfig]:
    """Return `config` with the settings `names` at each of BATCH_SCALES times their defaults."""
    defaults = get_game_defaults(game, config.options, config.run.algo)
    candidates = []
    for rollout_scale, minibatch_scale in BATCH_SCALES:
        scales = {"rollout": rollout_scale, "minibatch": minibatch_scale}
        sizes = {
            name: scales[name] * defaults.get(name, SETTING_FIELDS[name].default) for name in names
        }
        candidates.append(config.replace_settings(**sizes))
    # A minibatch that grew alone would leave a given rollout with few gradient steps.
    return candidates if "rollout" in names else candidates[-1:]
