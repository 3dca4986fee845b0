"""Builds the collector of a PPO or MAPPO learner: with its envs on the CPU, or on its device."""

from collections.abc import Sequence

from ..core.common.errors import normalize_name
from ..core.envs.base import Env
from ..core.envs.device_env import create_device_env
from ..core.game import Game
from ..core.policies.device_policy import can_run_on_device
from .algorithms.ppo.algorithm import PPO
from .collection.base import Collector, EnvFactory
from .collection.buffer import InputSpec
from .collection.cpu import CpuCollector
from .collection.critic_state import CriticStateEncoder
from .collection.cuda import CudaCollector
from .collection.device_task_env import DeviceRolloutSpec, DeviceTaskEnv
from .collection.episode_tracker import MAX_TRACKED_ENV_COUNT
from .collection.task_env import TaskEnv
from .config.resolved import ResolvedPPOConfig
from .league.opponents import resolve_task_opponents
from .league.pool import LeaguePool, is_current_policy, load_opponent

# A curriculum plays about this many tasks at once, so each gets that part of the rollout size.
TASKS_PER_ROLLOUT = 3
# With two pipeline stages, the CPU steps one batch of envs while the GPU acts for the other.
PIPELINE_DEPTHS = {"cpu": 1, "cuda": 2}
# The env axis is innermost on a device, and the fast matrix kernels need an aligned stride.
DEVICE_ENV_ALIGNMENT = 16


def can_collect_on_device(config: ResolvedPPOConfig, game: Game) -> bool:
    """Return whether the game, its rewards and every opponent of `config` can run on a GPU."""
    if not game.has_cuda_kernels or game.list_simulators(config.options) or config.rewards:
        return False
    env = game.make(1, 0, 1, **config.tasks[-1].options)
    opponent_names = {config.run.opponent or env.opponent}
    if normalize_name(config.run.opponent or "") == "league" or len(config.tasks) > 1:
        if config.network_factory is not None:  # its past policies may be any torch module
            return False
        opponent_names = {env.opponent, *game.training.league_opponents}
    return all(
        is_current_policy(name) or can_run_on_device(load_opponent(name, env.layout))
        for name in opponent_names
    )


