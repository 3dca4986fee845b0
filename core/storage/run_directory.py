"""The run directory, in which training writes its policies, config, metrics and checkpoint."""

import itertools
import json
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from ..common.errors import UserError, normalize_name
from ..common.files import (
    FileChecksums,
    check_utf8,
    expand_path,
    list_temporary_files,
    write_atomically,
)
from ..common.validation import validate_value
from .migrations import RUN_CONFIG_FORMAT, migrate_run_config

RUNS_DIRECTORY = Path("runs")

POLICY_FILE = "policy.safetensors"
NETWORK_FILE = "network.safetensors"  # replaces POLICY_FILE for a network that numpy cannot run
CONFIG_FILE = "config.json"
METRICS_FILE = "metrics.jsonl"
CHECKPOINT_FILE = "resume.safetensors"
LOCK_FILE = ".lock"
SAVED_POLICY_DIRECTORY = "checkpoints"  # the policy after each stage and each tenth of the budget
WORKERS_FILE = "workers.jsonl"  # a row for each worker that starts or exits
WORKER_EVENTS_DIRECTORY = "workers"  # each worker's TensorBoard events
SWEEP_FILE = "sweep.json"  # in a sweep's directory, beside its trials
RESULT_FILE = "result.json"  # in each finished trial of a sweep

_STEP_COUNT_PATTERN = re.compile(r"\d+(\.\d+)?(e\d+)?")
_PAST_POLICY_COUNT = 3


@contextmanager
def create_run_directory(
    output_directory: Path | None, game: str, config: dict[str, Any]
) -> Iterator[Path]:
    """Create and lock `output_directory`, by default an unused `runs/GAME-N`, and write `config`.

    An existing run is never overwritten. If the block raises before any weights are saved, the
    directory is emptied, so that the corrected command can use the same name.
    """
    if output_directory:
        run_directory = expand_path(output_directory)
    else:
        run_directory = find_unused_run_directory(game)
    if not is_unused_directory(run_directory):
        raise UserError(
            f"{output_directory} is not empty; choose another --out, or continue it with --resume"
        )
    with lock_run_directory(run_directory):
        if not is_unused_directory(run_directory):
            raise UserError(f"another run has just taken {run_directory}; start again")
        write_config(run_directory, config)
        try:
            yield run_directory
        except Exception:
            if not has_trained_weights(run_directory):
                _delete_run_files(run_directory)
            raise


def find_unused_run_directory(game: str) -> Path:
    """Return the first unused `runs/GAME-N`. For `package.module:name`, GAME is `module`."""
    module_name = game.partition(":")[0].rpartition(".")[2]
    candidates = (RUNS_DIRECTORY / f"{module_name}-{number}" for number in itertools.count(1))
    return next(filter(is_unused_directory, candidates))


def has_trained_weights(run_directory: Path) -> bool:
    return (run_directory / POLICY_FILE).exists() or (run_directory / NETWORK_FILE).exists()


def is_unused_directory(directory: Path) -> bool:
    """Return whether `directory` is absent, or holds only what a run killed at its start leaves."""
    if not directory.is_dir():
        return not directory.exists()
    ignored_paths = {directory / LOCK_FILE, *list_temporary_files(directory, CONFIG_FILE)}
    return set(directory.iterdir()) <= ignored_paths


def _delete_run_files(run_directory: Path) -> None:
    for pattern in ("events.out.*", METRICS_FILE, WORKERS_FILE, CHECKPOINT_FILE, CONFIG_FILE):
        for path in list(run_directory.glob(pattern)):
            path.unlink(missing_ok=True)


@contextmanager
def lock_run_directory(run_directory: Path) -> Iterator[None]:
    """Keep other processes from training in `run_directory`, and delete stale temporary files.

    The operating system releases the lock of a killed process. Directories that this call creates
    are removed again if the block leaves them unused.
    """
    from filelock import FileLock, Timeout

    check_utf8(run_directory.absolute())
    created_directories = [
        directory for directory in (run_directory, *run_directory.parents) if not directory.exists()
    ]
    run_directory.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(run_directory / LOCK_FILE, blocking=False).acquire()
    except Timeout:
        raise UserError(f"{run_directory} is still training; stop that run first") from None
    try:
        with lock:
            _delete_temporary_files(run_directory)
            yield
    finally:
        if created_directories and is_unused_directory(run_directory):
            with suppress(OSError):
                (run_directory / LOCK_FILE).unlink(missing_ok=True)
                for directory in created_directories:
                    directory.rmdir()


