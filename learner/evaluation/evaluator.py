"""Evaluates the policy during training, on its own envs and with its own random generators."""

import math
import random
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import perf_counter

import numpy as np
import torch

from ...core.envs.base import MAX_ENV_COUNT, Env
from ...core.envs.episode_means import compute_episode_means
from ...core.envs.sides import has_opposed_sides
from ...core.evaluation.side_episodes import SECOND_TEAM_SIDE, SIDE_OPPONENT, play_episodes
from ...core.game import Game, Options
from ...core.policies.base import Policy
from ...core.policy_loader import is_self_play
from ...core.registry import make
from ...core.storage.metrics import MetricsRow
from ..config.resolved import ResolvedConfig
from ..league.pool import load_opponent
from .targets import (
    EvaluationTarget,
    create_main_target,
    create_side_target,
)
from .time_budget import TimeBudget

# An evaluation has as many episodes as MAX_AGENT_COUNT agents can play at once, within these.
MIN_EPISODE_COUNT = 32
MAX_EPISODE_COUNT = 128
MAX_AGENT_COUNT = 256
# A game that limits its batches has costly envs, so it gets at most this many. Creating them, and
# playing more than MIN_EPISODE_COUNT, may each take this fraction of an evaluation's timeout.
MAX_COSTLY_ENV_COUNT = 8
MAX_TIMEOUT_FRACTION = 0.1
# Only evaluation gives a row its `win_rate`, so even a run of a few seconds ends with one.
MIN_FINAL_SECONDS = 1.0


