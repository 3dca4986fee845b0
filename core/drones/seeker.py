"""The potential field of `kernels.drones.seeker`, as a policy."""

from typing import TYPE_CHECKING

from ...kernels.records import count_blocks
from ..policies.kernel_policy import KernelPolicy, PolicyBuffers

if TYPE_CHECKING:
    from ...kernels.backend import Backend


class SeekerPolicy(KernelPolicy):
    def launch_kernel(self, backend: "Backend", buffers: PolicyBuffers) -> None:
        from ...kernels.drones.seeker import compute_continuous_actions, compute_discrete_actions

        is_continuous = self.layout.is_continuous
        kernel = compute_continuous_actions if is_continuous else compute_discrete_actions
        backend.launch_kernel(kernel, count_blocks(len(buffers.obs)), buffers.obs, buffers.actions)