def _delete_temporary_files(run_directory: Path) -> None:
    for directory in (run_directory, run_directory / SAVED_POLICY_DIRECTORY):
        for pattern in ("*.safetensors", CONFIG_FILE, METRICS_FILE):
            for path in list_temporary_files(directory, pattern):
                path.unlink()


def write_config(run_directory: Path, config: dict[str, Any]) -> None:
    config_json = json.dumps({"format": RUN_CONFIG_FORMAT} | config, indent=2, default=str)
    with write_atomically(run_directory / CONFIG_FILE, is_durable=True) as temporary_path:
        temporary_path.write_text(config_json, encoding="utf-8")


def read_config(run_directory: Path) -> dict[str, Any]:
    """Return the run's config, migrated to the current format and without the `format` key."""
    path = run_directory / CONFIG_FILE
    try:
        config = json.loads(path.read_text(encoding="utf-8-sig"))
        if not isinstance(config, dict):
            raise TypeError("it is not a JSON object")
        config = migrate_run_config(config)
        del config["format"]
        return config | {"game": str(config["game"]), "options": dict(config["options"])}
    except UserError as error:
        raise UserError(f"cannot open the run {run_directory}: {error}") from None
    except (ValueError, LookupError, TypeError) as error:
        raise UserError(f"{path} is damaged, or not a run's ({error})") from None


def read_file_checksums(run_directory: Path) -> FileChecksums:
    """Return the checksums that the run's input files had when it started."""
    return validate_value(read_config(run_directory).get("files", {}), FileChecksums, "files")


def is_explicit_path(name: str) -> bool:
    """Return whether `name` is absolute or starts with `.` or `..`, and so can only be a path."""
    return expand_path(name).is_absolute() or re.match(r"\.\.?([\\/]|$)", name) is not None


def format_explicit_path(path: Path) -> str:
    """Return a spelling of `path` that no policy name or run name equals."""
    return str(path) if is_explicit_path(str(path)) else f"./{path.as_posix()}"


def find_named_path(name: str | Path, is_match: Callable[[Path], bool]) -> Path | None:
    """Return whichever of `name` and `runs/name` satisfies `is_match`.

    If both do, text is refused as ambiguous, and a `Path` means itself.
    """
    path = expand_path(name)
    candidates = [path] if is_explicit_path(str(name)) else [path, RUNS_DIRECTORY / path]
    matches = list(filter(is_match, candidates))
    if isinstance(name, str) and len(matches) > 1 and not path.samefile(matches[1]):
        first_spelling, second_spelling = map(format_explicit_path, matches)
        raise UserError(f"{name!r} is ambiguous; write {first_spelling} or {second_spelling}")
    return matches[0] if matches else None


def find_run(name: str | Path) -> Path | None:
    """Return the directory of the run at the path `name`, or else at `runs/name`."""
    return find_named_path(name, lambda directory: (directory / CONFIG_FILE).is_file())


def find_policy_in_directory(name: str, directory: Path) -> str | None:
    """Return the absolute name of the file, run or `RUN@SUFFIX` `name`, if `directory` has it."""
    for base_directory in (directory, directory / RUNS_DIRECTORY):
        for stem in filter(None, (name, name.rpartition("@")[0])):
            if is_policy_path(base_directory / expand_path(stem)):
                return str((base_directory / expand_path(name)).absolute())
    return None


def resolve_policy_path(name: str, directory: Path) -> str:
    """Return the user's policy that a file in `directory` names, with a path starting from there.

    A bare name that `directory` lacks is returned unchanged, as that of a run under `runs`.
    """
    absolute_name = find_policy_in_directory(name, directory)
    if absolute_name:
        return absolute_name
    is_bare_name = Path(name).name == name and not name.lower().endswith(".safetensors")
    return name if is_bare_name else str((directory / expand_path(name)).absolute())


