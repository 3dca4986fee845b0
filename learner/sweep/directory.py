"""The sweep directory: `sweep.json`, and one run directory for each trial."""

import json
import re
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ...core.common.errors import UserError
from ...core.common.files import (
    FileChecksums,
    compute_file_checksums,
    find_changed_file,
    write_atomically,
)
from ...core.game import Game
from ...core.registry import find_game
from ...core.storage.migrations import get_format1_setting_name, migrate_settings
from ...core.storage.run_directory import (
    CONFIG_FILE,
    LOCK_FILE,
    RESULT_FILE,
    SWEEP_FILE,
    read_file_checksums,
    resolve_policy_path,
)
from ..config.inputs import POLICY_SETTINGS
from ..config.train_config import TrainConfig
from .search import TrialParameters, format_parameters
from .trial import TrialResult

MAX_DIRECTORY_NAME_LENGTH = 120
UNSAFE_CHARACTER_PATTERN = re.compile(r"[^\w=,.+-]")


def get_trial_directories(
    sweep_directory: Path, parameters: TrialParameters, seeds: Iterable[int]
) -> list[Path]:
    """Return the run directory of each seed, such as `tau=0.01,width=64,seed=0`.

    If the sweep already has trials of `parameters` under format-1 setting names, those are used.
    """
    format1_parameters = {
        get_format1_setting_name(name): value for name, value in parameters.items()
    }
    prefix = _format_directory_prefix(format1_parameters)
    if not any(sweep_directory.glob(f"{prefix},seed=*")):
        prefix = _format_directory_prefix(parameters)
    return [sweep_directory / f"{prefix},seed={seed}" for seed in seeds]


def register_sweep(sweep_directory: Path, base_config: TrainConfig, episode_count: int) -> None:
    """Write `SWEEP_FILE`, or raise a `UserError` if the directory holds anything else.

    More combinations or seeds may be added to a sweep, but the shared settings must not change.
    """
    shared_config = base_config.replace_settings(seed=0, threads=None, out=None)
    # A switch that is off is equivalent to one that was not given.
    settings = {
        name: value
        for name, value in shared_config.model_dump(mode="json").items()
        if value is not False
    }
    settings["games"] = episode_count
    path = sweep_directory / SWEEP_FILE
    if path.exists():
        stored_settings = migrate_settings(_read_json_object(path, required_key="games"))
        game = find_game(base_config.game)
        if _normalize_settings(stored_settings, game) != _normalize_settings(settings, game):
            raise UserError(
                f"{sweep_directory} holds a sweep with other settings; choose another --out"
            )
    elif any(entry.name != LOCK_FILE for entry in sweep_directory.iterdir()):
        raise UserError(f"{sweep_directory} is not empty; choose another --out")
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(json.dumps(settings, indent=2), encoding="utf-8")


def check_trial_inputs(
    sweep_directory: Path, checksums_by_trial: dict[Path, FileChecksums]
) -> None:
    """Raise a `UserError` if an existing trial was trained or evaluated with other file contents.

    `checksums_by_trial` has the current inputs of the requested trials. They are also compared
    regardless of their paths, since a name may now mean another file, or the files may have moved.
    """
    for config_path in sorted(sweep_directory.glob(f"*/{CONFIG_FILE}")):
        run_directory = config_path.parent
        stored = read_file_checksums(run_directory)
        if (run_directory / RESULT_FILE).exists():
            stored |= read_trial_result(run_directory).get("files", {})
        if run_directory in checksums_by_trial:
            current_values = checksums_by_trial[run_directory].values()
            changed_paths = (path for path in stored if stored[path] not in current_values)
            changed_path = find_changed_file(stored, checksums_by_trial[run_directory])
            changed_path = changed_path or next(changed_paths, None)
        else:
            changed_path = find_changed_file(stored, compute_file_checksums(map(Path, stored)))
        if changed_path:
            raise UserError(
                f"{changed_path} has changed since {sweep_directory} started; restore it, or "
                "choose another --out"
            )


def read_trial_result(run_directory: Path) -> TrialResult:
    return _read_json_object(run_directory / RESULT_FILE, required_key="score")


def _normalize_settings(settings: dict[str, Any], game: Game) -> dict[str, Any]:
    """Return `settings` in a form that does not depend on how files and defaults were given."""
    options = game.add_declared_defaults(settings.get("options", {}))
    normalized_settings = settings | {"options": game.resolve_paths(options)}
    for name in settings.keys() & POLICY_SETTINGS:
        normalized_settings[name] = resolve_policy_path(settings[name], Path())
    normalized_settings.pop("eval_fraction", None)  # it does not affect what is learned
    return json.loads(json.dumps(normalized_settings, default=str))


def _format_directory_prefix(parameters: TrialParameters) -> str:
    """Return a valid file name, with a checksum if characters were replaced or cut off."""
    label = format_parameters(parameters)
    name = label.replace(" ", "") if parameters else label.replace(" ", "_")
    safe_name = UNSAFE_CHARACTER_PATTERN.sub("_", name)[:MAX_DIRECTORY_NAME_LENGTH]
    if safe_name == name:
        return name
    return f"{safe_name}-{zlib.crc32(name.encode()):x}"


def _read_json_object(path: Path, required_key: str) -> dict[str, Any]:
    try:
        contents = json.loads(path.read_text(encoding="utf-8-sig"))
        if not isinstance(contents, dict) or required_key not in contents:
            raise ValueError(f"it has no key {required_key!r}")
    except ValueError as error:
        raise UserError(
            f"{path} is damaged ({error}); repair it, or choose another --out"
        ) from None
    return contents
