"""Path expansion, checksums and atomic file writes."""

import os
import re
import time
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

from .errors import UserError

RENAME_RETRY_COUNT = 100
RENAME_RETRY_SECONDS = 0.02

FileChecksums = dict[str, int]  # CRC-32, by path

_frozen_contents: dict[Path, bytes] = {}


def expand_path(path: str | Path) -> Path:
    """Expand a leading `~`. Unlike `Path.expanduser`, this does not raise for an unknown user."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def check_utf8(name: str | Path) -> None:
    """Raise a `UserError` if `name` has undecodable bytes, which safetensors and JSON refuse."""
    if re.search("[\ud800-\udfff]", str(name)):
        raise UserError(f"{str(name)!a} is not valid UTF-8; rename it, or use a UTF-8 locale")


@contextmanager
def freeze_input_files(paths: Iterable[Path]) -> Iterator[None]:
    """Within the block, `open_input_file` gives the contents that `paths` have now."""
    contents = {path.resolve(): path.read_bytes() for path in paths if path.is_file()}
    _frozen_contents.update(contents)
    try:
        yield
    finally:
        for path in contents:
            _frozen_contents.pop(path, None)


def open_input_file(path: Path) -> BinaryIO:
    contents = _frozen_contents.get(path.resolve())
    return path.open("rb") if contents is None else BytesIO(contents)


def compute_file_checksums(paths: Iterable[Path]) -> FileChecksums:
    """Return the checksum of each of `paths` that is a file, by its absolute path."""
    return {str(path.absolute()): zlib.crc32(path.read_bytes()) for path in paths if path.is_file()}


def find_changed_file(previous: FileChecksums, current: FileChecksums) -> str | None:
    """Return the first path that has different checksums in `previous` and `current`."""
    for path, checksum in current.items():
        if previous.get(path, checksum) != checksum:
            return path
    return None


@contextmanager
def write_atomically(path: Path, is_durable: bool = False) -> Iterator[Path]:
    """Yield a temporary path to write, which replaces `path` if the block does not raise.

    With `is_durable`, the data is flushed to disk before the rename, so it survives a power loss.
    """
    path = expand_path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = path.with_name(f".{os.getpid()}.{path.name}")
    try:
        yield temporary_path
        if is_durable:
            with temporary_path.open("rb+") as file:
                os.fsync(file.fileno())
        _replace_file(temporary_path, path)
    finally:
        temporary_path.unlink(missing_ok=True)


def _replace_file(source: Path, destination: Path) -> None:
    """Rename with retries, because Windows refuses while another process reads `destination`."""
    for _ in range(RENAME_RETRY_COUNT):
        with suppress(PermissionError):
            source.replace(destination)
            return
        time.sleep(RENAME_RETRY_SECONDS)
    source.replace(destination)


def list_temporary_files(directory: Path, pattern: str) -> list[Path]:
    """Return what a process killed in `write_atomically` left of files matching glob `pattern`."""
    return list(directory.glob(f".[0-9]*.{pattern}"))