def is_policy_path(path: Path) -> bool:
    """Return whether `path` is a file, or a run directory that has a policy."""
    return path.is_file() or (path / POLICY_FILE).is_file()


def find_policy_run(policy_path: Path) -> Path | None:
    """Return the directory of the run that saved `policy_path`, or None for any other file."""
    if policy_path.parent.name == SAVED_POLICY_DIRECTORY:
        run_directory = policy_path.parent.parent
    elif policy_path.name == POLICY_FILE:
        run_directory = policy_path.parent
    else:
        return None
    return run_directory if (run_directory / CONFIG_FILE).is_file() else None


def require_run(name: str | Path) -> Path:
    """Call `find_run`, and raise a `UserError` if there is no such run."""
    run_directory = find_run(name)
    if run_directory is not None:
        return run_directory
    if (expand_path(name) / SWEEP_FILE).exists():
        raise UserError(f"{name} is a sweep; name one of the runs inside it")
    raise UserError(f"{name} is not a run; `furball list models` lists the runs")


def split_run_name(name: str) -> tuple[Path | None, str]:
    """Split `RUN` or `RUN@SUFFIX` into the run's directory, if it exists, and the suffix."""
    run_directory = find_run(name)
    if run_directory:
        return run_directory, ""
    run_name, _, suffix = name.rpartition("@")
    if not run_name:
        return None, suffix
    return find_run(run_name.strip()), suffix


def list_runs(required_file: str = POLICY_FILE) -> list[Path]:
    """Return the directories under `runs` that contain `required_file`, oldest file first."""
    paths = sorted(RUNS_DIRECTORY.glob(f"*/{required_file}"), key=lambda path: path.stat().st_mtime)
    return [path.parent for path in paths]


def get_saved_policy_path(run_directory: Path, name: str | int) -> Path:
    """Return the path of the policy saved under `name`, a stage name or a step count."""
    return run_directory / SAVED_POLICY_DIRECTORY / f"{name}.safetensors"


def list_saved_policy_names(run_directory: Path) -> list[str]:
    """Return the stage names, followed by the step counts in increasing order."""
    paths = (run_directory / SAVED_POLICY_DIRECTORY).glob("[!.]*.safetensors")
    names = [path.stem for path in paths]
    return sorted(names, key=lambda name: (name.isdecimal(), len(name), name))


def list_saved_steps(run_directory: Path) -> list[int]:
    """Return the step counts at which a policy was saved, in increasing order."""
    return [int(name) for name in list_saved_policy_names(run_directory) if name.isdecimal()]


def select_past_steps(run_directory: Path, before_step: int) -> list[int]:
    """Return the step count at the middle of each third of the policies before `before_step`."""
    past_steps = [step for step in list_saved_steps(run_directory) if step < before_step]
    if not past_steps:
        return []
    half_interval_count = 2 * _PAST_POLICY_COUNT
    midpoints = range(1, half_interval_count, 2)
    indices = {midpoint * len(past_steps) // half_interval_count for midpoint in midpoints}
    return [past_steps[index] for index in sorted(indices)]


def find_saved_policy(run_directory: Path, name: str) -> Path:
    """Return the policy saved after the stage `name`, or the last one up to the step `name`."""
    key = normalize_name(name).replace("_", "").replace(",", "")
    if _STEP_COUNT_PATTERN.fullmatch(key):
        earlier_steps = [step for step in list_saved_steps(run_directory) if step <= float(key)]
        if earlier_steps:
            return get_saved_policy_path(run_directory, earlier_steps[-1])
    saved_names = list_saved_policy_names(run_directory)
    if key in saved_names:
        return get_saved_policy_path(run_directory, key)
    available_names = ", ".join(saved_names) or "none yet"
    raise UserError(f"{run_directory} has no checkpoint {name!r}; it has {available_names}")
