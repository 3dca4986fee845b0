"""Times every public call and command of every game, small and large, as Markdown tables.

Usage: python benchmarks/paths.py [KEYWORD...]
"""

import contextlib
import io
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import Any

import cyclopts
from markdown_table import print_header, print_row

from furball.adapters import aec_env, gym_env, parallel_env, vector_env
from furball.core import load_policy, make
from furball.core.profiling.timing import count_acting_agents, create_action_fn, describe_machine
from furball.core.registry import BUILTIN_GAMES, find_game
from furball.learner import TrainConfig, train

# None of these is a multiple of the 16 envs in a block, so the partial last block is timed too.
MEDIUM_ENV_COUNT = 1001
VECTOR_ENV_COUNT = 10_007
LARGE_ENV_COUNT = 100_003
SECONDS_PER_CASE = 0.3
UNUSUAL_SCENARIOS = {
    "air 1v7": ("air", {"red": "jet", "blue": "7x any", "map": "urban"}),
    "air 32v32": ("air", {"red": "32x any", "blue": "32x any", "map": "any"}),
    "spread of 64": ("spread", {"agents": 64}),
    "micro 10m_vs_11m": ("micro", {"map": "10m_vs_11m"}),
    "prey 32 on 64": ("prey", {"size": 64, "predators": 32, "prey": 32}),
    "drones 32, 64 pillars": ("drones", {"drones": 32, "pillars": 64}),
}
SCRIPTED_POLICIES = {"air": "ace", "doudizhu": "planner", "drones": "seeker"}


@dataclass(frozen=True)
class Workload:
    function: Callable[[], Any]
    agent_count: int | None = None
    """Number of agents that one call processes, where a time per agent is meaningful."""


def create_step_workload(game: str, env_count: int, **options: Any) -> Workload:
    env = make(game, env_count, **options)
    step = env.reset()
    action_fn = create_action_fn(env, None)
    return Workload(lambda: env.step(action_fn(step)), count_acting_agents(step))


def create_act_workload(policy: str | Path, game: str, env_count: int) -> Workload:
    env = make(game, env_count)
    step = env.reset()
    action_fn = create_action_fn(env, load_policy(policy, game=game))
    return Workload(partial(action_fn, step), count_acting_agents(step))


def create_recurrent_act_workload(env_count: int) -> Workload:
    config = TrainConfig("air", {"stage": 4}, rnn_hidden_size=64, steps=1, rollout=512)
    with contextlib.redirect_stderr(io.StringIO()):
        run_directory = train(config)
    return create_act_workload(run_directory, "air", env_count)


def create_snapshot_workload(game: str) -> Workload:
    env = make(game, MEDIUM_ENV_COUNT)
    env.reset()
    return Workload(partial(env.snapshot, MEDIUM_ENV_COUNT - 1))


def create_method_workload(game: str, method_name: str) -> Workload:
    env = make(game, MEDIUM_ENV_COUNT)
    step = env.reset()
    return Workload(getattr(env, method_name), count_acting_agents(step))


def create_parallel_env_workload(game: str) -> Workload:
    env = parallel_env(game)
    actions = {agent: env.action_space(agent).sample() for agent in env.possible_agents}

    def step_env() -> None:
        if env.agents:
            env.step(actions)
        else:
            env.reset()

    return Workload(step_env, len(actions))


def create_aec_env_workload(game: str) -> Workload:
    env = aec_env(game)
    env.reset()

    def step_env() -> None:
        obs, _, terminated, _, _ = env.last()
        if terminated:
            env.reset()
        else:
            env.step(obs["action_mask"].argmax())

    return Workload(step_env, agent_count=1)


def create_gym_env_workload(game: str) -> Workload:
    env = gym_env(game)
    env.reset()
    action = env.action_space.sample()

    def step_env() -> None:
        _, _, terminated, truncated, _ = env.step(action)
        if terminated or truncated:
            env.reset()

    return Workload(step_env)


def create_vector_env_workload(game: str) -> Workload:
    envs = vector_env(game, VECTOR_ENV_COUNT)
    envs.reset()
    red_count = int((envs.batched_env.team == 0).sum())
    return Workload(partial(envs.step, envs.action_space.sample()), VECTOR_ENV_COUNT * red_count)


