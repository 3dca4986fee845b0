"""Builds the parts of a PPO or MAPPO learner from a resolved config."""

from dataclasses import replace
from functools import partial

import numpy as np
import torch

from ..core.common.errors import UserError
from ..core.game import Game
from ..core.policies.base import Policy
from ..core.policies.neural import NeuralPolicy
from ..core.policies.normalization import has_obs_statistics
from ..core.policy_loader import is_self_play, load_policy
from ..core.registry import BUILTIN_GAMES, make
from .algorithms.ppo.algorithm import PPO
from .algorithms.ppo.behavior_cloning import BehaviorCloningLoss
from .algorithms.ppo.coordinator import OnPolicyCoordinator
from .algorithms.ppo.hyperparameters import Hyperparameters
from .algorithms.ppo.learner import OnPolicyLearner
from .collection.base import Collector, EnvFactory, RolloutPlan
from .collection.custom_rewards import check_reward_names
from .collector_factory import CollectorFactory, can_collect_on_device
from .common.device import can_compile_for_gpu, configure_device
from .common.optimizers import MuonWithAdam, ParameterGroup
from .common.phase_timer import PhaseTimer
from .common.schedules import Schedule
from .config.resolved import ResolvedPPOConfig
from .curriculum import Curriculum
from .league.matchmaker import LeagueMatchmaker
from .league.members import Matchup
from .league.pool import LeaguePool
from .networks.actor_critic import MlpActorCritic
from .networks.base import ActorCritic
from .networks.custom import CustomActorCritic
from .networks.normalized import NormalizedActorCritic
from .networks.roles import get_agent_roles

# A task's win rate is averaged over this many episodes per env, and at least MIN_WINDOW_SIZE.
WINDOW_EPISODES_PER_ENV = 2
MIN_WINDOW_SIZE = 200
# `torch.compile` takes seconds, which smaller minibatches do not repay.
MIN_COMPILED_MINIBATCH = 16_384


def create_on_policy_learner(
    config: ResolvedPPOConfig, game: Game, make_env: EnvFactory | None = None
) -> OnPolicyLearner:
    """Return a learner that runs in this process. `make_env` replaces the game's envs."""
    return OnPolicyFactory(config, game, make_env=make_env).create_learner()


