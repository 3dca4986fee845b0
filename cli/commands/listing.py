"""`furball list`: lists the games, the policies and the games' assets, or describes one game."""

from collections.abc import Callable

from ...core.common.errors import UserError, match_choice
from ...core.common.validation import get_set_fields
from ...core.envs.base import is_external_game
from ...core.policy_loader import list_policies
from ...core.registry import BUILTIN_GAMES, find_game
from ..common import NO_GAME_OPTIONS, GameOptionFlags, JsonFlag, print_json, print_table
from ..game_description import TableRows, describe_game

_LONG_TOPICS = ("features",)  # printed only when named


def list_topics(
    topic: str | None = None,
    /,
    *,
    as_json: JsonFlag = False,
    options: GameOptionFlags = NO_GAME_OPTIONS,
) -> None:
    """List the games, policies and assets, or describe one game.

    Parameters
    ----------
    topic
        A game's name prints its agents, observation, actions, options and policies. The other
        topics are games, models (the policies), and air's maps, aircraft, ground, stages,
        formations and features. The default is every topic except features.
    """
    row_fns = _get_row_fns_by_topic()
    game_options = get_set_fields(options)
    if topic and not is_external_game(topic):
        topic = match_choice(topic, [*row_fns, *BUILTIN_GAMES], "topic or game")

    if topic and topic not in row_fns:
        tables = describe_game(topic, game_options)
    elif game_options:
        raise UserError("game options need a game as the topic, as in `furball list air --stage 6`")
    elif topic:
        tables = {topic: row_fns[topic]()}
    else:
        tables = {name: row_fns[name]() for name in row_fns if name not in _LONG_TOPICS}

    if as_json:
        print_json(tables)
        return
    for title, rows in tables.items():
        if rows:
            header = [key.replace("_", " ") for key in rows[0]]
            print_table(title.capitalize(), header, [list(row.values()) for row in rows])


def _get_row_fns_by_topic() -> dict[str, Callable[[], TableRows]]:
    row_fns: dict[str, Callable[[], TableRows]] = {"games": _list_game_rows}
    for game_name in BUILTIN_GAMES:
        assets = find_game(game_name).assets
        if assets:
            row_fns.update(assets.topics)
    row_fns["models"] = _list_policy_rows
    return row_fns


def _list_game_rows() -> TableRows:
    return [{"name": name, "description": find_game(name).description} for name in BUILTIN_GAMES]


def _list_policy_rows() -> TableRows:
    return [policy_info.to_json() for policy_info in list_policies()]
