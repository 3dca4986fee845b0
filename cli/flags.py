"""Turns the training settings and a game's options into command-line flags.

The flags depend on the game, so the game is found in the arguments before they are parsed.
"""

import inspect
from collections.abc import Callable, Collection, Mapping, Sequence
from copy import copy
from functools import wraps
from itertools import pairwise
from types import MappingProxyType, NoneType
from typing import Annotated, Any, Literal, get_args, get_origin, get_type_hints

from cyclopts import App, ArgumentCollection, Group, Parameter
from pydantic import BaseModel
from pydantic.fields import FieldInfo

from ..core.common.errors import UserError, normalize_name
from ..core.common.validation import get_field_types, validate_value
from ..core.game import Game
from ..core.policy_loader import check_policy_name
from ..core.registry import BUILTIN_GAMES, find_game
from ..core.storage.migrations import reject_renamed_setting
from ..core.storage.run_directory import read_config, split_run_name
from ..learner.config.fields import AlgorithmName
from ..learner.config.resolve import get_game_defaults
from ..learner.config.resolved import list_used_settings
from ..learner.config.train_config import SECTIONS, SETTING_FIELDS

TRAINING_COMMANDS = ("train", "sweep")
GAME_OPTIONS_TITLE = "Game options"
POLICY_FLAGS = ("--policy", "--opponent", "--wingmen")

Command = Callable[..., None]
# The settings that were given as flags or in the `--config` file, as keywords of `TrainConfig`.
TrainingSettings = Mapping[str, Any]
NO_SETTINGS: TrainingSettings = MappingProxyType({})


class GivenKeys:
    """The names of the flags that have values, such as `time_limit` and `reward.kill`."""

    def __init__(self) -> None:
        self.command_line: set[str] = set()
        self.any_source: set[str] = set()  # includes the `--config` file

    def record_arguments(
        self, app: App, commands: tuple[str, ...], arguments: ArgumentCollection
    ) -> None:
        """A cyclopts config hook, which must be the last one."""
        for argument in arguments:
            for token in argument.tokens:
                key = normalize_name(".".join([argument.name.removeprefix("--"), *token.keys]))
                self.any_source.add(key)
                if token.source == "cli":
                    self.command_line.add(key)


def format_flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def find_game_argument(arguments: Sequence[str], commands: Collection[Command]) -> Game:
    """Return the game of the first positional argument that names a game or a run; else air."""
    for previous_argument, argument in pairwise(arguments):
        if argument.startswith("-") or _takes_value(previous_argument, commands):
            continue
        if normalize_name(argument) in BUILTIN_GAMES:
            return find_game(argument)
        run_directory, _ = split_run_name(argument)
        if run_directory is not None:
            game_name = read_config(run_directory)["game"]
            if game_name in BUILTIN_GAMES:  # a stored file never selects code to import
                return find_game(game_name)
        elif normalize_name(argument).partition("/")[0] in BUILTIN_GAMES:  # GAME/POLICY
            return find_game(argument.partition("/")[0])
        elif argument.partition(":")[2].isidentifier():  # package.module:name
            return find_game(argument)
    return find_game("air")


def reject_renamed_flags(arguments: Sequence[str], game: Game) -> None:
    """Raise a `UserError` that gives the new flag, if a training command has a format-1 flag."""
    if not arguments or arguments[0] not in TRAINING_COMMANDS:
        return
    option_names = get_field_types(game.options)
    for argument in arguments:
        name = normalize_name(argument.removeprefix("--").partition("=")[0])
        if argument.startswith("--") and name not in option_names:
            reject_renamed_setting(name, as_flag=True)


def get_help_defaults(game: Game, arguments: Sequence[str]) -> dict[str, Any]:
    """Return the settings that `--help` lists, with their defaults for the game and `--algo`."""
    if "--help" not in arguments and "-h" not in arguments:
        return {}
    defaults = get_game_defaults(
        game, game.add_declared_defaults({}), _find_algorithm_argument(arguments)
    )
    return {
        name: defaults.get(name, SETTING_FIELDS[name].default)
        for name in list_used_settings(defaults["algo"])
    }


def add_config_flags(
    command: Command, options_type: type, help_defaults: Mapping[str, Any], given_keys: GivenKeys
) -> Command:
    """Return `command` with one flag for each field in place of `settings` and `options`.

    The command receives only the flags that were given: `settings` as a dict, and `options` as an
    instance of `options_type`, which is a pydantic model or a dataclass. A parameter
    `command_line_keys` receives `given_keys.command_line`.
    """
    signature = inspect.signature(command)
    if "options" not in signature.parameters:
        return command
    option_names = get_field_types(options_type).keys()
    conflicting_names = option_names & {*signature.parameters, *SETTING_FIELDS, "json"}
    if conflicting_names:
        raise UserError(
            f"the game's option {min(conflicting_names)} is also one of Furball's flags; rename it"
        )

    has_settings = "settings" in signature.parameters
    parameters = [
        parameter
        for name, parameter in signature.parameters.items()
        if name not in ("settings", "options", "command_line_keys")
    ]
    parameters += _create_option_parameters(options_type)
    if has_settings:
        parameters += _create_setting_parameters(help_defaults)

    @wraps(command)
    def run_command(*arguments: Any, **keywords: Any) -> None:
        if has_settings:
            keywords["settings"] = _pop_keywords(keywords, SETTING_FIELDS)
        if "options" not in keywords:  # cyclopts has already built a dataclass that had flags
            option_values = _pop_keywords(keywords, option_names)
            keywords["options"] = validate_value(option_values, options_type)
        if not issubclass(options_type, BaseModel):
            keywords["options"] = _clear_defaults(keywords["options"], given_keys.any_source)
        if "command_line_keys" in signature.parameters:
            keywords["command_line_keys"] = given_keys.command_line
        command(*arguments, **keywords)

    vars(run_command)["__signature__"] = signature.replace(parameters=parameters)
    run_command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    del run_command.__wrapped__  # or cyclopts would inspect the original signature
    return run_command


