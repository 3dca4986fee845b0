"""Times two of PufferLib's C envs under random actions, and its PPO on an env that does no work."""

import configparser
from ast import literal_eval
from contextlib import suppress
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np
import pufferlib
import torch
from gymnasium import spaces
from protocol import MeasureFn, create_timed_loop, serve_requests
from pufferlib import pufferl
from pufferlib.ocean.school.school import School
from pufferlib.ocean.target.target import Target
from reference import (
    FEATURE_COUNT,
    HEAD_SIZES,
    HIDDEN_SIZE,
    MINIBATCH_SIZE,
    ROLLOUT_SIZE,
    build_trunk,
)

STEPS_PER_CALL = 16
ACTION_CYCLE_LENGTH = 31


class NoOpEnv(pufferlib.PufferEnv):
    """Returns the same random observations and rewards at every step."""

    def __init__(self, env_count: int) -> None:
        self.single_observation_space = spaces.Box(-1, 1, (FEATURE_COUNT,))
        self.single_action_space = spaces.MultiDiscrete(HEAD_SIZES)
        self.num_agents = env_count
        super().__init__()
        rng = np.random.default_rng(0)
        self.observations[:] = rng.random((env_count, FEATURE_COUNT))
        self.rewards[:] = rng.random(env_count)

    def reset(self, seed: Any = None) -> Any:
        return self.observations, []

    def step(self, actions: Any) -> Any:
        return self.observations, self.rewards, self.terminals, self.truncations, []


class ActorCritic(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.trunk = build_trunk()
        self.actor = torch.nn.Linear(HIDDEN_SIZE, sum(HEAD_SIZES))
        self.critic = torch.nn.Linear(HIDDEN_SIZE, 1)

    def forward(self, obs: torch.Tensor, state: Any = None) -> Any:
        hidden = self.trunk(obs)
        return self.actor(hidden).split(HEAD_SIZES, dim=1), self.critic(hidden)

    forward_eval = forward


def create_simulation_measure_fn(env: Any, env_count: int) -> MeasureFn:
    env.reset()
    action_cycle = cycle(
        [env.action_space.sample().astype(env.actions.dtype) for _ in range(ACTION_CYCLE_LENGTH)]
    )

    def run_steps() -> None:
        for _ in range(STEPS_PER_CALL):
            env.step(next(action_cycle))

    return create_timed_loop(
        run_steps,
        env_steps_per_call=STEPS_PER_CALL * env_count,
        agent_steps_per_call=STEPS_PER_CALL * env.num_agents,
    )


def read_default_train_config() -> dict[str, Any]:
    parser = configparser.ConfigParser()
    parser.read(Path(pufferlib.__file__).parent / "config" / "default.ini")
    config: dict[str, Any] = dict(parser["train"])
    for name, text in config.items():
        with suppress(ValueError, SyntaxError):
            config[name] = literal_eval(text)
    return config


def create_training_measure_fn(env_count: int) -> MeasureFn:
    config = read_default_train_config() | {
        "device": "cpu",
        "optimizer": "adam",
        "use_rnn": False,
        "env": "no_op",
        "batch_size": ROLLOUT_SIZE,
        "bptt_horizon": ROLLOUT_SIZE // env_count,
        "minibatch_size": MINIBATCH_SIZE,
        "total_timesteps": 10**12,
        "checkpoint_interval": 10**9,
    }
    pufferl.PuffeRL.print_dashboard = lambda *_, **__: None
    trainer = pufferl.PuffeRL(config, NoOpEnv(env_count), ActorCritic())
    trainer.utilization.stop()

    def run_iteration() -> None:
        trainer.evaluate()
        trainer.train()

    return create_timed_loop(
        run_iteration, env_steps_per_call=ROLLOUT_SIZE, agent_steps_per_call=ROLLOUT_SIZE
    )


def create_measure_fn(workload: str, env_count: int, thread_count: int) -> MeasureFn:
    torch.set_num_threads(thread_count)
    if workload == "target":
        env = Target(num_envs=env_count, num_agents=8, num_goals=48)
        return create_simulation_measure_fn(env, env_count)
    if workload == "school":
        # In the default, smaller world, the search for two factory positions never terminates.
        world_size = {"size_x": 2, "size_y": 2, "size_z": 2}
        env = School(num_envs=env_count, num_agents=16, num_armies=2, num_factories=2, **world_size)
        return create_simulation_measure_fn(env, env_count)
    return create_training_measure_fn(env_count)


if __name__ == "__main__":
    serve_requests(create_measure_fn)
