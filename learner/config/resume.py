"""Writes a run's settings to `config.json`, and reads them back to resume the run."""

from pathlib import Path
from typing import Any

from ...core.common.errors import UserError
from ...core.common.files import find_changed_file
from ...core.game import merge_options
from ...core.policy_loader import resolve_policy_name
from ...core.registry import find_game, get_canonical_name
from ...core.storage.run_directory import (
    CHECKPOINT_FILE,
    POLICY_FILE,
    RUNS_DIRECTORY,
    find_run,
    has_trained_weights,
    list_runs,
    read_config,
    read_file_checksums,
    write_config,
)
from .inputs import POLICY_SETTINGS, compute_input_checksums
from .resolve import resolve_config
from .resolved import ResolvedConfig, ResolvedPPOConfig
from .sections import is_local_cluster
from .train_config import SETTING_FIELDS, TrainConfig

# The settings that may change when a run is resumed.
MUTABLE_SETTINGS = (
    "minutes",
    "steps",
    "threads",
    "device",
    "learning_rate",
    "muon_learning_rate",
    "critic_learning_rate",
    "early_stop_fraction",
    "eval_fraction",
    "workers",
    "ray_address",
    "worker_timeout",
)


def serialize_config(config: ResolvedConfig) -> dict[str, Any]:
    """Return the contents of `config.json`, which are valid from any working directory.

    Functions cannot be stored, so `rewards` lists their names and `network` is a boolean.
    """
    has_custom_network = (
        isinstance(config, ResolvedPPOConfig) and config.network_factory is not None
    )
    return {
        "game": config.game,
        "options": find_game(config.game).resolve_paths(config.options),
        **_serialize_settings(config.get_settings(), config.game),
        "resume": False,
        "rewards": list(config.rewards),
        "network": has_custom_network,
        "files": compute_input_checksums(config),
    }


def find_run_to_resume(config: TrainConfig) -> Path:
    """Return the run that `config.out` names, or else the game's latest run with a checkpoint."""
    run_directory = find_run(config.out) if config.out else _find_latest_run(config.game)
    if run_directory is None:
        raise UserError(
            f"there is no run to resume in {config.out or RUNS_DIRECTORY}; remove --resume"
        )
    return run_directory


def merge_resume_config(config: TrainConfig, run_directory: Path) -> ResolvedConfig:
    """Return the run's stored settings, updated with the `MUTABLE_SETTINGS` of `config`.

    Any other setting that `config` gives must equal the stored one.
    """
    if not (run_directory / CHECKPOINT_FILE).exists() and has_trained_weights(run_directory):
        raise UserError(
            f"{run_directory} has no {CHECKPOINT_FILE}; start a new run from it with --init"
        )
    stored = read_config(run_directory)
    stored.pop("files", None)
    _check_functions(config, stored, run_directory)
    _check_unchanged("game", get_canonical_name(config.game), stored["game"], run_directory)
    stored["options"] = _merge_options(config, stored["options"], run_directory)
    settings = _merge_settings(config, stored, run_directory)
    settings["rewards"] = config.rewards
    settings["network"] = config.network
    resolved_config = resolve_config(TrainConfig(**settings))
    # After the first checkpoint, the weights no longer come from `init`.
    has_checkpoint = (run_directory / CHECKPOINT_FILE).exists()
    input_config = (
        resolved_config.replace_settings(init=None) if has_checkpoint else resolved_config
    )
    checksums = compute_input_checksums(input_config)
    if changed_path := find_changed_file(read_file_checksums(run_directory), checksums):
        raise UserError(
            f"{changed_path} has changed since {run_directory} started; restore it, or start a "
            f"new run with --init {run_directory} and the same game options"
        )
    return resolved_config


def save_mutable_settings(config: ResolvedConfig, run_directory: Path) -> None:
    """Update `config.json` with what a resumed run may have changed."""
    stored = read_config(run_directory)
    for name, value in config.get_settings().items():
        if name in (*MUTABLE_SETTINGS, "rollout", "minibatch"):  # those two follow the device
            stored[name] = value
    stored["options"] = config.options
    write_config(run_directory, stored)


def redirect_init_to_run(config: ResolvedConfig, run_directory: Path) -> ResolvedConfig:
    """Take the architecture from the run's latest policy, so that the `init` file may be gone."""
    policy_path = run_directory / POLICY_FILE
    if config.network.init and (run_directory / CHECKPOINT_FILE).exists() and policy_path.exists():
        return config.replace_settings(init=str(policy_path))
    return config


def _find_latest_run(game_name: str) -> Path | None:
    for run_directory in reversed(list_runs(CHECKPOINT_FILE)):
        if read_config(run_directory)["game"] == get_canonical_name(game_name):
            return run_directory
    return None


def _serialize_settings(settings: dict[str, Any], game_name: str) -> dict[str, Any]:
    """Return `settings` as JSON would read them back, with absolute paths to policies."""
    serialized = dict(settings)
    for name in POLICY_SETTINGS:
        if settings.get(name):
            serialized[name] = resolve_policy_name(settings[name], game_name)
    if "league" in settings:
        serialized["league"] = list(settings["league"])
    return serialized


def _check_functions(config: TrainConfig, stored: dict[str, Any], run_directory: Path) -> None:
    has_same_rewards = stored.get("rewards") == list(config.rewards)
    has_same_network = stored.get("network") == (config.network is not None)
    if not (has_same_rewards and has_same_network):
        raise UserError(
            f"resume {run_directory} from Python, with the rewards and network that it started with"
        )


def _check_unchanged(name: str, value: Any, stored_value: Any, run_directory: Path) -> None:
    if value != stored_value:
        raise UserError(
            f"{run_directory} started with {name} {stored_value}, not {value}; only the budget, "
            f"threads, device, workers and learning rates can change, so remove {name}, or start "
            "a new run with --init"
        )


def _merge_options(
    config: TrainConfig, stored_options: dict[str, Any], run_directory: Path
) -> dict[str, Any]:
    """Return the stored options. Only the addresses of external simulators may change."""
    game = find_game(config.game)
    options = dict(stored_options)
    for name, value in merge_options(stored_options, game.resolve_paths(config.options)).items():
        if name == game.simulator_option:
            options[name] = value
        else:
            _check_unchanged(name, value, stored_options.get(name), run_directory)
    return options


def _merge_settings(
    config: TrainConfig, stored: dict[str, Any], run_directory: Path
) -> dict[str, Any]:
    requested = _serialize_settings(config.get_explicit_settings(), config.game)
    changes = {}
    for name, value in requested.items():
        if name in MUTABLE_SETTINGS:
            changes[name] = value
        elif name in SETTING_FIELDS and name not in ("out", "resume"):
            # A setting that the algorithm does not use is not stored.
            stored_value = stored.get(name, SETTING_FIELDS[name].default)
            _check_unchanged(name, value, stored_value, run_directory)

    settings = dict(stored)
    if not is_local_cluster(stored.get("ray_address")) and "ray_address" not in changes:
        # A cluster can execute code on the driver, so a stored file never selects one.
        if changes.get("workers") != 0:
            raise UserError(
                f"{run_directory} ran on a cluster; give --ray-address again, or "
                "--ray-address local"
            )
        settings["ray_address"] = None
    if "minutes" in changes or "steps" in changes:
        settings["minutes"] = None
        settings["steps"] = None
    return settings | changes