class CollectorFactory:
    """Sizes each task's envs from its `reference_envs`, of which the first must have been reset.

    With `is_device_resident` the envs are on the network's device, and else from `make_env`.

    Attributes:
        batch_count: The batches of envs over all tasks, each of which needs a seed.
        env_count: The number of envs of the first task.
        tracked_env_counts: For each task, the number of envs whose episodes are reported.
    """

    def __init__(
        self,
        config: ResolvedPPOConfig,
        game: Game,
        make_env: EnvFactory,
        reference_envs: Sequence[Env],
        *,
        is_device_resident: bool,
    ) -> None:
        self._config = config
        self._game = game
        self._make_env = make_env
        self._is_device_resident = is_device_resident
        self.task_opponents = resolve_task_opponents(config.run.opponent, reference_envs)

        self._critic_state_encoder = None
        self.critic_state_size = 0
        if config.run.algo == "mappo" and config.network.critic != "local":
            self._critic_state_encoder = CriticStateEncoder(
                reference_envs[0],
                is_agent_specific=config.network.critic == "agent",
                is_pooled=game.training.has_pooled_critic_state,
            )
            self.critic_state_size = self._critic_state_encoder.size

        device_type = "cuda" if config.run.device == "cuda" else "cpu"
        self._pipeline_depth = 1 if is_device_resident else PIPELINE_DEPTHS[device_type]
        self._env_counts = [
            self._compute_env_count(task_index, env)
            for task_index, env in enumerate(reference_envs)
        ]
        self.batch_count = len(config.tasks) * self._pipeline_depth
        self.env_count = self._pipeline_depth * self._env_counts[0]
        self.tracked_env_counts = [
            min(size, MAX_TRACKED_ENV_COUNT) if is_device_resident else self._pipeline_depth * size
            for size in self._env_counts
        ]

    def create_collector(self, ppo: PPO, pool: LeaguePool, seeds: Sequence[int]) -> Collector:
        """Return a collector for `ppo.network`. `seeds` has `batch_count` entries."""
        config = self._config
        network = ppo.network
        input_spec = InputSpec(
            layout=network.layout,
            dtype=network.get_input_dtype(ppo.device_spec.dtype),
            critic_state_size=self.critic_state_size,
            hidden_size=network.hidden_size,
            has_agent_index=bool(network.roles) or config.ppo.credit,
        )
        if self._is_device_resident:
            return self._create_device_collector(ppo, pool, seeds, input_spec)
        task_envs = [
            self._create_task_envs(task_index, pool, seeds, network.hidden_size)
            for task_index in range(len(config.tasks))
        ]
        return CpuCollector(
            task_envs,
            input_spec,
            horizon=config.ppo.horizon,
            gamma=config.ppo.gamma,
            critic_state_encoder=self._critic_state_encoder,
            rng=ppo.rng,
            device_spec=ppo.device_spec,
            timer=ppo.timer,
        )

    def _get_self_play_fraction(self, task_index: int) -> float:
        league_self_play_fraction, _, _ = self._config.league.opponent_fractions
        return self.task_opponents[task_index].get_self_play_fraction(league_self_play_fraction)

    def _compute_env_count(self, task_index: int, reference_env: Env) -> int:
        """Return the number of envs in one pipeline stage of a task."""
        config = self._config
        rollout_size = config.ppo.get_worker_rollout_size(config.run.workers)
        concurrent_task_count = min(len(config.tasks), TASKS_PER_ROLLOUT)
        batch_step_count = config.ppo.horizon * self._pipeline_depth * concurrent_task_count
        rows_per_step = rollout_size / batch_step_count

        team = reference_env.team
        self_play_fraction = self._get_self_play_fraction(task_index)
        rows_per_env = (team == 0).sum() + self_play_fraction * (team != 0).sum()
        env_count = max(int(rows_per_step / rows_per_env), 1)
        if self._is_device_resident and env_count > DEVICE_ENV_ALIGNMENT:
            env_count -= env_count % DEVICE_ENV_ALIGNMENT
        return min(env_count, self._game.get_max_env_count(config.options))

    def _create_task_envs(
        self, task_index: int, pool: LeaguePool, seeds: Sequence[int], hidden_size: int
    ) -> list[TaskEnv]:
        options = self._config.tasks[task_index].options
        opponent_id = pool.get_policy_id(self.task_opponents[task_index].name)
        seed_offset = task_index * self._pipeline_depth
        return [
            TaskEnv(
                self._make_env(self._env_counts[task_index], seed, **options),
                pool.policies,
                opponent_id,
                rewards=self._config.rewards,
                hidden_size=hidden_size,
            )
            for seed in seeds[seed_offset : seed_offset + self._pipeline_depth]
        ]

    def _create_device_collector(
        self, ppo: PPO, pool: LeaguePool, seeds: Sequence[int], input_spec: InputSpec
    ) -> CudaCollector:
        config = self._config
        spec = DeviceRolloutSpec(
            input_spec=input_spec,
            horizon=config.ppo.horizon,
            gamma=config.ppo.gamma,
            critic_state_encoder=self._critic_state_encoder,
            has_truncation=self._game.training.has_truncation,
            device_spec=ppo.device_spec,
        )
        task_envs = []
        for task_index, (task, seed) in enumerate(zip(config.tasks, seeds, strict=True)):
            env_count = self._env_counts[task_index]
            device = ppo.device_spec.device
            env = create_device_env(self._game.make, device, env_count, seed, **task.options)
            opponent = self.task_opponents[task_index]
            task_env = DeviceTaskEnv(
                env,
                pool.policies,
                pool.get_policy_id(opponent.name),
                spec,
                has_self_play=opponent.is_league_task or is_current_policy(opponent.name),
            )
            task_envs.append(task_env)
        return CudaCollector(task_envs, input_spec, ppo.timer)
