"""The tables that `furball list GAME` prints."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

import numpy as np
from docstring_parser import parse_from_object
from pydantic import BaseModel

from ..core.envs.base import Env
from ..core.game import Game
from ..core.policy_loader import list_pretrained_policies, list_scripted_policies
from ..core.registry import find_game, make
from .flags import format_flag

TableRows = list[dict[str, Any]]


def describe_game(game_name: str, options: dict[str, Any]) -> dict[str, TableRows]:
    """Return the rows of each table by title, for an env that is made with `options`."""
    game = find_game(game_name)
    env = make(game_name, **options)
    if game.turn_based:
        action_rows = _describe_doudizhu_moves()
    elif env.layout.is_continuous:
        action_rows = _describe_continuous_actions(env)
    else:
        action_rows = _describe_discrete_actions(env)
    policy_names = [*list_scripted_policies(game_name), *list_pretrained_policies(game.name)]
    return {
        "agents": _describe_teams(game, env),
        "observation": _describe_features(env.layout.features),
        "actions": action_rows,
        "options": _describe_options(game.options),
        "players": [{"name": policy_name} for policy_name in policy_names],
    }


def _describe_teams(game: Game, env: Env) -> TableRows:
    agent_counts = np.bincount(env.team).tolist()
    if game.turn_based:
        team_names = ["landlord", "peasants"]
    elif len(agent_counts) > 1:
        team_names = ["red", "blue"]
    else:
        team_names = ["all"]
    return [
        {"team": team_name, "agents": agent_count}
        for team_name, agent_count in zip(team_names, agent_counts, strict=True)
    ]


def _describe_features(feature_names: Sequence[str]) -> TableRows:
    """Return one row per run of adjacent features whose names are equal up to the last dot."""
    rows = []
    start_index = 0
    split_names = [name.rpartition(".") for name in feature_names]
    for prefix, group in groupby(split_names, key=lambda parts: parts[0]):
        suffixes = [suffix for _, _, suffix in group]
        last_index = start_index + len(suffixes) - 1
        index_range = f"{start_index} to {last_index}" if len(suffixes) > 1 else str(start_index)
        rows.append({"index": index_range, "of": prefix, "features": ", ".join(suffixes)})
        start_index = last_index + 1
    return rows


def _describe_discrete_actions(env: Env) -> TableRows:
    return [
        {"head": head_name, "choices": ", ".join(choice_names)}
        for head_name, choice_names in env.get_choice_names().items()
    ]


def _describe_continuous_actions(env: Env) -> TableRows:
    return [
        {"head": name, "from": low, "to": high}
        for name, (low, high) in zip(_get_dimension_names(env), env.layout.bounds, strict=True)
    ]


def _get_dimension_names(env: Env) -> Sequence[str | int]:
    """Name each continuous action dimension after a discrete head or choice, or by its index."""
    dimension_count = len(env.layout.bounds)
    if len(env.choice_names) == dimension_count:
        return list(env.choice_names)
    all_choice_names = []
    for choice_names in env.choice_names.values():
        all_choice_names += map(str, choice_names)
    if len(all_choice_names) == dimension_count:
        return all_choice_names
    return range(dimension_count)


def _describe_doudizhu_moves() -> TableRows:
    """Return the range of move numbers of each kind of move, with the first move as an example."""
    from ..core.doudizhu.cards import get_move_kind, move_text
    from ..kernels.doudizhu.features import MOVE_COUNT

    rows = []
    for kind, group in groupby(range(MOVE_COUNT), key=get_move_kind):
        moves = list(group)
        rows.append({"from": moves[0], "to": moves[-1], "kind": kind, "first": move_text(moves[0])})
    return rows


def _describe_options(options_type: type) -> TableRows:
    """Describe the fields of a pydantic model, or of a dataclass with attribute docstrings."""
    descriptions = {}
    if issubclass(options_type, BaseModel):
        for name, field in options_type.model_fields.items():
            descriptions[name] = field.description or ""
            if field.default is not None and not isinstance(field.default, bool):
                descriptions[name] += f" The default is {field.default}."
    else:
        for attribute in parse_from_object(options_type).params:
            descriptions[attribute.arg_name] = attribute.description
    return [{"flag": format_flag(name), "meaning": text} for name, text in descriptions.items()]