class OnPolicyFactory:
    """Creates each part on request: a Ray driver needs no collector, and a worker no curriculum.

    The constructor validates `config` against one env of each task, and configures torch.
    `initial_policy` replaces the file `config.network.init`, which a worker may not have.
    `is_device_resident` puts the envs on the network's device; by default, if that is a GPU that
    can run them.
    """

    def __init__(
        self,
        config: ResolvedPPOConfig,
        game: Game,
        *,
        make_env: EnvFactory | None = None,
        initial_policy: Policy | None = None,
        is_device_resident: bool | None = None,
    ) -> None:
        self._config = config
        self._game = game
        self._make_env = make_env or partial(make, config.game, threads=config.run.threads)
        self._initial_policy = initial_policy
        if initial_policy is None and config.network.init:
            self._initial_policy = load_policy(config.network.init, game=config.game)
        self._reference_envs = [
            self._make_env(1, 0, **game.remove_simulator_option(task.options))
            for task in config.tasks
        ]
        first_env = self._reference_envs[0]
        first_env.reset()
        self._layout = first_env.layout
        self.thread_count = first_env.thread_count
        self.timer = PhaseTimer()
        check_reward_names(config.rewards, first_env)

        if is_device_resident is None:
            is_on_gpu = config.run.device == "cuda" and make_env is None
            is_device_resident = is_on_gpu and can_collect_on_device(config, game)
        self.device_spec = configure_device(config.run, self.thread_count)
        self._is_gpu_resident = is_device_resident and self.device_spec.is_gpu
        if self._is_gpu_resident and self._is_worth_compiling():
            self.device_spec = replace(self.device_spec, is_compiled=can_compile_for_gpu())
        self._collector_factory = CollectorFactory(
            config,
            game,
            self._make_env,
            self._reference_envs,
            is_device_resident=is_device_resident,
        )
        self.env_count = self._collector_factory.env_count
        self._critic_state_size = self._collector_factory.critic_state_size
        self._task_opponents = self._collector_factory.task_opponents
        has_league = any(opponent.is_league_task for opponent in self._task_opponents)
        self._league_opponent_names = game.training.league_opponents if has_league else ()

        # Derived seeds keep the training episodes distinct from any that `eval` plays.
        seed_count = 2 + self._collector_factory.batch_count
        seeds = np.random.SeedSequence(config.run.seed).generate_state(seed_count, np.uint64)
        self._network_seed, self._sampling_seed, *self._env_seeds = seeds.tolist()

    def create_learner(self) -> OnPolicyLearner:
        ppo = self.create_ppo()
        pool = self.create_pool(ppo.network)
        return OnPolicyLearner(
            self.create_collector(ppo, pool),
            ppo,
            self._create_curriculum(),
            self._create_matchmaker(pool),
            schedule=Schedule(self._config.optimizer.schedule),
            env_count=self.env_count,
            thread_count=self.thread_count,
        )

    def create_coordinator(self) -> OnPolicyCoordinator:
        """Return the parts of a learner other than the collector."""
        ppo = self.create_ppo()
        return OnPolicyCoordinator(
            ppo,
            self._create_curriculum(),
            self._create_matchmaker(self.create_pool(ppo.network)),
            Schedule(self._config.optimizer.schedule),
        )

    def create_ppo(self) -> PPO:
        device = self.device_spec.device
        network = self._create_network().to(device)
        rng = torch.Generator(device).manual_seed(self._sampling_seed)
        return PPO(
            network,
            self._create_optimizer(network),
            self._config.ppo,
            max_grad_norm=self._config.optimizer.max_grad_norm,
            rng=rng,
            device_spec=self.device_spec,
            timer=self.timer,
            behavior_cloning=self._create_behavior_cloning(rng),
            # Only the rewards of a built-in game are known to be of order 1.
            initial_value_std=1.0 if self._game.name in BUILTIN_GAMES else 0.0,
        )

    def create_pool(self, network: ActorCritic) -> LeaguePool:
        """Return a pool without past policies. The same config gives the same policy ids."""
        task_opponent_names = [opponent.name for opponent in self._task_opponents]
        opponent_names = [*task_opponent_names, *self._league_opponent_names]
        return LeaguePool(self._layout, opponent_names, network.build_policy)

    def create_collector(self, ppo: PPO, pool: LeaguePool) -> Collector:
        """Return a collector for `ppo.network`. On the CPU it samples actions with `ppo.rng`."""
        collector = self._collector_factory.create_collector(ppo, pool, self._env_seeds)
        if self._is_gpu_resident:
            self._compile_iteration(collector, ppo, pool)
        return collector

    def _compile_iteration(self, collector: Collector, ppo: PPO, pool: LeaguePool) -> None:
        """Run and undo one iteration, so that compiling takes nothing from a budget in minutes."""
        ppo_state = ppo.state_dict()
        collector_state = collector.state_dict()
        opponent_id = pool.get_policy_id(self._task_opponents[0].name)
        matchup = Matchup(opponent_ids=(opponent_id,), probabilities=(1.0,))
        plan = RolloutPlan(task_indices=(0,), matchups={0: matchup}, shaping_scale=1.0)
        rollout = collector.collect_rollout(ppo.network, plan)
        if not self._config.run.workers:
            ppo.update_policy(rollout, Hyperparameters(bc_coef=self._config.ppo.bc_coef))
        ppo.load_state_dict(ppo_state)
        collector.load_state_dict(collector_state)

    def _is_worth_compiling(self) -> bool:
        """A GRU or a network per agent would unroll into a graph that takes minutes to compile."""
        config = self._config
        has_gru = config.network.rnn_hidden_size or getattr(self._initial_policy, "hidden_size", 0)
        return (
            config.ppo.minibatch >= MIN_COMPILED_MINIBATCH
            and not has_gru
            and config.network.parameter_sharing != "agent"
            and config.network_factory is None
        )

    def _create_curriculum(self) -> Curriculum:
        config = self._config
        episodes_per_env = WINDOW_EPISODES_PER_ENV * max(config.run.workers, 1)
        window_sizes = [
            max(episodes_per_env * env_count, MIN_WINDOW_SIZE)
            for env_count in self._collector_factory.tracked_env_counts
        ]
        league = config.league
        return Curriculum(config.tasks, window_sizes, league.start_stage, league.stage_budget)

    def _create_matchmaker(self, pool: LeaguePool) -> LeagueMatchmaker:
        return LeagueMatchmaker(
            pool, self._task_opponents, self._league_opponent_names, self._config.league
        )

    def _create_network(self) -> ActorCritic:
        config = self._config
        if config.network_factory is not None:
            network = CustomActorCritic(
                self._layout,
                config.network,
                config.network_factory,
                seed=self._network_seed,
                critic_state_size=self._critic_state_size,
            )
            return self._add_normalization(network, initial_policy=None)
        roles = get_agent_roles(
            config.network.parameter_sharing,
            self._reference_envs[0],
            controls_both_teams=is_self_play(config.run.opponent),
        )
        initial_policy = self._load_initial_policy(roles)
        is_equivariant = (
            config.network.symmetry == "mirror"
            and self._layout in self._game.layouts
            and not config.rewards  # a user's reward may distinguish left from right
            and not roles
            and not self._is_normalized(initial_policy)  # the statistics are not symmetric
        )
        network = MlpActorCritic(
            self._layout,
            config.network,
            seed=self._network_seed,
            roles=roles,
            has_separate_critic=config.run.algo == "mappo",
            critic_state_size=self._critic_state_size,
            mirror=self._game.training.mirror if is_equivariant else None,
            noop_logits=self._game.training.noop_logits,
            initial_policy=initial_policy,
        )
        return self._add_normalization(network, initial_policy)

    def _is_normalized(self, initial_policy: NeuralPolicy | None) -> bool:
        """The weights of `initial_policy` suit only the inputs that it was trained on."""
        if initial_policy is None:
            return self._config.network.obs_normalization == "running"
        return has_obs_statistics(initial_policy.arrays)

    def _add_normalization(
        self, network: ActorCritic, initial_policy: NeuralPolicy | None
    ) -> ActorCritic:
        if not self._is_normalized(initial_policy):
            return network
        network = NormalizedActorCritic(network, self._critic_state_size, self.device_spec.dtype)
        if initial_policy is not None:
            network.obs_normalizer.import_statistics(initial_policy.arrays)
        return network

    def _load_initial_policy(self, roles: tuple[int, ...]) -> NeuralPolicy | None:
        name = self._config.network.init
        if self._initial_policy is None:
            return None
        policy = self._initial_policy.fitted(self._layout)
        if not isinstance(policy, NeuralPolicy):
            raise UserError(f"{name} is scripted; --init takes a trained policy")
        if policy.roles not in ((), roles):
            raise UserError(
                f"{name} has several networks; give the --parameter-sharing used to train it"
            )
        return policy

    def _create_optimizer(self, network: ActorCritic) -> MuonWithAdam:
        """Return an optimizer with one group for the actor, and one for a separate critic."""
        config = self._config.optimizer
        critic_parameters = set(network.get_critic_parameters())
        actor_parameters = set(network.parameters()) - critic_parameters
        actor_scale = self._config.run.learning_rate_scale
        groups = [_create_parameter_group(network, actor_parameters, actor_scale)]
        if critic_parameters:
            critic_learning_rate = config.critic_learning_rate or config.learning_rate
            critic_scale = critic_learning_rate / config.learning_rate * actor_scale
            groups.append(_create_parameter_group(network, critic_parameters, critic_scale))
        return MuonWithAdam(groups, config, self.device_spec)

    def _create_behavior_cloning(self, rng: torch.Generator) -> BehaviorCloningLoss | None:
        teacher = self._game.training.teacher
        if teacher is None or self._layout not in self._game.layouts:
            return None
        create_policy = self._game.scripted_policies[teacher.policy_name]
        return BehaviorCloningLoss(create_policy(self._layout), teacher.head_index, rng)


def _create_parameter_group(
    network: ActorCritic, members: set[torch.nn.Parameter], learning_rate_scale: float
) -> ParameterGroup:
    """Return the trainable parameters among `members`, in the order that `network` gives them."""
    parameters = {
        name: parameter
        for name, parameter in network.named_parameters()
        if parameter in members and parameter.requires_grad
    }
    muon_parameters = [matrix for matrix in network.get_muon_parameters() if matrix in members]
    return ParameterGroup(parameters, muon_parameters, learning_rate_scale)
