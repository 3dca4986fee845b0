"""The scripted pilots of `kernels.air.pilots`, as policies."""

from functools import cache
from typing import TYPE_CHECKING

from ...kernels.air.pilots import PILOT_NAMES
from ...kernels.air.pilots.tactics import Tactics
from ...kernels.records import count_blocks
from ..envs.base import Layout
from ..policies.kernel_policy import KernelPolicy, PolicyBuffers

if TYPE_CHECKING:
    from ...kernels.backend import Backend, BlockKernel


@cache
def _import_kernel() -> "BlockKernel":
    from ...kernels.air.pilots.dispatch import compute_pilot_actions

    return compute_pilot_actions


class ScriptedPilot(KernelPolicy):
    """Acts on the observation alone, so it has the same information as a network."""

    def __init__(self, layout: Layout, name: str) -> None:
        super().__init__(layout)
        self.tactics = Tactics()  # only `ace` uses them
        self._pilot_index = PILOT_NAMES.index(name)

    def launch_kernel(self, backend: "Backend", buffers: PolicyBuffers) -> None:
        backend.launch_kernel(
            _import_kernel(),
            count_blocks(len(buffers.obs)),
            self._pilot_index,
            self.tactics,
            buffers.obs,
            buffers.mask,
            buffers.actions,
        )
