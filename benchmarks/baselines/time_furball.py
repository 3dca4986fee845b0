"""Times Furball, with the measurements of `furball bench` or with a baseline's own workload."""

from itertools import cycle
from typing import Any

from protocol import MeasureFn, Speeds, create_timed_loop, serve_requests

from furball.adapters import vector_env
from furball.cli.benchmark_case import BenchmarkCase
from furball.core import Lineup, load_policy, make
from furball.core.profiling.timing import create_action_fn
from furball.core.registry import find_game
from furball.learner import TrainConfig
from furball.learner.config.resolve import resolve_config

ACTION_CYCLE_LENGTH = 31
MADDPG_TRANSITION_COUNT = 20_000  # as in time_agilerl.py


def create_measure_fn(
    kind: str, game: str = "air", options: dict[str, Any] | None = None, **parameters: Any
) -> MeasureFn:
    match kind:
        case "adapter":
            return create_adapter_measure_fn(game, **parameters)
        case "native":
            return create_native_measure_fn(game, **parameters)
        case "moves":
            return create_doudizhu_measure_fn(**parameters)
        case "maddpg":
            return create_maddpg_measure_fn(**parameters)
        case "self_play":
            return measure_gpu_self_play
        case _:
            return BenchmarkCase(kind, game, options or {}, **parameters).measure_speed


def measure_gpu_self_play(seconds: float) -> Speeds:
    """Time the duel against itself with a 256x3 network, and the GPU's default batch sizes."""
    from furball.learner.profiling import time_training

    config = TrainConfig("air", opponent="self", width=256, depth=3, bc_coef=0, device="cuda")
    return time_training(config, seconds)


def create_doudizhu_measure_fn(env_count: int, thread_count: int) -> MeasureFn:
    """The time includes choosing the random moves, as it does for OpenSpiel."""
    env = make("doudizhu", env_count, threads=thread_count)
    turn = env.reset()  # every step updates its arrays in place
    choose_moves = create_action_fn(env, None)
    return create_timed_loop(
        lambda: env.step(choose_moves(turn)),
        env_steps_per_call=env_count,
        agent_steps_per_call=env_count,
    )


def create_maddpg_measure_fn(
    agent_count: int,
    minibatch_size: int,
    env_count: int,
    thread_count: int,
    precision: str = "auto",
) -> MeasureFn:
    """Time sampling and one update, which is reported as one env step."""
    from furball.learner.off_policy_factory import create_ddpg_learner

    config = TrainConfig(
        "prey",
        {"size": 7, "predators": agent_count},
        algo="maddpg",
        width=64,
        minibatch=minibatch_size,
        threads=thread_count,
        precision=precision,
    )
    learner = create_ddpg_learner(resolve_config(config), find_game("prey"))
    while len(learner.buffer) < MADDPG_TRANSITION_COUNT:
        learner.buffer.add_transitions(learner.collector.step_envs(noise_scale=1))
    return create_timed_loop(
        lambda: learner.ddpg.update_networks(learner.buffer, progress=0, learning_rate_scale=1),
        env_steps_per_call=1,
        agent_steps_per_call=agent_count * minibatch_size,
    )


def create_adapter_measure_fn(
    game: str, env_count: int, thread_count: int, copy: bool = True
) -> MeasureFn:
    """Time the vector env with random actions for red. The time includes the opponent's policy."""
    envs = vector_env(game, env_count, seed=0, threads=thread_count, copy=copy)
    action_cycle = cycle([envs.action_space.sample() for _ in range(ACTION_CYCLE_LENGTH)])
    red_count = int((envs.batched_env.team == 0).sum())
    envs.reset()
    return create_timed_loop(
        lambda: envs.step(next(action_cycle)),
        env_steps_per_call=env_count,
        agent_steps_per_call=env_count * red_count,
    )


def create_native_measure_fn(game: str, env_count: int, thread_count: int) -> MeasureFn:
    """Time the workload of `create_adapter_measure_fn` without the adapter."""
    envs = vector_env(game, env_count, seed=0, threads=thread_count)
    action_cycle = cycle([envs.action_space.sample() for _ in range(ACTION_CYCLE_LENGTH)])
    env = envs.batched_env
    red_count = int((env.team == 0).sum())
    lineup = Lineup(env, [None, load_policy(env.opponent, game=game)])
    step = env.reset()  # every step updates its arrays in place

    def step_envs() -> None:
        red_actions = next(action_cycle).reshape(env_count, red_count, -1)
        if env.team.any():
            actions = lineup.act(step)
            actions[:, :red_count] = red_actions
            env.step(actions)
        else:
            env.step(red_actions)

    return create_timed_loop(
        step_envs, env_steps_per_call=env_count, agent_steps_per_call=env_count * red_count
    )


if __name__ == "__main__":
    serve_requests(create_measure_fn)
