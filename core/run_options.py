"""The scenario in which a run's policy plays by default: the game options that it trained with."""

from collections.abc import Iterable
from os import PathLike
from pathlib import Path

from .common.errors import UserError
from .common.files import compute_file_checksums, find_changed_file
from .game import Game, Options, merge_options
from .policy_loader import find_policy_file, is_self_play, read_run_options
from .registry import find_game, list_games
from .storage.run_directory import find_policy_run, read_config, read_file_checksums


def inherit_run_options(
    game: str, policies: Iterable[object], options: Options, *, keeps_reward: bool = False
) -> Options:
    """Return the options of the first run among `policies`, overridden by `options`.

    A policy that was saved after a curriculum stage has that stage's options. A run's reward
    options are omitted unless `keeps_reward`, so that the returns of runs are comparable.
    """
    game_spec = find_game(game)
    for policy_path, run_directory in _list_run_policies(game_spec, policies):
        return _merge_run_options(game_spec, run_directory, options, policy_path.stem, keeps_reward)
    return options


def inherit_shared_run_options(game: str, policies: Iterable[object], options: Options) -> Options:
    """Return the options that all runs among `policies` have, once `options` override them."""
    game_spec = find_game(game)
    runs_by_scenario: dict[str, Path] = {}
    shared_options = options
    for _, run_directory in _list_run_policies(game_spec, policies):
        shared_options = _merge_run_options(game_spec, run_directory, options)
        runs_by_scenario.setdefault(game_spec.describe_scenario(shared_options), run_directory)
    if len(runs_by_scenario) > 1:
        runs = [f"{run} ({scenario})" for scenario, run in runs_by_scenario.items()]
        raise UserError(
            f"{runs[0]} and {runs[1]} were trained on different scenarios; give the game options "
            "of the scenario to play"
        )
    return shared_options


def _list_run_policies(game: Game, policies: Iterable[object]) -> list[tuple[Path, Path]]:
    """Return the file and the run directory of each name that is a policy of a run of `game`."""
    run_policies = []
    for policy in policies:
        if not policy or not isinstance(policy, str | PathLike):
            continue
        if isinstance(policy, str) and is_self_play(policy):
            continue
        policy_path = find_policy_file(policy, game.name)
        run_directory = find_policy_run(policy_path) if policy_path else None
        if policy_path is None or run_directory is None:
            continue
        run_game = read_config(run_directory)["game"]
        if run_game in list_games() and find_game(run_game).name == game.name:
            run_policies.append((policy_path, run_directory))
    return run_policies


def _merge_run_options(
    game: Game,
    run_directory: Path,
    options: Options,
    stage_name: str = "",
    keeps_reward: bool = False,
) -> Options:
    options = {name: value for name, value in options.items() if value is not None}
    if options.keys() & game.scenario_options:
        return options
    run_options = read_run_options(run_directory)
    options_by_stage = {stage.name: stage.options for stage in game.list_stages(run_options)}
    run_options = options_by_stage.get(stage_name, run_options)
    if not keeps_reward:
        run_options = game.remove_reward_options(run_options)
    merged_options = merge_options(run_options, options)

    # A file that `options` name is played as it is now.
    inherited_options = {name: run_options[name] for name in run_options.keys() - options.keys()}
    inherited_paths = game.list_files(inherited_options)
    check_run_files(run_directory, set(inherited_paths) & set(game.list_files(merged_options)))
    return merged_options


def check_run_files(run_directory: Path, paths: Iterable[Path]) -> None:
    """Raise a `UserError` if one of `paths` is an input of the run that has changed since."""
    stored_checksums = read_file_checksums(run_directory)
    changed_path = find_changed_file(stored_checksums, compute_file_checksums(paths))
    if changed_path:
        raise UserError(
            f"{changed_path} has changed since {run_directory} started; restore it, or give the "
            "game options of the scenario to play"
        )
