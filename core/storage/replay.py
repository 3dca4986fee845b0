"""A replay: the snapshots of one episode, and its file. docs/formats.md specifies the format."""

import json
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.npyio import NpzFile

from ..common.errors import UserError
from ..common.files import expand_path, write_atomically
from ..common.state import Arrays
from ..envs.base import Snapshot

REPLAY_FORMAT = 1
REPLAY_SUFFIXES = (".replay", ".npz")
MAX_REPLAY_BYTES = 2 << 30

# Names of the entries in the archive.
_HEADER_KEY = "furball replay"
_CONSTANT_PREFIX = "fixed/"
_COLUMN_PREFIX = "timed/"


class Replay:
    """`replay[t]` is the snapshot at step `t`, and `replay.get_column(name)` one array over time.

    An array that never changes, such as the map, is stored once.
    """

    def __init__(self, game: str, policy_names: Sequence[str], first_snapshot: Snapshot) -> None:
        self.game = game
        self.policy_names = tuple(policy_names)  # by team
        self._constants = dict(first_snapshot)  # the arrays that have not changed so far
        self._columns: Arrays = {}  # the others, as `[capacity, ...]`
        self._frame_count = 1
        self._capacity = 1

    def __len__(self) -> int:
        return self._frame_count

    def __getitem__(self, frame_index: int) -> Snapshot:
        frame_index = range(self._frame_count)[frame_index]  # resolves negatives, checks bounds
        changing_arrays = {name: column[frame_index] for name, column in self._columns.items()}
        return self._constants | changing_arrays

    @property
    def is_over(self) -> bool:
        """Whether the last frame is the end of the episode."""
        return bool(self.get_column("over")[-1])

    def get_column(self, name: str) -> np.ndarray:
        """Return the array `name` of every frame, as `[time, ...]`."""
        if name in self._columns:
            return self._columns[name][: self._frame_count]
        constant = self._constants[name]
        return np.broadcast_to(constant, (self._frame_count, *constant.shape))

    def append(self, snapshot: Snapshot) -> None:
        if self._frame_count == self._capacity:
            self._double_capacity()
        for name, constant in list(self._constants.items()):
            if constant is not snapshot[name] and not np.array_equal(constant, snapshot[name]):
                del self._constants[name]
                self._columns[name] = np.repeat(constant[None], self._capacity, axis=0)
        for name, column in self._columns.items():
            column[self._frame_count] = snapshot[name]
        self._frame_count += 1

    def _double_capacity(self) -> None:
        if 2 * sum(column.nbytes for column in self._columns.values()) > MAX_REPLAY_BYTES:
            raise UserError(
                f"the episode is too long to record; use --time-limit {self._frame_count - 1}"
            )
        self._capacity *= 2
        self._columns = {
            name: np.concatenate([column, column]) for name, column in self._columns.items()
        }

    def save(self, path: Path) -> None:
        header = {
            "format": REPLAY_FORMAT,
            "game": self.game,
            "players": self.policy_names,
            "frames": self._frame_count,
        }
        entries: dict[str, Any] = {}
        for name, constant in self._constants.items():
            entries[_CONSTANT_PREFIX + name] = constant
        for name in self._columns:
            entries[_COLUMN_PREFIX + name] = self.get_column(name)
        entries[_HEADER_KEY] = json.dumps(header)
        with write_atomically(path) as temporary_path, temporary_path.open("wb") as file:
            np.savez_compressed(file, **entries)

    @classmethod
    def load(cls, path: Path) -> "Replay":
        try:
            with expand_path(path).open("rb") as file, NpzFile(file) as archive:
                return cls._read_archive(archive)
        except UserError as error:
            raise UserError(f"cannot open {path}: {error}") from None
        except (zipfile.BadZipFile, zlib.error, EOFError, ValueError, LookupError, TypeError):
            raise UserError(f"cannot open {path}: it is damaged, or not a replay") from None

    @classmethod
    def _read_archive(cls, archive: NpzFile) -> "Replay":
        max_bytes = 2 * MAX_REPLAY_BYTES
        if archive.zip and sum(entry.file_size for entry in archive.zip.infolist()) > max_bytes:
            raise UserError(f"it unpacks to over {max_bytes >> 30} GB")
        header = json.loads(str(archive[_HEADER_KEY]))
        if header["format"] > REPLAY_FORMAT:
            raise UserError(f"it has format {header['format']}, from a newer Furball; upgrade")
        replay = cls(header["game"], header["players"], _read_entries(archive, _CONSTANT_PREFIX))
        replay._columns = _read_entries(archive, _COLUMN_PREFIX)
        replay._frame_count = header["frames"]
        replay._capacity = len(replay)
        last_snapshot = replay[-1]  # raises IndexError if a column is too short
        if "over" not in last_snapshot:
            raise KeyError("over")
        return replay


def _read_entries(archive: NpzFile, prefix: str) -> Arrays:
    return {name.removeprefix(prefix): archive[name] for name in archive if name.startswith(prefix)}
