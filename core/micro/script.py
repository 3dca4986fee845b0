"""The scripted policy `script`: SMAX's heuristic enemy, which can control either team."""

from typing import TYPE_CHECKING

from ...kernels.micro.state import HEURISTIC_HIDDEN_SIZE
from ...kernels.records import count_blocks
from ..envs.base import Layout
from ..policies.kernel_policy import KernelPolicy, PolicyBuffers
from .armies import TYPE_SPECS
from .layout import get_min_team_size

if TYPE_CHECKING:
    from ...kernels.backend import Backend


class HeuristicPolicy(KernelPolicy):
    hidden_size = HEURISTIC_HIDDEN_SIZE
    noise_size = 1

    def __init__(self, layout: Layout) -> None:
        super().__init__(layout)
        self._min_team_size = get_min_team_size(layout)

    def launch_kernel(self, backend: "Backend", buffers: PolicyBuffers) -> None:
        from ...kernels.micro.script import compute_heuristic_actions

        backend.launch_kernel(
            compute_heuristic_actions,
            count_blocks(len(buffers.obs)),
            TYPE_SPECS,
            self._min_team_size,
            buffers.obs,
            buffers.hidden_state,
            buffers.noise,
            buffers.actions,
        )
