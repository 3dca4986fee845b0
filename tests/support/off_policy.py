"""Small DDPG and DMC configs and learners, for tests."""

from furball.core.registry import find_game
from furball.learner import TrainConfig
from furball.learner.config.resolve import resolve_config
from furball.learner.off_policy_factory import DMCFactory, create_ddpg_learner

# Tag has 4 agents, each with 16 features and 5 actions, so this config has 16 envs.
SMALL_DDPG_SETTINGS = {
    "game": "tag",
    "algo": "maddpg",
    "steps": 6000,
    "rollout": 64,
    "minibatch": 16,
    "width": 16,
    "buffer_size": 500,
    "threads": 1,
    "precision": "float32",
}
DDPG_VARIANTS = [
    {},
    {"algo": "ddpg", "parameter_sharing": "team", "prioritized_replay_alpha": 0.6},
    {"options": {"continuous": True}, "prioritized_replay_alpha": 0.6},
    {"game": "air", "options": {"stage": 5, "time_limit": 9}, "parameter_sharing": "shared"},
    {"game": "micro", "options": {"map": "2m_vs_3m"}},
]
SMALL_DMC_SETTINGS = {
    "game": "doudizhu",
    "width": 32,
    "rnn_hidden_size": 8,
    "teammate": 8,
    "rollout": 1024,
    "minibatch": 512,
    "precision": "float32",
}


def create_ddpg_config(**overrides):
    return TrainConfig(**SMALL_DDPG_SETTINGS | overrides)


def create_small_ddpg_learner(iteration_count=0, **overrides):
    """Return a learner that has run `iteration_count` iterations."""
    config = resolve_config(create_ddpg_config(**overrides))
    learner = create_ddpg_learner(config, find_game(config.game))
    for _ in range(iteration_count):
        learner.run_iteration(0)
    return learner


def create_dmc_config(**overrides):
    return TrainConfig(**SMALL_DMC_SETTINGS | overrides)


def create_dmc_factory(**overrides):
    return DMCFactory(resolve_config(create_dmc_config(**overrides)), find_game("doudizhu"))
