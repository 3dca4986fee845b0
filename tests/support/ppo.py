"""PPO learners, training batches and minimal envs, for the tests of the on-policy code."""

import numpy as np

from furball.core import Env, Layout, Step
from furball.core.registry import find_game
from furball.learner import TrainConfig
from furball.learner.config.resolve import resolve_config
from furball.learner.on_policy_factory import create_on_policy_learner
from support.training import create_small_config

TINY_SETTINGS = {
    "game": "spread",
    "algo": "ppo",
    "steps": 2000,
    "rollout": 1200,
    "minibatch": 256,
    "width": 16,
    "depth": 2,
    "threads": 1,
}
_MICRO_SETTINGS = {"game": "micro", "options": {"map": "2m_vs_3m"}, "algo": "mappo"}
# Overrides of TINY_SETTINGS that together cover every kind of built-in network.
NETWORK_VARIANTS = {
    "per_agent": {"parameter_sharing": "agent"},
    "per_agent_gru": {
        **_MICRO_SETTINGS,
        "parameter_sharing": "agent",
        "rnn_hidden_size": 8,
        "minibatch": 2048,
    },
    "per_team_global_critic": {
        **_MICRO_SETTINGS,
        "parameter_sharing": "team",
        "opponent": "self",
        "critic": "global",
    },
    "per_agent_local_critic": {**_MICRO_SETTINGS, "parameter_sharing": "agent", "critic": "local"},
    "continuous_mappo": {"options": {"continuous": True}, "algo": "mappo"},
    "continuous_per_agent": {
        "options": {"continuous": True},
        "parameter_sharing": "agent",
        "schedule": "adaptive",
    },
}


def create_tiny_config(**overrides):
    """Return PPO on `spread` with a network of width 16, changed by `overrides`."""
    return TrainConfig(**TINY_SETTINGS | overrides)


def create_learner(config, make_env=None):
    resolved_config = resolve_config(config)
    return create_on_policy_learner(resolved_config, find_game(resolved_config.game), make_env)


def create_small_learner(make_env=None, **overrides):
    return create_learner(create_small_config(**overrides), make_env)


def create_tiny_learner(**overrides):
    return create_learner(create_tiny_config(**overrides))


def run_iterations(learner, iteration_count):
    for _ in range(iteration_count):
        learner.run_iteration(progress=0)


def collect_train_batch(learner):
    """Collect a rollout, and return it with normalized advantages, without updating the network."""
    rollout = learner.collect_rollout(progress=0)
    values = learner.coordinator.get_hyperparameters(progress=0)
    batch, _ = learner.ppo.build_train_batch(rollout, values)
    return batch


class EchoEnv(Env):
    """The observation is one-hot, and choosing its index earns 1. An episode is one step long."""

    FEATURE_COUNT = 4
    FINAL_OBS_VALUE = 2.0

    layout = Layout("echo", 0, tuple("abcd"), (FEATURE_COUNT,))
    team = np.array([0])
    opponent = "self"
    reward_terms = ()

    def __init__(self, num_envs, seed, is_truncated=False, **options):
        super().__init__(num_envs, seed, threads=1)
        self._rng = np.random.default_rng(seed)
        self._is_truncated = is_truncated

    def reset(self, seed=None):
        return self._start_episodes(reward=np.zeros((self.num_envs, 1), np.float32))

    def step(self, actions):
        return self._start_episodes(reward=(actions[..., 0] == self._targets).astype(np.float32))

    def totals(self, envs):
        return {"agents": np.ones((len(envs), 1))}

    def _start_episodes(self, reward):
        self._targets = self._rng.integers(0, self.FEATURE_COUNT, (self.num_envs, 1))
        obs = np.eye(self.FEATURE_COUNT, dtype=np.float32)[self._targets]
        truncated = np.full(self.num_envs, self._is_truncated)
        return Step(
            obs=obs,
            mask=np.ones(obs.shape, bool),
            reward=reward,
            alive=np.ones((self.num_envs, 1), bool),
            terminated=~truncated,
            truncated=truncated,
            first=np.ones(self.num_envs, bool),
            final_obs=np.full_like(obs, self.FINAL_OBS_VALUE),
            winner=np.full(self.num_envs, -1),
        )


class RecallEnv(EchoEnv):
    """Like EchoEnv, but only the third action earns, after two observations of zeros."""

    EPISODE_LENGTH = 3

    def step(self, actions):
        self._step_count += 1
        if self._step_count == self.EPISODE_LENGTH:
            return super().step(actions)
        no_envs = np.zeros(self.num_envs, bool)
        return self._first_step._replace(
            obs=np.zeros_like(self._first_step.obs),
            reward=np.zeros((self.num_envs, 1), np.float32),
            terminated=no_envs,
            truncated=no_envs,
            first=no_envs,
        )

    def _start_episodes(self, reward):
        self._step_count = 0
        self._first_step = super()._start_episodes(reward)
        return self._first_step
