"""Constrains an MLP to be mirror-equivariant: a mirrored observation gives mirrored logits.

The hidden units form pairs that the reflection swaps. Each sample then trains both directions,
and self-play cannot converge to always turning the same way.
"""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from ...core.envs.specs import MirrorSymmetry
from ...core.policies.numpy_network import Layer


class _Reflection(nn.Module):
    """Mirrors one parameter: the result is `tensor.flatten()[indices] * signs`."""

    def __init__(self, indices: Tensor, signs: Tensor) -> None:
        super().__init__()
        self.indices = nn.Buffer(indices.to(torch.int32), persistent=False)
        self.signs = nn.Buffer(signs, persistent=False)

    def forward(self, tensor: Tensor) -> Tensor:
        indices = self.indices
        return tensor.flatten().index_select(0, indices.flatten()).view(indices.shape) * self.signs


class MirrorEquivariance(nn.Module):
    """The constraint for an `Mlp` of `layers`. An output after the logits is mirror-invariant.

    It has no parameters; it is a module so that its index tables move to the network's device.
    """

    def __init__(self, mirror: MirrorSymmetry, layers: tuple[Layer, ...]) -> None:
        super().__init__()
        self._reflections: dict[str, _Reflection] = {}
        input_permutation = torch.tensor(mirror.feature_indices)
        input_signs = torch.tensor(mirror.feature_signs).float()
        unit_signs = torch.ones(1)
        for layer_index, layer in enumerate(layers):
            if layer_index == len(layers) - 1:
                unit_permutation = _get_output_permutation(mirror, layer.output_size)
            else:
                unit_permutation = _get_hidden_permutation(layer.output_size)
            for name, shape in layer.parameter_shapes.items():
                # A GRU stacks one block of rows per gate, and each block is permuted alike.
                block_offsets = torch.arange(0, shape[0], layer.output_size)
                row_indices = (block_offsets[:, None] + unit_permutation).flatten()
                if name == "weight":
                    indices = row_indices[:, None] * shape[1] + input_permutation
                    reflection = _Reflection(indices, input_signs)
                elif len(shape) == 2:  # the recurrent weight, whose inputs are the layer's units
                    indices = row_indices[:, None] * shape[1] + unit_permutation
                    reflection = _Reflection(indices, unit_signs)
                else:
                    reflection = _Reflection(row_indices, unit_signs)
                self._reflections[f"{layer_index}.{name}"] = reflection
                self.add_module(f"{layer_index}_{name}", reflection)
            input_permutation = unit_permutation
            input_signs = unit_signs

    def symmetrize_tensors(self, tensors: Mapping[str, Tensor]) -> None:
        """Average each named parameter, or its gradient, with its mirror image, in place."""
        for name, tensor in tensors.items():
            tensor.add_(self._reflections[name](tensor)).mul_(0.5)

    def is_symmetric(self, tensors: Mapping[str, Tensor]) -> bool:
        """Return whether each named parameter equals its mirror image exactly."""
        return all(
            torch.equal(tensor, self._reflections[name](tensor)) for name, tensor in tensors.items()
        )


def _get_hidden_permutation(unit_count: int) -> Tensor:
    """Swap units 0 and 1, 2 and 3, and so on. With an odd `unit_count`, the last is unpaired."""
    return (torch.arange(unit_count) ^ 1).clamp(max=unit_count - 1)


def _get_output_permutation(mirror: MirrorSymmetry, output_count: int) -> Tensor:
    invariant_indices = range(len(mirror.choice_indices), output_count)
    return torch.tensor([*mirror.choice_indices, *invariant_indices])