def iterate_calls() -> Iterator[tuple[str, Callable[[], Workload]]]:
    """Yield each call's label, and a function that sets up its workload."""
    for game in BUILTIN_GAMES:
        for env_count in (1, LARGE_ENV_COUNT):
            yield f"{game}: step, {env_count:,}", partial(create_step_workload, game, env_count)
            yield (
                f"{game}: champion acts, {env_count:,}",
                partial(create_act_workload, "champion", game, env_count),
            )
        yield f"{game}: snapshot", partial(create_snapshot_workload, game)
        if find_game(game).turn_based:
            yield f"{game}: aec_env", partial(create_aec_env_workload, game)
            continue
        for method_name in ("state", "frame"):
            yield (
                f"{game}: {method_name}, {MEDIUM_ENV_COUNT:,}",
                partial(create_method_workload, game, method_name),
            )
        yield f"{game}: parallel_env", partial(create_parallel_env_workload, game)
        yield f"{game}: gym_env", partial(create_gym_env_workload, game)
        yield f"{game}: vector_env, {VECTOR_ENV_COUNT:,}", partial(create_vector_env_workload, game)
    for label, (game, options) in UNUSUAL_SCENARIOS.items():
        for env_count in (1, MEDIUM_ENV_COUNT):
            yield (
                f"{label}: step, {env_count:,}",
                partial(create_step_workload, game, env_count, **options),
            )
    for env_count in (1, LARGE_ENV_COUNT):
        yield f"air: a GRU acts, {env_count:,}", partial(create_recurrent_act_workload, env_count)
        for game, policy in SCRIPTED_POLICIES.items():
            yield (
                f"{game}: {policy} acts, {env_count:,}",
                partial(create_act_workload, policy, game, env_count),
            )


def iterate_commands() -> Iterator[str]:
    """Yield the arguments of each command. Later commands read the files of earlier ones."""
    yield "--help"
    yield "list"
    for game in BUILTIN_GAMES:
        yield f"train {game} --steps 400000 --out runs/{game}"
        yield f"eval {game} --policy champion"
        yield f"watch {game} --out {game}.png"
        yield f"report {game} --out {game}.html"
    yield 'eval air --policy champion --red "32x any" --blue "32x any" --games 100'
    yield "watch air --out air.gif"
    yield "watch air --out air.mp4"
    yield "train air --stage 4 --steps 4000000 --out runs/a"
    yield "train air --stage 4 --steps 4000000 --out runs/b --seed 1"
    yield "tournament air a@all b@all"
    yield "diagnose a"
    yield "watch spread --agents 10 --policy random --time-limit 30000 --out long.replay"
    yield "watch long.replay --out long.png"
    yield "sweep spread --steps 200000 --vary learning_rate=0.001,0.003 --seeds 2"
    yield "bench sim --seconds 0.1"
    yield "profile air --seconds 0.1"


def measure_seconds_per_call(function: Callable[[], Any]) -> float:
    function()  # compiles
    call_count = 0
    start_time = perf_counter()
    while (elapsed_seconds := perf_counter() - start_time) < SECONDS_PER_CASE:
        function()
        call_count += 1
    return elapsed_seconds / call_count


def is_selected(label: str, keywords: tuple[str, ...]) -> bool:
    return not keywords or any(keyword in label for keyword in keywords)


def print_call_times(keywords: tuple[str, ...]) -> None:
    print_header(("Call", "µs per call", "ns per agent"))
    for label, create_workload in iterate_calls():
        if is_selected(label, keywords):
            workload = create_workload()
            seconds = measure_seconds_per_call(workload.function)
            agent_count = workload.agent_count
            time_per_agent = f"{1e9 * seconds / agent_count:,.0f}" if agent_count else ""
            print_row((label, f"{1e6 * seconds:,.0f}", time_per_agent))


def print_command_times(keywords: tuple[str, ...]) -> None:
    print_header(("Command", "Seconds"))
    for arguments in iterate_commands():
        if is_selected(arguments, keywords):
            command = [sys.executable, "-m", "furball", *shlex.split(arguments)]
            start_time = perf_counter()
            subprocess.run(command, check=True, capture_output=True)
            print_row((f"`furball {arguments}`", f"{perf_counter() - start_time:.1f}"))


def main(*keywords: str) -> None:
    """Print the contents of benchmarks/paths.md.

    Parameters
    ----------
    keywords
        Time only the calls and commands whose label contains one of these.
    """
    print("# Time of every call and command\n")
    print(
        "`python benchmarks/paths.py`, on {cpu}, with {cores} cores.".format(**describe_machine())
    )
    print("The number after a call is its env count. Policies act on an episode's first")
    print("observation, where Dou Dizhu has the most legal moves. Command times include startup.\n")
    with tempfile.TemporaryDirectory() as working_directory, contextlib.chdir(working_directory):
        print_call_times(keywords)
        print()
        print_command_times(keywords)


if __name__ == "__main__":
    cyclopts.run(main)
