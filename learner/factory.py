"""The table of algorithms: how to build each one's learner, locally or with Ray workers."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

from ..core.envs.base import BatchedEnv, is_external_game
from ..core.evaluation.evaluate import check_opponent
from ..core.game import Game
from ..core.policy_loader import is_self_play, load_policy
from ..core.registry import find_game, make
from ..core.storage.run_directory import POLICY_FILE
from .algorithms.base import Learner
from .config.fields import AlgorithmName
from .config.resolved import (
    ResolvedConfig,
    ResolvedDDPGConfig,
    ResolvedDMCConfig,
    ResolvedPPOConfig,
)
from .distributed.ddpg import create_distributed_ddpg
from .distributed.dmc import create_distributed_dmc
from .distributed.ppo import create_distributed_ppo
from .memory_estimate import (
    MemoryEstimate,
    check_device_memory,
    check_memory_estimate,
    estimate_ddpg_memory,
    estimate_dmc_memory,
    estimate_ppo_memory,
)
from .off_policy_factory import create_ddpg_learner, create_dmc_learner
from .on_policy_factory import create_on_policy_learner

ConfigT = TypeVar("ConfigT", bound=ResolvedConfig)
LearnerContext = AbstractContextManager[Learner]  # its exit stops any threads and workers


@dataclass(frozen=True, kw_only=True)
class AlgorithmSpec(Generic[ConfigT]):
    create_local_learner: Callable[[ConfigT, Game], LearnerContext]
    create_distributed_learner: Callable[[ConfigT, Game, Path | None], LearnerContext]
    estimate_memory: Callable[[ConfigT, BatchedEnv], MemoryEstimate]


PPO_SPEC = AlgorithmSpec[ResolvedPPOConfig](
    create_local_learner=lambda config, game: nullcontext(create_on_policy_learner(config, game)),
    create_distributed_learner=create_distributed_ppo,
    estimate_memory=lambda config, env: estimate_ppo_memory(
        config.run, config.network, config.ppo, env
    ),
)
DDPG_SPEC = AlgorithmSpec[ResolvedDDPGConfig](
    create_local_learner=lambda config, game: nullcontext(create_ddpg_learner(config, game)),
    create_distributed_learner=create_distributed_ddpg,
    estimate_memory=lambda config, env: estimate_ddpg_memory(
        config.run, config.network, config.ddpg, env
    ),
)
DMC_SPEC = AlgorithmSpec[ResolvedDMCConfig](
    create_local_learner=create_dmc_learner,
    create_distributed_learner=create_distributed_dmc,
    estimate_memory=lambda config, env: estimate_dmc_memory(config.network, config.dmc, env),
)
# MAPPO and MADDPG differ from PPO and DDPG only in the critic's input.
ALGORITHMS: dict[AlgorithmName, AlgorithmSpec[Any]] = {
    "ppo": PPO_SPEC,
    "mappo": PPO_SPEC,
    "ddpg": DDPG_SPEC,
    "maddpg": DDPG_SPEC,
    "dmc": DMC_SPEC,
}


def create_learner(config: ResolvedConfig, run_directory: Path | None = None) -> LearnerContext:
    """Return a context manager for the learner. Workers are logged in `run_directory`."""
    game = find_game(config.game)
    algorithm = ALGORITHMS[config.run.algo]
    options = game.remove_simulator_option(config.tasks[-1].options)
    reference_env = make(config.game, num_envs=1, seed=0, threads=1, **options)
    if is_external_game(game.name) and run_directory and (run_directory / POLICY_FILE).exists():
        # A checkpoint has no layout, so the policy shows whether a resumed run's spaces changed.
        load_policy(run_directory / POLICY_FILE).fitted(reference_env.layout)
    # Naming an opponent replaces the curriculum with a scenario that has two teams.
    if not game.training.tasks(config.options):
        opponent = None if is_self_play(config.run.opponent) else config.run.opponent
        check_opponent(reference_env, opponent)
    check_memory_estimate(algorithm.estimate_memory(config, reference_env), config.run)
    if isinstance(config, ResolvedPPOConfig):
        check_device_memory(config, game)
    if config.run.workers:
        return algorithm.create_distributed_learner(config, game, run_directory)
    return algorithm.create_local_learner(config, game)
