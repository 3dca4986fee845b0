"""The files and runs that a config names: where they are, and whether they have changed."""

import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from ...core.common.errors import UserError, normalize_name
from ...core.common.files import FileChecksums, compute_file_checksums, expand_path
from ...core.envs.base import is_external_game
from ...core.game import Game
from ...core.policy_loader import (
    check_policy_name,
    find_policy_file,
    find_user_policy,
    is_game_policy,
    is_self_play,
)
from ...core.registry import find_game
from ...core.run_options import inherit_shared_run_options
from ...core.storage.run_directory import (
    find_policy_in_directory,
    format_explicit_path,
    resolve_policy_path,
)
from .resolved import ResolvedConfig
from .train_config import TrainConfig

POLICY_SETTINGS = ("opponent", "init")
_CURRICULUM_SETTINGS = {"start_stage", "stage_budget"}


def resolve_config_paths(values: Mapping[str, Any], game: Game, directory: Path) -> dict[str, Any]:
    """Return the settings and options of a config file, with paths starting from `directory`."""
    resolved_values = game.resolve_paths(dict(values), directory)
    if values.get("out"):
        resolved_values["out"] = directory / expand_path(values["out"])
    for setting in POLICY_SETTINGS:
        name = values.get(setting)
        if not name:
            continue
        if not is_game_policy(name, game.name) and not _get_self_play_mode(name, game):
            resolved_values[setting] = resolve_policy_path(name, directory)
        elif "/" not in name and (path := find_policy_in_directory(name, directory)):
            raise UserError(
                f"{setting} {name!r} is ambiguous; write {game.name}/{name} for the game's, or "
                f"{path} for yours"
            )
    return resolved_values


def check_policy_names(config: TrainConfig) -> None:
    """Raise a `UserError` if a policy that `config` names is both the game's and a user's."""
    game = find_game(config.game)
    for name in (config.opponent, config.init):
        check_policy_name(name, game.name)
    if config.opponent and is_self_play(config.opponent):
        if path := find_user_policy(config.opponent):
            raise UserError(
                f"{config.opponent!r} is ambiguous; write {game.name}/{config.opponent} for "
                f"self-play, or {format_explicit_path(path)} for your policy"
            )
    elif not config.opponent:
        for name in game.list_policies(config.options):
            check_policy_name(name, game.name)


def remove_self_play_prefix(config: TrainConfig) -> TrainConfig:
    """Replace the opponent `GAME/self` or `GAME/league`, and any other spelling, by its mode."""
    mode = _get_self_play_mode(config.opponent or "", find_game(config.game))
    return config.replace_settings(opponent=mode) if mode else config


def inherit_init_options(config: TrainConfig, init_names: Iterable[str | None]) -> TrainConfig:
    """Return `config` with its options overriding those of the runs among `init_names`.

    A curriculum setting asks for the curriculum, so then a run's single scenario is not inherited.
    """
    game = find_game(config.game)
    options = inherit_shared_run_options(game.name, init_names, config.options)
    if config.model_fields_set & _CURRICULUM_SETTINGS and not game.training.tasks(options):
        return config
    return config.replace_settings(options=options)


def compute_input_checksums(config: ResolvedConfig) -> FileChecksums:
    """Return the checksums of the user's files that a run reads but does not contain."""
    game = find_game(config.game)
    paths = []
    policy_names = [config.run.opponent, config.network.init]
    for task in config.tasks:
        paths += game.list_files(task.options)
        if not config.run.opponent or is_self_play(config.run.opponent):
            policy_names += game.list_policies(task.options)
    if is_external_game(config.game):
        module = sys.modules.get(config.game.partition(":")[0].strip())
        paths.append(Path(getattr(module, "__file__", None) or ""))
    return compute_file_checksums(paths) | compute_policy_checksums(policy_names, game.name)


def compute_policy_checksums(names: Iterable[str | None], game: str) -> FileChecksums:
    """Return the checksums of those of the policies `names` that are a user's files."""
    paths = [
        find_policy_file(name, game)
        for name in names
        if name and not is_self_play(name) and not is_game_policy(name, game)
    ]
    return compute_file_checksums(filter(None, paths))


def _get_self_play_mode(opponent: str, game: Game) -> str | None:
    mode = normalize_name(opponent).removeprefix(normalize_name(f"{game.name}/"))
    return mode if is_self_play(mode) else None
