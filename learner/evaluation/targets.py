"""What a run's results are measured on: its scenario, its tasks and their named opponents."""

from dataclasses import dataclass, replace

from ...core.envs.base import Env
from ...core.evaluation.side_episodes import SIDE_OPPONENT
from ...core.game import Game, Options
from ...core.policy_loader import is_self_play
from ...core.registry import make
from ..config.resolved import ResolvedConfig
from ..league.opponents import resolve_task_opponents

DEFAULT_TASK = "default"  # in a run with a curriculum, the scenario of the run's own options


@dataclass(frozen=True, kw_only=True)
class EvaluationTarget:
    """The policy plays the agents `side` of `task`, and `opponent` plays any others."""

    task: str
    options: Options
    opponent: str | None
    side: str | None = None  # None is team 0, or either team in a symmetric game
    is_main: bool = False  # the run's own scenario, from which its learning curves are drawn


def get_training_opponents(config: ResolvedConfig, game: Game) -> dict[str, str]:
    """Return the opponent of the logged training episodes, for each task that has two teams."""
    envs = [
        make(config.game, 1, 0, 1, **game.remove_simulator_option(task.options))
        for task in config.tasks
    ]
    opponents = resolve_task_opponents(config.run.opponent, envs)
    return {
        task.name: opponent.name
        for task, env, opponent in zip(config.tasks, envs, opponents, strict=True)
        if env.team.any()
    }


def create_main_target(config: ResolvedConfig, options: Options, env: Env) -> EvaluationTarget:
    """Return the scenario of `env`, against the run's fixed opponent or else the scenario's own."""
    (opponent,) = resolve_task_opponents(config.run.opponent, [env])
    opponent_name = env.opponent if is_self_play(opponent.name) else opponent.name
    return EvaluationTarget(
        task=config.tasks[0].name if len(config.tasks) == 1 else DEFAULT_TASK,
        options=options,
        opponent=opponent_name if env.team.any() else None,
        is_main=True,
    )


def create_side_target(main_target: EvaluationTarget, side: str) -> EvaluationTarget:
    return replace(main_target, opponent=SIDE_OPPONENT, side=side, is_main=False)