class Evaluator:
    """Plays the run's scenario, each side that the policy also plays, and the current stage.

    The clock decides when, so nothing that training depends on may read the results.
    """

    def __init__(self, config: ResolvedConfig, game: Game) -> None:
        self._config = config
        self._game = game
        options = game.remove_reward_options(config.options)
        start_time = perf_counter()
        with preserve_global_rng_states():
            env = make(config.game, 1, 0, 1, **options)
            env.reset()
        self._env_creation_seconds = perf_counter() - start_time
        self._main_target = create_main_target(config, options, env)
        self._has_opposed_sides = False  # if so, the return of all agents is not evaluated again
        self._sides = []
        if is_self_play(config.run.opponent) and env.team.any() and not env.is_symmetric:
            self._sides = [SECOND_TEAM_SIDE]
        min_final_seconds = MIN_FINAL_SECONDS if env.has_winner else 0
        self._time_budget = TimeBudget(config.run.eval_fraction, min_final_seconds)
        self._seconds_per_episode = math.inf
        self._envs: dict[str, Env] = {}  # by task
        self._opponents: dict[str, Policy] = {}
        if self._main_target.opponent:  # now, since its file may change during the run
            self._get_opponent(self._main_target.opponent, env)

    def evaluate_if_due(
        self,
        export_policy: Callable[[], Policy],
        *,
        step_count: int,
        stage_index: int | None,
        elapsed_seconds: float,
        total_seconds: float,
        is_final: bool,
        interrupt: threading.Event,
    ) -> list[MetricsRow]:
        """Return the results of the targets that were finished in time, if any were due."""
        timeout = self._time_budget.get_timeout(elapsed_seconds, total_seconds, is_final)
        if timeout == 0:
            return []
        start_time = perf_counter()

        def should_stop() -> bool:
            return interrupt.is_set() or perf_counter() - start_time > timeout

        seed_sequence = np.random.SeedSequence(self._config.run.seed, spawn_key=(step_count,))
        seed = int(seed_sequence.generate_state(1, np.uint64)[0])
        evaluations = []
        is_complete = True
        with preserve_global_rng_states():
            policy = export_policy()
            for target in self._iterate_targets(stage_index, timeout):
                evaluation = self._evaluate_target(target, policy, seed, timeout, should_stop)
                if evaluation is None:
                    is_complete = False
                    break
                evaluations.append(evaluation)
        seconds = perf_counter() - start_time
        self._time_budget.record_evaluation(elapsed_seconds, seconds, is_complete)
        return evaluations

    def _iterate_targets(
        self, stage_index: int | None, timeout: float
    ) -> Iterator[EvaluationTarget]:
        """Yield lazily, because the main target's result may reveal that there are sides."""
        if not self._has_opposed_sides:
            yield self._main_target
        for side in self._sides:
            yield create_side_target(self._main_target, side)
        tasks = self._config.tasks
        if stage_index is not None and stage_index < len(tasks):
            task = tasks[stage_index]
            if task.promotion_threshold is not None:
                options = self._game.remove_reward_options(task.options)
                env = self._get_env(task.name, options, timeout)
                opponent = env.opponent if env.team.any() else None
                yield EvaluationTarget(task=task.name, options=options, opponent=opponent)

    def _evaluate_target(
        self,
        target: EvaluationTarget,
        policy: Policy,
        seed: int,
        timeout: float,
        should_stop: Callable[[], bool],
    ) -> MetricsRow | None:
        start_time = perf_counter()
        env = self._get_env(target.task, target.options, timeout)
        stats = play_episodes(
            env,
            policy,
            self._get_opponent(target.opponent or SIDE_OPPONENT, env),
            side=target.side,
            episode_count=self._choose_episode_count(env, timeout),
            seed=seed,
            should_stop=should_stop,
        )
        if stats is None:
            return None
        seconds = perf_counter() - start_time
        self._seconds_per_episode = seconds / stats.episode_count
        means = compute_episode_means(stats)
        if target.is_main and has_opposed_sides(means):
            self._has_opposed_sides = True
            self._sides = list(env.sides)
        return means | {
            "task": target.task,
            "opponent": target.opponent,
            "side": target.side,
            "is_main": target.is_main,
            "seconds": round(seconds, 3),
        }

    def _choose_episode_count(self, env: Env, timeout: float) -> int:
        """Return one episode per env, or several for the small batch of a costly game."""
        if env.num_envs >= MIN_EPISODE_COUNT:
            return env.num_envs
        affordable_count = int(MAX_TIMEOUT_FRACTION * timeout / self._seconds_per_episode)
        return min(max(affordable_count, MIN_EPISODE_COUNT), MAX_EPISODE_COUNT)

    def _get_opponent(self, name: str, env: Env) -> Policy:
        if name not in self._opponents:
            self._opponents[name] = load_opponent(name, env.layout)
        return self._opponents[name]

    def _get_env(self, task_name: str, options: Options, timeout: float) -> Env:
        if task_name not in self._envs:
            game_name = self._config.game
            if self._game.max_env_count < MAX_ENV_COUNT:
                affordable_count = MAX_TIMEOUT_FRACTION * timeout / self._env_creation_seconds
                env_count = min(int(affordable_count), MAX_COSTLY_ENV_COUNT)
            else:
                agent_count = len(make(game_name, 1, 0, 1, **options).team)
                env_count = max(MAX_AGENT_COUNT // agent_count, MIN_EPISODE_COUNT)
            env_count = max(min(env_count, MAX_EPISODE_COUNT, self._game.max_env_count), 1)
            self._envs[task_name] = make(game_name, env_count, 0, 1, **options)
        return self._envs[task_name]


@contextmanager
def preserve_global_rng_states() -> Iterator[None]:
    """Restore the global generators, from which a user's env or network may draw in training."""
    python_state = random.getstate()
    numpy_state = np.random.get_state()  # noqa: NPY002
    try:
        with torch.random.fork_rng(devices=[]):
            yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)  # noqa: NPY002


def create_evaluator(config: ResolvedConfig, game: Game) -> Evaluator | None:
    """Return None if evaluation is disabled, or would need a second connection to a simulator.

    The learner of a turn-based game plays its own evaluation episodes.
    """
    if not config.run.eval_fraction or game.turn_based or game.list_simulators(config.options):
        return None
    return Evaluator(config, game)
