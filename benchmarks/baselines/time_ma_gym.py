"""Times ma-gym's PredatorPrey5x5-v0 under random actions. It has no batched env."""

from itertools import cycle

import gym
import numpy as np
from protocol import MeasureFn, create_timed_loop, serve_requests

ACTION_COUNT = 5
ACTION_CYCLE_LENGTH = 997


def create_measure_fn(env_count: int, thread_count: int) -> MeasureFn:
    env = gym.make("ma_gym:PredatorPrey5x5-v0").unwrapped
    rng = np.random.default_rng(0)
    action_cycle = cycle(
        rng.integers(0, ACTION_COUNT, (ACTION_CYCLE_LENGTH, env.n_agents)).tolist()
    )
    env.reset()

    def step_env() -> None:
        _, _, dones, _ = env.step(next(action_cycle))
        if dones[0]:
            env.reset()

    return create_timed_loop(step_env, env_steps_per_call=1, agent_steps_per_call=env.n_agents)


if __name__ == "__main__":
    serve_requests(create_measure_fn)
