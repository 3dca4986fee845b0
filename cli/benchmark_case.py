"""One speed measurement of `furball bench` or `furball profile`, and the sweeps that vary it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from ..core.envs.base import Layout
from ..core.policies.base import Policy
from ..core.policies.neural import MlpPolicy
from ..core.policies.numpy_network import build_mlp_layers
from ..core.policy_loader import load_policy
from ..core.profiling.timing import time_inference, time_simulation
from ..core.registry import find_game, make
from ..learner.config.fields import AlgorithmName
from ..learner.config.resolve import resolve_config
from ..learner.config.train_config import TrainConfig

BenchmarkKind = Literal["sim", "train", "infer"]
Device = Literal["cpu", "cuda"]
Precision = Literal["auto", "float32", "bfloat16"]
MeasurementSeconds = Annotated[float, Field(ge=0.01, le=3600)]
Measurement = dict[str, Any]  # one entry of "results" in the output of `furball bench --json`

AGENTS_PER_THREAD = 2048  # the default batch size, at which a thread's env state fits in cache
GPU_AGENT_COUNT = 1 << 20  # the default batch size on a GPU, which fills an H100

# The PPO workload on which other libraries are compared: see benchmarks/baselines/reference.py.
REFERENCE_WIDTH = 128
REFERENCE_DEPTH = 2
REFERENCE_ROLLOUT = 131_072
MINIBATCHES_PER_ROLLOUT = 16

_REPORTED_SETTINGS = (
    "width",
    "depth",
    "rollout",
    "minibatch",
    "epochs",
    "bc_coef",
    "algo",
    "optimizer",
    "device",
)
_SWEEP_ROLLOUTS = (8192, 32_768, 131_072, 524_288, 2_097_152)
_SWEEP_ENV_COUNTS = (1, 16, 64, 256, 1024, 4096, 16_384, 65_536)
_SWEEP_GPU_ENV_COUNTS = (1024, 4096, 16_384, 65_536, 262_144)
_SWEEP_TEAM_SIZES = (1, 2, 4, 10, 32)


@dataclass(frozen=True)
class BenchmarkCase:
    """A workload and its settings. The fields are described by `furball bench --help`."""

    kind: BenchmarkKind
    game: str
    options: dict[str, Any]
    env_count: int | None = None
    thread_count: int | None = None
    policy: str | None = None
    device: Device = "cpu"
    precision: Precision = "auto"
    rollout: int = REFERENCE_ROLLOUT
    algo: AlgorithmName = "ppo"

    def build_train_config(self) -> TrainConfig:
        """Return the reference workload for PPO and MAPPO, and other algorithms' own defaults."""
        is_turn_based = find_game(self.game).turn_based is not None
        algo = "dmc" if is_turn_based and self.algo == "ppo" else self.algo
        settings: dict[str, Any] = {
            "algo": algo,
            "device": self.device,
            "precision": self.precision,
        }
        if self.thread_count is not None:
            settings["threads"] = self.thread_count
        opponent = self.policy or self._get_default_opponent()
        if opponent is not None:
            settings["opponent"] = opponent
        if algo in ("ppo", "mappo"):
            # The minibatch grows with the rollout, so the number of gradient steps is constant.
            settings |= {
                "width": REFERENCE_WIDTH,
                "depth": REFERENCE_DEPTH,
                "rollout": self.rollout,
                "minibatch": max(self.rollout // MINIBATCHES_PER_ROLLOUT, 1),
                "epochs": 1,
                "bc_coef": 0,
            }
        elif self.rollout != REFERENCE_ROLLOUT:
            settings["rollout"] = self.rollout
        return TrainConfig(self.game, self.options, **settings)

    def _get_default_opponent(self) -> str | None:
        """Return the scenario's opponent where naming it disables self-play or a curriculum."""
        env = make(self.game, **self.options)
        has_curriculum = bool(find_game(self.game).training.tasks(self.options))
        return env.opponent if env.team.any() or has_curriculum else None

    def create_env(self) -> Any:
        env_count = self.env_count
        if env_count is None:
            reference_env = make(self.game, threads=self.thread_count, **self.options)
            agent_count = AGENTS_PER_THREAD * reference_env.thread_count
            if self.device == "cuda":
                agent_count = GPU_AGENT_COUNT
            env_count = min(
                agent_count // len(reference_env.team),
                find_game(self.game).get_max_env_count(self.options),
            )
        device = None if self.device == "cpu" else self.device
        return make(self.game, env_count, threads=self.thread_count, device=device, **self.options)

    def load_policy(self) -> Policy | None:
        return load_policy(self.policy, game=self.game) if self.policy else None

    def measure_speed(self, seconds: float) -> Measurement:
        """Run the workload for `seconds` after a warm-up, and return its settings and speeds."""
        description = {
            "kind": self.kind,
            "game": self.game,
            "options": self.options,
            "scenario": find_game(self.game).describe_scenario(self.options),
            "policy": self.policy,
        }
        if self.kind == "train":
            return description | self._measure_training(seconds)
        env = self.create_env()
        policy = self.load_policy()
        if self.device == "cuda":
            from ..core.profiling.device_timing import time_device_simulation

            speeds = time_device_simulation(env, policy, seconds)
        elif self.kind == "sim":
            speeds = time_simulation(env, policy, seconds)
        else:
            speeds = time_inference(env, policy or create_untrained_policy(env.layout), seconds)
        sizes = {
            "envs": env.num_envs,
            "agents": len(env.team),
            "megabytes": env.nbytes / 1e6,
            "threads": env.thread_count,
        }
        return description | sizes | speeds

    def _measure_training(self, seconds: float) -> Measurement:
        from ..learner.profiling import time_training

        config = self.build_train_config()
        settings = resolve_config(config).get_settings()
        # A setting that the algorithm does not use is reported as None.
        reported_settings = {name: settings.get(name) for name in _REPORTED_SETTINGS}
        return reported_settings | time_training(config, seconds)


def create_untrained_policy(layout: Layout) -> Policy:
    """Return the reference MLP with random weights, which are as fast to run as trained ones.

    A turn-based game has no MLP policy, so its pretrained champion is returned.
    """
    if find_game(layout.game).turn_based:
        return load_policy("champion", game=layout.game)
    hidden_sizes = [REFERENCE_WIDTH] * REFERENCE_DEPTH
    layers = build_mlp_layers(len(layout.features), hidden_sizes, sum(layout.heads), "relu")
    rng = np.random.default_rng(0)
    arrays = {}
    for layer_index, layer in enumerate(layers):
        for name, shape in layer.parameter_shapes.items():
            arrays[f"{layer_index}.{name}"] = 0.1 * rng.standard_normal(shape, np.float32)
    return MlpPolicy(layout, layers, arrays)


def _vary_batch_size(case: BenchmarkCase) -> list[BenchmarkCase]:
    if case.kind == "train":
        return [replace(case, rollout=rollout) for rollout in _SWEEP_ROLLOUTS]
    env_counts = _SWEEP_GPU_ENV_COUNTS if case.device == "cuda" else _SWEEP_ENV_COUNTS
    return [replace(case, env_count=env_count) for env_count in env_counts]


def _vary_team_size(case: BenchmarkCase) -> list[BenchmarkCase]:
    game = find_game(case.game)
    cases = []
    for team_size in _SWEEP_TEAM_SIZES:
        team_options = game.get_team_size_options(team_size)
        if team_options:
            cases.append(replace(case, options=case.options | team_options))
    return cases


def _vary_thread_count(case: BenchmarkCase) -> list[BenchmarkCase]:
    from ..kernels.cpu.threads import get_max_threads

    max_threads = get_max_threads()
    powers_of_two = {2**exponent for exponent in range(max_threads.bit_length())}
    thread_counts = sorted(powers_of_two | {max_threads})
    return [replace(case, thread_count=thread_count) for thread_count in thread_counts]


def _vary_device(case: BenchmarkCase) -> list[BenchmarkCase]:
    from ..learner.profiling import has_gpu

    devices: tuple[Device, ...] = ("cpu", "cuda") if has_gpu() else ("cpu",)
    cases = []
    for sized_case in _vary_batch_size(case):
        cases += [replace(sized_case, device=device) for device in devices]
    return cases


SWEEPS: dict[str, Callable[[BenchmarkCase], list[BenchmarkCase]]] = {
    "batch": _vary_batch_size,
    "team": _vary_team_size,
    "threads": _vary_thread_count,
    "device": _vary_device,
}
