"""Safetensors files with a checksum, the container of both policies and checkpoints."""

import zlib
from pathlib import Path

import safetensors

from ..common.state import Arrays


def compute_checksum(arrays: Arrays) -> int:
    """Return the CRC-32 of the arrays' bytes, in order of name."""
    return zlib.crc32(b"".join(arrays[name].tobytes() for name in sorted(arrays)))


def read_tensors(path: Path, required_key: str) -> tuple[dict[str, str], Arrays]:
    """Return the file's metadata and arrays, or raise a `ValueError` if it is damaged.

    If the metadata lacks `required_key`, the file is another program's and no array is read.
    """
    try:
        with safetensors.safe_open(path, "numpy") as file:
            metadata = file.metadata() or {}
            names = file.keys() if required_key in metadata else ()
            return metadata, {name: file.get_tensor(name) for name in names}
    except (safetensors.SafetensorError, OSError, TypeError) as error:
        raise ValueError(error) from None
