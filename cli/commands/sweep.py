"""`furball sweep`."""

import signal
from collections.abc import Collection
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter
from pydantic import Field

from ...core.common.console import print_progress
from ...core.common.errors import UserError, normalize_name
from ...core.common.files import expand_path
from ...core.common.processes import get_available_signals, quote_command
from ...core.common.validation import get_set_fields, validate_value
from ...core.registry import find_game
from ...core.storage.run_directory import find_unused_run_directory
from ...learner.config.train_config import TrainConfig
from ...learner.sweep.scheduler import Sweep
from ...learner.sweep.search import MAX_COMBINATION_COUNT, generate_trial_parameters, parse_axes
from ..common import NO_GAME_OPTIONS, GameOptionFlags, JsonFlag
from ..config_file import EXCLUSIVE_FLAGS, migrate_keys, read_config_file
from ..flags import NO_SETTINGS, TrainingSettings
from ..sweep_results import report_sweep_results

Count = Annotated[int, Field(ge=1, le=MAX_COMBINATION_COUNT)]
# The type of each TOML key that only this command has. It reads `vary` itself.
SWEEP_CONFIG_KEYS = {
    "seeds": Count,
    "each": bool,
    "random": Count,
    "jobs": Count,
    "games": int,
    "cross_play": bool,
    "vary": None,
}


def run_sweep(
    game: str,
    /,
    *,
    vary: Annotated[list[str] | None, Parameter(consume_multiple=True)] = None,
    seeds: int = 3,
    each: bool = False,
    random: int | None = None,
    jobs: int | None = None,
    games: int = 1000,
    cross_play: bool = False,
    config: Path | None = None,
    as_json: JsonFlag = False,
    settings: TrainingSettings = NO_SETTINGS,
    options: GameOptionFlags = NO_GAME_OPTIONS,
    command_line_keys: Collection[str] = (),
) -> None:
    """Train combinations of settings on several seeds, and rank them on held-out episodes.

    Repeating the command with the same --out runs only the trials that are not finished.

    Parameters
    ----------
    game
        The game, as for `furball train`.
    vary
        The settings or game options to vary, with their values, as in tau=0.01,0.1. With --random,
        a range is also allowed, as in learning_rate=1e-4:1e-2.
    seeds
        The number of seeds for each combination. They count up from --seed.
    each
        Vary one setting at a time, instead of training the full grid.
    random
        Random search: sample this many combinations, instead of training the full grid.
    jobs
        The number of trials that run in parallel. The default is the core count over --threads.
    games
        The number of episodes in each evaluation.
    cross_play
        Also evaluate each combination against each other one, in a game with two teams.
    config
        A TOML file with these flags as keys, and a table [vary]. Command-line flags override it.
    """
    for name, count in {"seeds": seeds, "random": random, "jobs": jobs}.items():
        if count is not None:
            validate_value(count, Count, name)
    if each and random:
        raise UserError("give --each or --random, not both")
    base_config = _create_base_config(TrainConfig(game, get_set_fields(options), **settings))

    axes = parse_axes(game, _parse_vary_flags(vary or []))
    axis_directories = {}
    if config is not None:
        # With --each, a fixed value is the baseline that the varied values are compared with.
        overridden_keys = {*axes, *(() if each else command_line_keys)}
        overridden_keys |= {EXCLUSIVE_FLAGS.get(key, key) for key in overridden_keys}
        file_axes = parse_axes(game, _read_vary_table(config, game))
        file_axes = {name: axis for name, axis in file_axes.items() if name not in overridden_keys}
        axis_directories = dict.fromkeys(file_axes, expand_path(config).parent)
        axes = file_axes | axes
    combinations = generate_trial_parameters(
        axes, is_one_at_a_time=each, sample_count=random, seed=base_config.seed
    )
    sweep = Sweep(base_config, combinations, seeds, games, axis_directories)
    if cross_play:
        _check_cross_play(sweep)
    _run_trials(sweep, jobs)
    report_sweep_results(sweep, has_cross_play=cross_play, as_json=as_json)


def _create_base_config(config: TrainConfig) -> TrainConfig:
    """Choose the sweep directory. A sweep always resumes, so --resume only requires --out."""
    if config.resume and not config.out:
        raise UserError("--resume requires --out, the directory of the sweep")
    directory = expand_path(config.out) if config.out else find_unused_run_directory("sweep")
    return config.replace_settings(out=directory, resume=False)


def _read_vary_table(path: Path, game_name: str) -> dict[str, Any]:
    """Return the file's [vary] table, with a dotted name for each entry of a nested table."""
    game = find_game(game_name)
    contents = {
        normalize_name(key): value for key, value in read_config_file(str(path), game).items()
    }
    vary_table = validate_value(contents.get("vary", {}), dict[str, Any], "vary")
    raw_axes = {}
    for name, values in migrate_keys(vary_table, game, "vary").items():
        if isinstance(values, dict):
            raw_axes |= {f"{name}.{key}": entry_values for key, entry_values in values.items()}
        else:
            raw_axes[name] = values
    return raw_axes


def _parse_vary_flags(assignments: list[str]) -> dict[str, str]:
    raw_axes: dict[str, str] = {}
    for assignment in assignments:
        name, _, values = assignment.partition("=")
        if not values.strip():
            raise UserError(
                f"--vary takes a name and its values, as in tau=0.01,0.1, not {assignment!r}"
            )
        if normalize_name(name) in map(normalize_name, raw_axes):
            raise UserError(
                f"--vary names {name.strip()} twice; list its values once, as in width=64,128"
            )
        raw_axes[name.strip()] = values
    return raw_axes


def _check_cross_play(sweep: Sweep) -> None:
    baselines = list(sweep.baselines.values())
    if len(baselines) != 1 or not baselines[0]["opponent"]:
        raise UserError("--cross-play requires a game with two teams, whose options are not varied")


def _run_trials(sweep: Sweep, job_count: int | None) -> None:
    from ...kernels.cpu.threads import get_max_threads  # imports numba

    core_count = get_max_threads()
    thread_count = sweep.base_config.threads
    trial_count = len(sweep.groups) * len(sweep.seeds)
    if job_count is None:
        job_count = max(core_count // (thread_count or 1), 1)
    job_count = min(job_count, trial_count)
    if thread_count is None:
        thread_count = max(core_count // job_count, 1)
    print_progress(
        f"{trial_count} trials, {job_count} at a time; to resume later, add "
        f"--out {quote_command(str(sweep.directory))}"
    )
    # Raising KeyboardInterrupt lets `run_trials` stop the subprocesses.
    for signal_number in get_available_signals("SIGTERM", "SIGHUP", "SIGBREAK"):
        signal.signal(signal_number, signal.default_int_handler)
    sweep.run_trials(job_count, thread_count, print_progress)
