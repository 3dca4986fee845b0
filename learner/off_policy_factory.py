"""Builds the parts of the DDPG, MADDPG and DMC learners from a resolved config.

A local learner has all the parts. With Ray, the driver and the workers each build their own.
"""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from typing import NamedTuple

import numpy as np
import torch

from ..core.game import Game
from ..core.policies.numpy_network import Layer, build_mlp_layers
from ..core.policy_loader import is_self_play, load_policy
from ..core.registry import make
from .algorithms.ddpg.actor import Actor as DDPGActor
from .algorithms.ddpg.algorithm import DDPG
from .algorithms.ddpg.collector import TransitionCollector
from .algorithms.ddpg.learner import DDPGLearner, SourceT
from .algorithms.ddpg.replay_buffer import ReplayBuffer, get_action_size
from .algorithms.dmc import q_network
from .algorithms.dmc.actor import Actor as DMCActor
from .algorithms.dmc.algorithm import DMC
from .algorithms.dmc.executor import RequestExecutor, ThreadExecutor
from .algorithms.dmc.learner import DMCLearner, derive_network_seed
from .collection.task_env import create_fixed_opponent_env
from .common.device import configure_device, get_cpu_dtype
from .common.feature_normalizer import FeatureNormalizer
from .common.phase_timer import PhaseTimer
from .config.resolved import ResolvedDDPGConfig, ResolvedDMCConfig
from .networks.batched_mlp import BatchedMlp
from .networks.roles import get_agent_roles


class _DDPGSeeds(NamedTuple):
    """Derived seeds, which keep the training episodes apart from those of `furball eval`."""

    env: int
    initial_weights: int
    action_noise: int
    replay: int


