"""`train`: creates or reopens the run directory, and trains in it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from ..core.common.files import freeze_input_files
from ..core.registry import find_game
from ..core.storage.run_directory import create_run_directory, lock_run_directory, read_config
from .config.inputs import check_policy_names, inherit_init_options, remove_self_play_prefix
from .config.resolve import resolve_config
from .config.resolved import ResolvedConfig
from .config.resume import (
    find_run_to_resume,
    merge_resume_config,
    redirect_init_to_run,
    save_mutable_settings,
    serialize_config,
)
from .config.train_config import TrainConfig

if TYPE_CHECKING:
    from .runner import Runner


def train(config: TrainConfig) -> Path:
    """Train until the budget is used or Ctrl-C is pressed, and return the run directory."""
    if not config.resume:
        check_policy_names(config)
        config = inherit_init_options(config, [config.init])
    return start_or_resume_run(remove_self_play_prefix(config))


def start_or_resume_run(config: TrainConfig) -> Path:
    """Train with a config whose policy names are checked and whose options are complete."""
    if config.resume:
        return _resume_run(config)
    resolved_config = resolve_config(config)
    from .device_selection import select_device  # imports torch

    return _start_run(select_device(resolved_config, set(config.get_explicit_settings())))


def _start_run(config: ResolvedConfig) -> Path:
    stored_config = serialize_config(config)
    with (
        create_run_directory(config.run.out, config.game, stored_config) as run_directory,
        _create_runner(config, run_directory) as runner,
    ):
        runner.train()
    return run_directory


def _resume_run(requested_config: TrainConfig) -> Path:
    run_directory = find_run_to_resume(requested_config)
    with lock_run_directory(run_directory):
        config = merge_resume_config(requested_config, run_directory)
        from .device_selection import select_resumed_device  # imports torch

        config = select_resumed_device(config, read_config(run_directory).get("device", "cpu"))
        with _create_runner(redirect_init_to_run(config, run_directory), run_directory) as runner:
            if runner.progress < 1:  # a budget that is already used is not stored
                save_mutable_settings(config, run_directory)
            runner.train()
    return run_directory


@contextmanager
def _create_runner(config: ResolvedConfig, run_directory: Path) -> Iterator["Runner"]:
    # These modules import torch, which `--help` must not load.
    from ..core.common.cuda import report_device_memory
    from .factory import create_learner
    from .runner import Runner

    # A later stage creates its envs only when it starts, by which time a file may have been edited.
    game = find_game(config.game)
    input_paths = {path for task in config.tasks for path in game.list_files(task.options)}
    with (
        freeze_input_files(input_paths),
        report_device_memory("lower --rollout or --minibatch"),
        create_learner(config, run_directory) as learner,
    ):
        yield Runner(learner, config, run_directory)