def normalize_tokens(app: App, commands: tuple[str, ...], arguments: ArgumentCollection) -> None:
    """A cyclopts config hook: read choices and integers as they are read from files.

    Without it, cyclopts would reject `--algo PPO`, and would round `--games 1.5`.
    """
    for argument in arguments:
        annotation = argument.hint
        if NoneType in get_args(annotation):
            annotation = get_args(annotation)[0]
        for token_index, token in enumerate(argument.tokens):
            if get_origin(annotation) is Literal:
                choice = validate_value(token.value, annotation, argument.name)
                argument.tokens[token_index] = token.evolve(value=choice)
            elif annotation is int and not _is_integer(token.value):
                raise UserError(f"{argument.name} must be a whole number, not {token.value}")


def check_policy_flags(
    game: Game, app: App, commands: tuple[str, ...], arguments: ArgumentCollection
) -> None:
    """A cyclopts config hook: refuse a name that is both a game's policy and a user's run."""
    for argument in arguments:
        if argument.name in POLICY_FLAGS:
            for token in argument.tokens:
                check_policy_name(token.value, game.name)


def _takes_value(argument: str, commands: Collection[Command]) -> bool:
    """Return whether the next argument is the value of `argument`."""
    if not argument.startswith("--") or "=" in argument:
        return False
    annotations = [(name, field.annotation) for name, field in SETTING_FIELDS.items()]
    for owner in (*commands, *(find_game(name).options for name in BUILTIN_GAMES)):
        annotations += get_type_hints(owner).items()
    switches = {
        format_flag(name) for name, annotation in annotations if annotation in (bool, bool | None)
    }
    return argument not in switches | {"--help", "--json"}


def _find_algorithm_argument(arguments: Sequence[str]) -> AlgorithmName | None:
    words = []
    for argument in arguments:
        words += argument.split("=")
    for flag, value in pairwise(words):
        if flag == "--algo":
            return validate_value(value, AlgorithmName, "algo")
    return None


def _create_setting_parameters(help_defaults: Mapping[str, Any]) -> list[inspect.Parameter]:
    """Return a parameter for every setting. `--help` lists only those in `help_defaults`."""
    groups: dict[str, Group] = {}
    parameters: dict[str, inspect.Parameter] = {}
    for section_type in SECTIONS:
        title = section_type.help_title
        group = groups.setdefault(title, Group(title, sort_key=len(groups)))
        for name, field in section_type.model_fields.items():
            default = help_defaults.get(name, field.default)
            is_visible = name in help_defaults
            parameters[name] = _create_parameter(name, field, default, group, is_visible)
    return list(parameters.values())


def _create_option_parameters(options_type: type) -> list[inspect.Parameter]:
    group = Group(GAME_OPTIONS_TITLE, sort_key=len(SECTIONS))
    if issubclass(options_type, BaseModel):
        return [
            _create_parameter(name, field, field.default, group, is_visible=True)
            for name, field in options_type.model_fields.items()
        ]
    if not get_field_types(options_type):
        return []
    # cyclopts expands a dataclass itself, with its attribute docstrings as the help texts.
    annotation = Annotated[options_type, Parameter(name="*", group=group)]
    return [
        inspect.Parameter(
            "options", inspect.Parameter.KEYWORD_ONLY, default=options_type(), annotation=annotation
        )
    ]


def _create_parameter(
    name: str, field: FieldInfo, default: Any, group: Group, is_visible: bool
) -> inspect.Parameter:
    """`default` is only displayed: cyclopts does not pass a flag that was not given."""
    flag = Parameter(help=field.description, group=group, show=is_visible)
    return inspect.Parameter(
        name,
        inspect.Parameter.KEYWORD_ONLY,
        default=default,
        annotation=Annotated[field.annotation, flag],
    )


def _clear_defaults(options: Any, given_keys: Collection[str]) -> Any:
    """Copy a dataclass with None for the fields not given, so that they override no run's."""
    given_names = {key.partition(".")[0] for key in given_keys}
    cleared_options = copy(options)
    for name in get_field_types(type(options)):
        if normalize_name(name) not in given_names:
            object.__setattr__(cleared_options, name, None)  # the class may be frozen
    return cleared_options


def _pop_keywords(keywords: dict[str, Any], names: Collection[str]) -> dict[str, Any]:
    return {name: keywords.pop(name) for name in names if name in keywords}


def _is_integer(text: str) -> bool:
    try:
        return float(text).is_integer()
    except ValueError:
        return False
