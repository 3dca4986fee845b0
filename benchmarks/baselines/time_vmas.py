"""Times VMAS's simple_spread under random discrete actions, with a reset after every episode."""

import torch
import vmas
from protocol import MeasureFn, create_timed_loop, serve_requests

EPISODE_LENGTH = 25


def create_measure_fn(env_count: int, thread_count: int) -> MeasureFn:
    torch.set_num_threads(thread_count)
    env = vmas.make_env(
        "simple_spread", env_count, continuous_actions=False, max_steps=EPISODE_LENGTH
    )
    episode_actions = [env.get_random_actions() for _ in range(EPISODE_LENGTH)]

    @torch.no_grad()
    def run_episode() -> None:
        env.reset()
        for actions in episode_actions:
            env.step(actions)

    return create_timed_loop(
        run_episode,
        env_steps_per_call=EPISODE_LENGTH * env_count,
        agent_steps_per_call=EPISODE_LENGTH * env_count * env.n_agents,
    )


if __name__ == "__main__":
    serve_requests(create_measure_fn)
