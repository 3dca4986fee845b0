"""The Muon optimizer: Nesterov momentum, orthogonalized by Newton-Schulz iteration."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .tensors import Scalar

NEWTON_SCHULZ_COEFFICIENTS = (3.4445, -4.7750, 2.0315)  # from Keller Jordan's implementation
NEWTON_SCHULZ_STEP_COUNT = 5
NORM_EPSILON = 1e-7


def orthogonalize_matrices(matrices: Sequence[Tensor], dtype: torch.dtype) -> list[Tensor]:
    """Approximate U Vᵀ for each matrix, where U S Vᵀ is its singular value decomposition.

    The matrices are padded with zeros to one shape. That does not change the results, and lets
    each batched multiplication, in `dtype`, serve all of them.
    """
    # Transposing a tall matrix makes its Gram matrix smaller.
    is_tall = [matrix.shape[0] > matrix.shape[1] for matrix in matrices]
    wide_matrices = _transpose_matrices(matrices, is_tall)
    row_count = max(matrix.shape[0] for matrix in wide_matrices)
    column_count = max(matrix.shape[1] for matrix in wide_matrices)
    batch = matrices[0].new_zeros((len(matrices), row_count, column_count), dtype=dtype)
    for index, matrix in enumerate(wide_matrices):
        batch[index, : matrix.shape[0], : matrix.shape[1]] = matrix / (matrix.norm() + NORM_EPSILON)

    # X <- a X + (b G + c G²) X, where G = X Xᵀ
    a, b, c = NEWTON_SCHULZ_COEFFICIENTS
    for _ in range(NEWTON_SCHULZ_STEP_COUNT):
        gram = batch @ batch.mT
        polynomial = torch.baddbmm(gram, gram, gram, beta=b, alpha=c)
        batch = torch.baddbmm(batch, polynomial, batch, beta=a)

    results = [
        batch[index, : matrix.shape[0], : matrix.shape[1]]
        for index, matrix in enumerate(wide_matrices)
    ]
    return _transpose_matrices(results, is_tall)


def _transpose_matrices(matrices: Sequence[Tensor], selection: Sequence[bool]) -> list[Tensor]:
    return [
        matrix.T if is_selected else matrix
        for matrix, is_selected in zip(matrices, selection, strict=True)
    ]


class Muon(torch.optim.Optimizer):
    """Muon with decoupled weight decay, for 2-dimensional parameters that all have a gradient.

    `torch.optim.Muon` always orthogonalizes in bfloat16, which is slow on a CPU that emulates it.
    This class uses `dtype`. A group's "lr" may be a tensor.
    """

    def __init__(
        self,
        param_groups: Sequence[dict[str, Any]],
        lr: float,
        momentum: float,
        weight_decay: float,
        dtype: torch.dtype,
    ) -> None:
        defaults = {"lr": lr, "momentum": momentum, "weight_decay": weight_decay, "dtype": dtype}
        super().__init__(param_groups, defaults)
        self.update_parameters = _update_parameters  # the caller may replace it with a compiled one

    def add_param_group(self, param_group: dict[str, Any]) -> None:
        super().add_param_group(param_group)
        for parameter in param_group["params"]:
            self.state[parameter] = {"momentum_buffer": torch.zeros_like(parameter)}

    @torch.no_grad()
    def step(self) -> None:  # pyright: ignore[reportIncompatibleMethodOverride]
        for group in self.param_groups:
            parameters = group["params"]
            self.update_parameters(
                parameters,
                [parameter.grad for parameter in parameters],
                [self.state[parameter]["momentum_buffer"] for parameter in parameters],
                lr=group["lr"],
                momentum=group["momentum"],
                weight_decay=group["weight_decay"],
                dtype=group["dtype"],
            )


def _update_parameters(
    parameters: Sequence[Tensor],
    gradients: Sequence[Tensor],
    momentum_buffers: Sequence[Tensor],
    *,
    lr: Scalar,
    momentum: float,
    weight_decay: float,
    dtype: torch.dtype,
) -> None:
    nesterov_directions = []
    for gradient, momentum_buffer in zip(gradients, momentum_buffers, strict=True):
        momentum_buffer.lerp_(gradient, 1 - momentum)
        nesterov_directions.append(gradient.lerp(momentum_buffer, momentum))
    updates = orthogonalize_matrices(nesterov_directions, dtype)
    for parameter, update in zip(parameters, updates, strict=True):
        decayed_update = update.float().add_(parameter, alpha=weight_decay)
        parameter.sub_(decayed_update * lr)
