"""The checkpoint file: a `StateDict` as safetensors, with everything but its arrays as JSON."""

import json
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import safetensors.numpy

from ..common.errors import UserError
from ..common.files import write_atomically
from ..common.state import Arrays, StateDict
from .tensor_file import compute_checksum, read_tensors

CHECKPOINT_FORMAT = 2
_STATE_KEY = "furball checkpoint"  # the metadata entry that holds the JSON
_ARRAY_KEY = "$array"  # in the JSON, `{"$array": NAME}` refers to an array of the file


class Checkpoint(NamedTuple):
    """The state as it was stored. One of an older format must be migrated before it is loaded."""

    state: StateDict
    format_version: int


def save_checkpoint(state: StateDict, path: Path) -> None:
    arrays: Arrays = {}

    def extract_array(array: Any) -> dict[str, str]:
        name = str(len(arrays))
        arrays[name] = np.array(array, order="C")
        return {_ARRAY_KEY: name}

    state_json = json.dumps(state, default=extract_array)
    metadata = {
        _STATE_KEY: state_json,
        "format": str(CHECKPOINT_FORMAT),
        "checksum": str(compute_checksum(arrays)),
    }
    with write_atomically(path, is_durable=True) as temporary_path:
        temporary_path.write_bytes(safetensors.numpy.save(arrays, metadata))


def read_checkpoint(path: Path) -> Checkpoint:
    """Read a checkpoint of the current or an older format, and verify its checksum."""
    try:
        metadata, arrays = read_tensors(path, _STATE_KEY)
        format_version = int(metadata["format"])
        if format_version > CHECKPOINT_FORMAT:
            raise UserError(f"{path} has format {format_version}, from a newer Furball; upgrade")
        if metadata["checksum"] != str(compute_checksum(arrays)):
            raise ValueError("checksum mismatch")
        return Checkpoint(_parse_state(metadata[_STATE_KEY], arrays), format_version)
    except UserError:
        raise
    except (ValueError, LookupError):
        raise UserError(f"{path} is damaged; start a new run from the policy with --init") from None


def _parse_state(state_json: str, arrays: Arrays) -> StateDict:
    def insert_array(node: dict[str, Any]) -> Any:
        return arrays[node[_ARRAY_KEY]] if _ARRAY_KEY in node else node

    return json.loads(state_json, object_hook=insert_array)
