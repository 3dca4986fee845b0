"""Where compiled kernels are cached, and how processes share that cache safely."""

import atexit
import hashlib
import logging
import os
import shutil
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from filelock import FileLock
from numba.core.caching import IndexDataCacheFile
from platformdirs import user_cache_path

SOURCE_DIRECTORY = Path(__file__).parent
SHARED_PACKAGES = ("lanes", "cpu")  # the subpackages that every game's kernels import


@cache
def get_cache_directory(module_name: str | None = None) -> Path:
    """Return a writable directory for the kernels of `module_name`, or for all kernels.

    Numba does not notice a change in a callee's file, so the directory's name is a hash of every
    source that those kernels can import: the shared modules and the module's own game package.
    """
    digest = hashlib.sha256()
    game_package = (module_name or "").removeprefix(f"{__package__}.").partition(".")[0]
    for path in sorted(SOURCE_DIRECTORY.rglob("*.py")):
        package = path.relative_to(SOURCE_DIRECTORY).parts[0]
        is_shared = path.parent == SOURCE_DIRECTORY or package in SHARED_PACKAGES
        if module_name is None or is_shared or package == game_package:
            digest.update(path.read_bytes())
    root = Path(os.environ.get("NUMBA_CACHE_DIR") or user_cache_path("furball"))
    directory = root / digest.hexdigest()[:16]
    try:
        directory.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=directory).close()
    except OSError as error:
        directory = _create_temporary_root(root, error.strerror) / directory.name
    return directory


@cache
def _create_temporary_root(unusable_root: Path, reason: str | None) -> Path:
    logging.getLogger(__name__).warning(
        f"Cannot write to the kernel cache {unusable_root} ({reason}), so every command compiles "
        "again. Set NUMBA_CACHE_DIR to a writable directory."
    )
    root = tempfile.mkdtemp(prefix="furball-kernels-")
    atexit.register(shutil.rmtree, root, ignore_errors=True)
    return Path(root)


class SharedCacheFile:
    """Numba's index and data files of one function, made safe for concurrent processes.

    Numba numbers the data files without a lock, so two processes could store different signatures
    under one number, and later run the wrong code. A damaged file or a full disk is a cache miss.
    """

    def __init__(self, directory: Path, file_stem: str) -> None:
        # The name of `directory` identifies the source, so its path and time stamp do not matter.
        self._cache_file: Any = IndexDataCacheFile(str(directory), file_stem, source_stamp=None)
        self._lock_path = directory / "cache.lock"

    def load(self, key: Any) -> Any:
        # Unpickling a damaged file can raise any exception.
        with suppress(Exception), FileLock(self._lock_path):
            return self._cache_file.load(key)

    def save(self, key: Any, data: Any) -> None:
        with suppress(OSError), FileLock(self._lock_path):
            try:
                self._cache_file.save(key, data)
            except Exception:  # the index is damaged, or now names a data file that is not written
                self._cache_file.flush()
                self._cache_file.save(key, data)

    def flush(self) -> None:
        self._cache_file.flush()
