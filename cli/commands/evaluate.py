"""`furball eval`: measures a policy's win rate and mean return."""

from dataclasses import dataclass, make_dataclass
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from ...core.common.errors import UserError, normalize_name
from ...core.common.validation import get_set_fields
from ...core.evaluation.evaluate import evaluate
from ...core.evaluation.turn_based import compute_fitness
from ...core.game import Game
from ...core.registry import find_game, make
from ...core.run_options import inherit_run_options
from ..common import NO_GAME_OPTIONS, GameOptionFlags, JsonFlag, print_json, print_table

EvaluationResult = dict[str, Any]

_STAGE_COUNT_COLUMNS = ("wins", "losses", "draws", "kills", "deaths")
_STAGE_HELP = (
    "The built-in scenario to evaluate on, by its number in `furball list stages`, or all for one "
    "row per stage. The default is the scenario of the run that --policy names, or else the game's."
)


@dataclass(frozen=True)
class _StageSelection:
    """Overrides a game's integer `stage` option with one that also accepts "all"."""

    stage: Annotated[str | None, Parameter(help=_STAGE_HELP)] = None


def get_evaluation_options_type(game: Game) -> type:
    """Return the options class of `game`, with `--stage all` added if it lists stages."""
    if game.assets is None or "stages" not in game.assets.topics:
        return game.options
    return make_dataclass(
        "EvaluationOptions",
        fields=[],
        bases=(_StageSelection, game.options),
        # cyclopts does not expand a class whose module is in the standard library.
        namespace={"__module__": __name__},
        frozen=True,
    )


def evaluate_policy(
    game: str,
    /,
    *,
    policy: str,
    opponent: str | None = None,
    games: int = 1000,
    seed: int = 0,
    threads: int | None = None,
    device: Literal["cpu", "cuda"] | None = None,
    as_json: JsonFlag = False,
    options: GameOptionFlags = NO_GAME_OPTIONS,
) -> None:
    """Evaluate a policy against an opponent, and print its win rate and mean return.

    In a symmetric game, each initial state is played twice, once from each side. If --policy or
    else --opponent is a run, the game options override those that it was trained with.

    Parameters
    ----------
    game
        The game to evaluate on; `furball list games` names them.
    policy
        The policy to evaluate: a scripted or pretrained policy, a run directory or a policy file.
        `furball list models` names them.
    opponent
        The policy of the other team, named like --policy. The default is the scenario's opponent.
    games
        Number of episodes to play.
    seed
        Random seed of the initial states and of action sampling.
    threads
        Number of CPU threads. The default is one per core.
    device
        Where the envs and the policies run. The default is cpu; cuda is faster for many episodes.
    """
    game_spec = find_game(game)
    game_options = get_set_fields(options)
    stage = game_options.pop("stage", None) if isinstance(options, _StageSelection) else None

    if stage is not None and normalize_name(stage) == "all":
        descriptions = _get_stage_descriptions(game_spec)
        stage_results = []
        for stage_index in descriptions:
            stage_options = game_options | {"stage": stage_index}
            has_opponent = make(game, **stage_options).team.any()
            stage_opponent = opponent if has_opponent else None
            result = evaluate(
                game, policy, stage_opponent, games, seed, threads, device=device, **stage_options
            )
            stage_results.append({"stage": stage_index} | result)
        if as_json:
            print_json({"stages": stage_results})
        else:
            _print_stage_results(policy, stage_results, descriptions)
        return

    if stage is not None:
        game_options["stage"] = _parse_stage_index(stage)
    game_options = inherit_run_options(game, [policy, opponent], game_options)
    device_option = {} if device is None else {"device": device}
    result = evaluate(game, policy, opponent, games, seed, threads, **game_options | device_option)
    if game_spec.turn_based:
        result |= compute_fitness(
            game, policy, games, seed, threads, previous_result=result, **game_options
        )
    if as_json:
        print_json(result)
    else:
        _print_result(policy, result)


def _get_stage_descriptions(game: Game) -> dict[int, str]:
    """Return the descriptions of the game's built-in scenarios by stage index."""
    assert game.assets is not None
    return {int(row["name"]): row["description"] for row in game.assets.topics["stages"]()}


def _parse_stage_index(text: str) -> int:
    if not text.strip().isdecimal():
        raise UserError(f"stage must be a number or all, not {text!r}")
    return int(text)


def _print_stage_results(
    policy: str, results: list[EvaluationResult], descriptions: dict[int, str]
) -> None:
    rows = []
    for result in results:
        # The opponent has its own column, and --opponent may have replaced the described one.
        task, _, _ = descriptions[result["stage"]].partition(" against ")
        low, high = result["win_rate_interval"]
        counts = [result[name] for name in _STAGE_COUNT_COLUMNS]
        rows.append(
            [
                result["scenario"],
                task,
                result["opponent"] or "",
                f"{result['win_rate']:.1%}",
                f"{low:.1%} to {high:.1%}",
                *counts,
            ]
        )
    header = ("scenario", "task", "opponent", "win rate", "95% interval", *_STAGE_COUNT_COLUMNS)
    print_table(policy, header, rows)


def _format_with_interval(result: EvaluationResult, name: str, format_spec: str) -> str:
    if result[f"{name}_interval"] is None:
        return f"{result[name]:{format_spec}}"
    low, high = result[f"{name}_interval"]
    interval = f"{low:{format_spec}} to {high:{format_spec}}"
    return f"{result[name]:{format_spec}}  (95% interval {interval})"


def _print_result(policy: str, result: EvaluationResult) -> None:
    rows: list[tuple[str, Any]] = [("scenario", result["scenario"])]
    episodes = f"{result['games']:,}"
    if result["has_winner"]:
        rows.append(("win rate", _format_with_interval(result, "win_rate", ".1%")))
        episodes += ": {wins:,} won, {losses:,} lost, {draws:,} drawn".format(**result)
    rows.append(("episodes", episodes))
    rows.append(("mean return", _format_with_interval(result, "mean_return", ".2f")))
    for name, value in result.items():
        if isinstance(value, float) and name not in ("win_rate", "mean_return"):
            rows.append((name.replace("_", " "), value))
    for opponent, win_rate in result.get("pool", {}).items():
        rows.append((f"  against {opponent}", win_rate))
    title = f"{policy} against {result['opponent']}" if result["opponent"] else policy
    print_table(title, ("", ""), rows)
