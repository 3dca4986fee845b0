"""`furball tournament`: plays a round robin between policies, and rates them."""

from typing import Any, Literal

from ...core.common.console import print_progress
from ...core.common.errors import UserError
from ...core.common.validation import get_set_fields
from ...core.game import Game, Options
from ...core.registry import find_game
from ...core.tournament import tournament
from ..common import (
    NO_GAME_OPTIONS,
    GameOptionFlags,
    JsonFlag,
    print_json,
    print_table,
)

TournamentResult = dict[str, Any]

_FORMATION_TEAM_SIZE = 10
_FORMATION_OPTIONS = ("red_formation", "blue_formation")
_STANDINGS_HEADER = (
    "rank",
    "policy",
    "rating",
    "95% interval",
    "won",
    "lost",
    "drawn",
    "worst score",
    "loses significantly to",
)


def run_tournament(
    game: str,
    /,
    *policies: str,
    games: int = 200,
    formations: bool = False,
    seed: int = 0,
    threads: int | None = None,
    device: Literal["cpu", "cuda"] | None = None,
    as_json: JsonFlag = False,
    options: GameOptionFlags = NO_GAME_OPTIONS,
) -> None:
    """Play every policy against every other, and print Elo ratings and pairwise win rates.

    The game options override those that the runs were trained with, which must then agree.

    Parameters
    ----------
    game
        The game to play; `furball list games` names them.
    policies
        Scripted or pretrained policies, run directories, policy files, or checkpoints as
        RUN@STEPS. RUN@all enters a checkpoint from each tenth of the run.
    games
        Number of episodes per pair of policies, and per formation with --formations.
    formations
        Play 10 against 10, starting in each formation of `furball list formations`.
    seed
        Random seed of the initial states and of action sampling.
    threads
        Number of CPU threads. The default is one per core.
    device
        Where the envs and the policies run. The default is cpu; cuda is faster for many episodes.
    """
    game_options = get_set_fields(options)
    variants = None
    if formations:
        game_spec = find_game(game)
        variants = _get_formation_variants(game_spec)
        if game_options.keys() & _FORMATION_OPTIONS:
            raise UserError(
                "--formations plays every formation; remove --red-formation and --blue-formation"
            )
        game_options = game_spec.get_team_size_options(_FORMATION_TEAM_SIZE) | game_options
    result = tournament(
        game,
        policies,
        games=games,
        seed=seed,
        threads=threads,
        variants=variants,
        log_message=print_progress,
        device=device,
        **game_options,
    )
    if as_json:
        print_json(result)
        return
    ranked_names = [standing["policy"] for standing in result["standings"]]
    _print_standings(result, ranked_names)
    _print_cross_play(result, ranked_names)
    if result.get("win_rate_by_variant"):
        _print_formation_win_rates(result, ranked_names)


def _get_formation_variants(game: Game) -> dict[str, Options]:
    """Return, by formation name, the options that start both teams in that formation."""
    if game.assets is None or "formations" not in game.assets.topics:
        raise UserError(f"{game.name} has no formations; remove --formations")
    names = [row["name"] for row in game.assets.topics["formations"]()]
    return {name: dict.fromkeys(_FORMATION_OPTIONS, name) for name in names}


def _print_standings(result: TournamentResult, ranked_names: list[str]) -> None:
    ranks = {name: rank for rank, name in enumerate(ranked_names, start=1)}
    rows = []
    for standing in result["standings"]:
        low, high = standing["rating_interval"]
        stronger_ranks = sorted(ranks[name] for name in standing["beaten_by"])
        rows.append(
            [
                ranks[standing["policy"]],
                standing["policy"],
                round(standing["rating"]),
                f"{round(low):,} to {round(high):,}",
                standing["wins"],
                standing["losses"],
                standing["draws"],
                f"{standing['worst_score']:.0%} against {ranks[standing['worst_against']]}",
                ", ".join(map(str, stronger_ranks)),
            ]
        )
    title = (
        f"Elo ratings, from {result['games_per_pair']:,} episodes per pair: {result['scenario']}"
    )
    print_table(title, _STANDINGS_HEADER, rows)


def _print_cross_play(result: TournamentResult, ranked_names: list[str]) -> None:
    policy_indices = [result["policies"].index(name) for name in ranked_names]
    header = ["", ""]
    rows = []
    for rank, policy_index in enumerate(policy_indices, start=1):
        win_rates = result["cross_play"][policy_index]
        cells = [_format_win_rate(win_rates[opponent_index]) for opponent_index in policy_indices]
        header.append(str(rank))
        rows.append([rank, result["policies"][policy_index], *cells])
    print_table("Win rate of each row against each column", header, rows)


def _print_formation_win_rates(result: TournamentResult, ranked_names: list[str]) -> None:
    rows = []
    for formation, win_rates in result["win_rate_by_variant"].items():
        cells = [_format_win_rate(win_rates[name]) for name in ranked_names]
        rows.append([formation, *cells])
    print_table("Win rate by formation", ("", *ranked_names), rows)


def _format_win_rate(win_rate: float | None) -> str:
    return "-" if win_rate is None else f"{win_rate:.0%}"
