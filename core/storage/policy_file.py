"""The policy file: safetensors with one JSON header. docs/formats.md specifies the format."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any

import safetensors.numpy
from pydantic import Field

from ..common.errors import UserError
from ..common.files import write_atomically
from ..common.state import Arrays
from ..common.validation import validate_value
from ..envs.base import Layout, is_external_game
from ..policies.neural import NeuralPolicy
from ..policies.normalization import has_obs_statistics
from ..policies.numpy_network import Activation, Layer, LayerKind
from .tensor_file import compute_checksum, read_tensors

POLICY_FORMAT = 2
_HEADER_KEY = "furball"  # the metadata entry that holds the JSON

_LayerSize = Annotated[int, Field(ge=1, le=1 << 20)]
_RoleIndex = Annotated[int, Field(ge=0, le=4095)]


@dataclass(frozen=True)
class PolicyHeader:
    """What a policy file holds besides its arrays."""

    layout: Layout
    layers: tuple[Layer, ...]
    checksum: int
    training: dict[str, Any]  # the command, seed, steps, seconds and date of the run
    roles: tuple[int, ...]
    is_greedy: bool


# The field names of the three classes below are the file's JSON keys, and must not change.


@dataclass(frozen=True)
class _StoredLayout:
    game: str
    version: int
    features: tuple[str, ...]
    heads: tuple[int, ...]
    bounds: tuple[tuple[float, float], ...] = ()


@dataclass(frozen=True)
class _StoredLayer:
    inputs: _LayerSize
    outputs: _LayerSize
    activation: Activation
    kind: LayerKind = "dense"
    part: str = ""


@dataclass(frozen=True)
class _StoredHeader:
    format: int
    layout: _StoredLayout
    layers: tuple[_StoredLayer, ...]
    checksum: int
    training: dict[str, Any]
    roles: tuple[_RoleIndex, ...] = ()
    greedy: bool = False


def save_policy(policy: NeuralPolicy, path: Path, training: dict[str, Any]) -> None:
    """Write `policy` to `path`. `training` is a JSON record of how it was trained."""
    layout = policy.layout
    header = _StoredHeader(
        format=_select_format(policy),
        layout=_StoredLayout(
            game=layout.game,
            version=layout.version,
            features=layout.features,
            heads=layout.heads,
            bounds=layout.bounds,
        ),
        layers=tuple(map(_encode_layer, policy.layers)),
        checksum=compute_checksum(policy.arrays),
        training=training,
        roles=policy.roles,
        greedy=policy.is_greedy,
    )
    metadata = {_HEADER_KEY: json.dumps(asdict(header))}
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(safetensors.numpy.save(policy.arrays, metadata))


def read_policy_file(path: Path) -> tuple[PolicyHeader, Arrays]:
    """Read the header and the arrays, and verify the checksum. Errors do not repeat `path`."""
    try:
        metadata, arrays = read_tensors(path, _HEADER_KEY)
    except ValueError as error:
        raise UserError(f"it is damaged, or not a policy file ({error})") from None
    if _HEADER_KEY not in metadata:
        raise UserError("it is a safetensors file, but not a Furball policy")
    header = _parse_header(metadata[_HEADER_KEY])
    if header.checksum != compute_checksum(arrays):
        raise UserError("its weights are damaged; copy the file again")
    return header, arrays


def _select_format(policy: NeuralPolicy) -> int:
    """Return 1 unless a reader of format 1 would silently misread `policy`.

    That reader ignores observation statistics, and the layout version of an external game.
    """
    has_new_layout = is_external_game(policy.layout.game) and policy.layout.version > 1
    return POLICY_FORMAT if has_new_layout or has_obs_statistics(policy.arrays) else 1


def _parse_header(header_json: str) -> PolicyHeader:
    try:
        fields = json.loads(header_json)
        if fields["format"] <= POLICY_FORMAT:
            return _decode_header(validate_value(fields, _StoredHeader))
    except (ValueError, LookupError, TypeError) as error:
        raise UserError(f"its header is damaged ({error}); copy the file again") from None
    raise UserError(f"it has format {fields['format']}, from a newer Furball; upgrade")


def _decode_header(header: _StoredHeader) -> PolicyHeader:
    layout = header.layout
    return PolicyHeader(
        layout=Layout(
            game=layout.game,
            version=layout.version,
            features=layout.features,
            heads=layout.heads,
            bounds=layout.bounds,
        ),
        layers=tuple(map(_decode_layer, header.layers)),
        checksum=header.checksum,
        training=header.training,
        roles=header.roles,
        is_greedy=header.greedy,
    )


def _encode_layer(layer: Layer) -> _StoredLayer:
    return _StoredLayer(
        inputs=layer.input_size,
        outputs=layer.output_size,
        activation=layer.activation,
        kind=layer.kind,
        part=layer.part,
    )


def _decode_layer(layer: _StoredLayer) -> Layer:
    return Layer(
        input_size=layer.inputs,
        output_size=layer.outputs,
        activation=layer.activation,
        kind=layer.kind,
        part=layer.part,
    )
