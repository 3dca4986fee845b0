"""`--config`: a TOML file whose keys are a command's flags."""

from collections.abc import Mapping
from typing import Any

from cyclopts import App, Argument, ArgumentCollection, Token
from cyclopts.config import Dict

from ..core.common.errors import UserError, match_choice, normalize_name
from ..core.common.files import expand_path
from ..core.common.toml_file import read_toml
from ..core.common.validation import check_unique_keys, get_field_types, validate_value
from ..core.game import Game
from ..core.storage.migrations import migrate_setting_name
from ..learner.config.inputs import resolve_config_paths
from ..learner.config.train_config import get_setting_types
from .flags import format_flag

# A key in the file is ignored if the command line gives the flag that it excludes.
EXCLUSIVE_FLAGS = {
    "minutes": "steps",
    "steps": "minutes",
    "stage": "scenario",
    "scenario": "stage",
    "each": "random",
    "random": "each",
}


def load_config_file(
    game: Game,
    command_key_types: Mapping[str, Any],
    app: App,
    commands: tuple[str, ...],
    arguments: ArgumentCollection,
) -> None:
    """A cyclopts config hook: take each flag that was not given from the `--config` file.

    A table is merged by key. Relative paths are resolved against the file's directory.
    `command_key_types` has the type of each key that is neither a setting nor a game option, or
    None for a key that the command reads itself.
    """
    annotations = get_setting_types() | get_field_types(game.options) | dict(command_key_types)
    for token in arguments["--config"].tokens:
        file_name = token.value
        values = {}
        for raw_key, value in read_config_file(file_name, game).items():
            key = match_choice(raw_key, annotations, f"key in {file_name}")
            if annotations[key] is None:
                continue
            excluded_key = EXCLUSIVE_FLAGS.get(key, "")
            if excluded_key in annotations and arguments[format_flag(excluded_key)].tokens:
                continue
            try:
                values[key] = validate_value(value, annotations[key], key)
            except UserError as error:
                raise UserError(f"{file_name}: {error}") from None
        values = resolve_config_paths(values, game, expand_path(file_name).parent)
        for key, value in values.items():
            if isinstance(value, dict):
                _add_table_entries(arguments[format_flag(key)], value, file_name)
        flag_values = {key.replace("_", "-"): value for key, value in values.items()}
        apply_values = Dict(flag_values, use_commands_as_keys=False, source=file_name)
        apply_values(app, commands, arguments)


def _add_table_entries(argument: Argument, table: dict[str, Any], file_name: str) -> None:
    """Complete a table that flags such as `--reward.kill` gave in part; cyclopts would not."""
    if not argument.tokens:
        return
    given_keys = {normalize_name(token.keys[0]) for token in argument.tokens if token.keys}
    for key, value in table.items():
        if normalize_name(key) not in given_keys:
            keyword = f"{argument.name}.{key}"
            argument.tokens.append(
                Token(keyword=keyword, value=str(value), source=file_name, keys=(key,))
            )


def read_config_file(file_name: str, game: Game) -> dict[str, Any]:
    """Return the top-level keys of a TOML file, with the current names of the settings."""
    contents = check_unique_keys(read_toml(expand_path(file_name)), file_name)
    return migrate_keys(contents, game, file_name)


def migrate_keys(table: Mapping[str, Any], game: Game, table_name: str) -> dict[str, Any]:
    """Return `table` with each format-1 setting renamed, unless it is also an option of `game`."""
    option_names = get_field_types(game.options)
    migrated = {}
    for raw_key, value in table.items():
        is_game_option = normalize_name(raw_key) in option_names
        key = raw_key if is_game_option else migrate_setting_name(raw_key)
        if normalize_name(key) in map(normalize_name, migrated):
            raise UserError(f"{table_name}: {key} is given twice, once by its old name")
        migrated[key] = value
    return migrated