class DDPGFactory:
    """Validates the config and builds the actor, which the collector and the update share."""

    def __init__(self, config: ResolvedDDPGConfig, game: Game) -> None:
        self._config = config
        seed_sequence = np.random.SeedSequence(config.run.seed)
        seeds = seed_sequence.generate_state(len(_DDPGSeeds._fields), np.uint64)
        self._seeds = _DDPGSeeds._make(seeds.tolist())
        reference_env = make(
            config.game, 1, 0, config.run.threads, **game.remove_simulator_option(config.options)
        )
        self._layout = reference_env.layout
        self._opponent_name = config.run.opponent or reference_env.opponent
        controls_both_teams = is_self_play(self._opponent_name)
        if controls_both_teams:
            self._agent_count = len(reference_env.team)
        else:
            self._agent_count = int((reference_env.team == 0).sum())
            # Reports an unknown or incompatible opponent before any worker starts.
            load_policy(self._opponent_name, game=config.game).fitted(self._layout)

        self.timer = PhaseTimer()
        self.thread_count: int = reference_env.thread_count
        self.device_spec = configure_device(config.run, self.thread_count)
        self.env_count = min(
            max(config.ddpg.rollout // self._agent_count, 1),
            game.get_max_env_count(config.options),
            config.ddpg.buffer_size,
        )
        # The actor's weights are drawn first, and then the critic's.
        self._weights_rng = torch.Generator().manual_seed(self._seeds.initial_weights)
        roles = get_agent_roles(
            config.network.parameter_sharing, reference_env, controls_both_teams
        )
        self.actor = self._create_actor(roles)

    def _build_layers(self, input_size: int, output_size: int) -> tuple[Layer, ...]:
        network_config = self._config.network
        hidden_sizes = [network_config.width] * network_config.depth
        return build_mlp_layers(input_size, hidden_sizes, output_size, network_config.activation)

    def _create_actor(self, roles: tuple[int, ...]) -> DDPGActor:
        device = self.device_spec.device
        layers = self._build_layers(len(self._layout.features), get_action_size(self._layout))
        learning_roles = roles[: self._agent_count] if roles else (0,) * self._agent_count
        obs_normalizer = None
        if self._config.network.obs_normalization == "running":
            feature_count = len(self._layout.features)
            obs_normalizer = FeatureNormalizer(feature_count, roles).to(device)
        return DDPGActor(
            network=BatchedMlp(layers, learning_roles, self._weights_rng, device),
            layout=self._layout,
            roles=roles,
            agent_count=self._agent_count,
            device_spec=self.device_spec,
            rng=torch.Generator(device).manual_seed(self._seeds.action_noise),
            obs_normalizer=obs_normalizer,
        )

    def create_buffer(self) -> ReplayBuffer:
        return ReplayBuffer(
            capacity=self._config.ddpg.buffer_size,
            layout=self._layout,
            agent_count=self._agent_count,
            priority_exponent=self._config.ddpg.prioritized_replay_alpha,
        )

    def create_collector(self) -> TransitionCollector:
        config = self._config
        env = make(
            config.game, self.env_count, self._seeds.env, self.thread_count, **config.options
        )
        task_env = create_fixed_opponent_env(env, self._opponent_name, config.rewards)
        return TransitionCollector(task_env, self.actor, self.timer)

    def create_learner(self, collector: SourceT, buffer: ReplayBuffer) -> DDPGLearner[SourceT]:
        return DDPGLearner(
            collector=collector,
            buffer=buffer,
            ddpg=self._create_ddpg(),
            task_name=self._config.tasks[0].name,
            step_budget=self._config.run.steps,
            env_count=self.env_count,
            thread_count=self.thread_count,
            timer=self.timer,
        )

    def _create_ddpg(self) -> DDPG:
        config = self._config
        has_central_critic = config.run.algo == "maddpg"
        observed_agent_count = self._agent_count if has_central_critic else 1
        agent_input_size = len(self._layout.features) + get_action_size(self._layout)
        critic = BatchedMlp(
            layers=self._build_layers(observed_agent_count * agent_input_size, output_size=1),
            roles=tuple(range(self._agent_count)),
            rng=self._weights_rng,
            device=self.device_spec.device,
        )
        return DDPG(
            actor=self.actor,
            critic=critic,
            has_central_critic=has_central_critic,
            config=config.ddpg,
            optimizer_config=config.optimizer,
            replay_rng=np.random.default_rng(self._seeds.replay),
            timer=self.timer,
        )


def create_ddpg_learner(config: ResolvedDDPGConfig, game: Game) -> DDPGLearner[TransitionCollector]:
    factory = DDPGFactory(config, game)
    buffer = factory.create_buffer()  # first, since it may be too large for the memory
    return factory.create_learner(factory.create_collector(), buffer)


class DMCFactory:
    """Validates the config, and builds the actor and the update, which share only their layers."""

    def __init__(self, config: ResolvedDMCConfig, game: Game) -> None:
        self._config = config
        reference_env = make(config.game, 1, 0, config.run.threads, **config.options)
        opponent_name = config.run.opponent or reference_env.opponent
        self._load_opponent = partial(load_policy, opponent_name, game=game.name)
        self._load_opponent(0)  # reports an unknown opponent before any actor starts
        self._layers = q_network.build_layers(config.network, config.dmc)
        self.timer = PhaseTimer()
        self.thread_count: int = reference_env.thread_count

    def create_actor(self) -> DMCActor:
        return DMCActor(
            config=self._config.dmc,
            layers=self._layers,
            dtype=get_cpu_dtype(self._config.run.precision),
            env_options=self._config.options,
            load_opponent=self._load_opponent,
        )

    def create_dmc(self) -> DMC:
        config = self._config
        # The update shares the cores with the actors' threads.
        update_thread_count = 1 if config.run.device == "cuda" else max(self.thread_count // 2, 1)
        device_spec = configure_device(config.run, update_thread_count)
        rng = torch.Generator().manual_seed(derive_network_seed(config.run.seed))
        if config.network.init:
            initial_policy = load_policy(config.network.init, game=config.game)
            weights = q_network.copy_policy_weights(initial_policy, config.network, config.dmc)
        else:
            weights = q_network.init_weights(self._layers, rng)
        return DMC(
            layers=self._layers,
            initial_weights=weights,
            config=config.dmc,
            optimizer_config=config.optimizer,
            device_spec=device_spec,
            rng=rng,
            timer=self.timer,
        )

    def create_learner(self, executor: RequestExecutor, dmc: DMC) -> DMCLearner:
        return DMCLearner(
            executor=executor,
            dmc=dmc,
            task_name=self._config.tasks[0].name,
            seed=self._config.run.seed,
            worker_count=self._config.run.workers,
            thread_count=self.thread_count,
            timer=self.timer,
        )


@contextmanager
def create_dmc_learner(config: ResolvedDMCConfig, game: Game) -> Iterator[DMCLearner]:
    """Yield the learner, and stop its actors' threads on exit."""
    factory = DMCFactory(config, game)
    with closing(ThreadExecutor(factory.create_actor(), factory.thread_count)) as executor:
        yield factory.create_learner(executor, factory.create_dmc())
