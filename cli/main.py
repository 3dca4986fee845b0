"""The entry point: the table of commands, and the conversion of errors to exit statuses."""

import errno
import re
import sys
from collections.abc import Callable, Sequence
from functools import partial
from importlib.metadata import version
from io import TextIOWrapper
from typing import NoReturn

from cyclopts import App, CycloptsError, Parameter
from pydantic import ValidationError

from ..core.common.console import discard_output, print_progress
from ..core.common.errors import UserError
from ..core.common.files import check_utf8
from ..core.common.validation import validate_value
from .commands.bench import run_benchmark
from .commands.compile import compile_kernels
from .commands.diagnose import diagnose_run
from .commands.evaluate import evaluate_policy, get_evaluation_options_type
from .commands.listing import list_topics
from .commands.play import open_menu, play_game
from .commands.profile import profile_game
from .commands.report import create_report
from .commands.serve import serve_policy
from .commands.sweep import SWEEP_CONFIG_KEYS, run_sweep
from .commands.tournament import run_tournament
from .commands.train import train_policy
from .commands.watch import watch_game
from .config_file import load_config_file
from .flags import (
    GivenKeys,
    add_config_flags,
    check_policy_flags,
    find_game_argument,
    get_help_defaults,
    normalize_tokens,
    reject_renamed_flags,
)

COMMANDS: dict[str, Callable[..., None]] = {
    "train": train_policy,
    "sweep": run_sweep,
    "eval": evaluate_policy,
    "tournament": run_tournament,
    "diagnose": diagnose_run,
    "report": create_report,
    "watch": watch_game,
    "play": play_game,
    "serve": serve_policy,
    "bench": run_benchmark,
    "profile": profile_game,
    "compile": compile_kernels,
    "list": list_topics,
}
# The commands that take --config, with the file's keys other than settings and options.
_EXTRA_CONFIG_KEYS = {"train": {}, "sweep": SWEEP_CONFIG_KEYS}

# torch reports a failed allocation on the CPU as a RuntimeError with this text.
_TORCH_ALLOCATION_PATTERN = re.compile("DefaultCPUAllocator|bad_alloc")
_OUT_OF_MEMORY_MESSAGE = "out of memory; lower --envs, --rollout or --minibatch"

USER_ERROR_STATUS = 2
INTERRUPT_STATUS = 130  # 128 + SIGINT, as shells report it


def build_app(arguments: Sequence[str]) -> App:
    """Return the parser, with the options of the game that `arguments` names as flags."""
    app = App(
        name="furball",
        help=(
            "Batched multi-agent environments, and reinforcement learning that solves them on a "
            "laptop CPU.\n\nWith no command, furball opens its graphical menu. "
            "`furball COMMAND GAME --help` includes that game's options."
        ),
        version=lambda: version("furball"),
        default_parameter=Parameter(negative=()),
        help_format="plaintext",
        result_action="return_value",
        suppress_keyboard_interrupt=False,
    )
    game = find_game_argument(arguments, COMMANDS.values())
    reject_renamed_flags(arguments, game)
    help_defaults = get_help_defaults(game, arguments)
    for name, command in COMMANDS.items():
        options_type = get_evaluation_options_type(game) if name == "eval" else game.options
        parser_hooks: list[Callable[..., None]] = [normalize_tokens]
        if name in _EXTRA_CONFIG_KEYS:
            parser_hooks.append(partial(load_config_file, game, _EXTRA_CONFIG_KEYS[name]))
        else:  # training checks its policies itself
            parser_hooks.append(partial(check_policy_flags, game))
        given_keys = GivenKeys()
        parser_hooks.append(given_keys.record_arguments)
        command_with_flags = add_config_flags(command, options_type, help_defaults, given_keys)
        app.command(command_with_flags, name=name, config=parser_hooks)
    return app


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command. A user's error prints one line and exits with USER_ERROR_STATUS."""
    if arguments is None:
        arguments = sys.argv[1:]
    _configure_output_encoding()
    try:
        for argument in arguments:
            check_utf8(argument)
        if arguments or not open_menu():
            app = build_app(arguments)
            app(arguments, exit_on_error=False, print_error=False)
        sys.stdout.flush()
    except UserError as error:
        _exit_with_error(str(error))
    except CycloptsError as error:
        _exit_with_error(_format_parser_error(error))
    except MemoryError:
        _exit_with_error(_OUT_OF_MEMORY_MESSAGE)
    except RuntimeError as error:
        if not _TORCH_ALLOCATION_PATTERN.search(str(error)):
            raise
        _exit_with_error(_OUT_OF_MEMORY_MESSAGE)
    except OSError as error:
        # The reader may have exited, as in `furball list | head`, or the terminal may have hung up.
        if error.errno in (errno.EPIPE, errno.EIO) and _is_stdout_closed():
            discard_output(sys.stdout)
        else:
            _exit_with_error(
                f"{error.filename}: {error.strerror}" if error.filename else str(error)
            )
    except KeyboardInterrupt:
        sys.exit(INTERRUPT_STATUS)


def _configure_output_encoding() -> None:
    """Write UTF-8 except to a terminal, and escape the characters that cannot be encoded."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, TextIOWrapper):
            encoding = stream.encoding if stream.isatty() else "utf-8"
            stream.reconfigure(encoding=encoding, errors="backslashreplace")


def _is_stdout_closed() -> bool:
    """Tell a closed standard output from another broken pipe, such as one of a user's env."""
    try:
        print(flush=True)
    except OSError:
        return True
    return False


def _format_parser_error(error: CycloptsError) -> str:
    """Replace pydantic's multi-line report, which cyclopts quotes, with `validate_value`'s line."""
    argument = error.argument
    if argument is not None and isinstance(error.__cause__, ValidationError):
        try:
            validate_value(argument.value, argument.field_info.annotation, argument.name)
        except UserError as user_error:
            return str(user_error)
    return str(error)


def _exit_with_error(message: str) -> NoReturn:
    single_line = " ".join(message.split())
    print_progress(f"furball: {single_line}")
    sys.exit(USER_ERROR_STATUS)
