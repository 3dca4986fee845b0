"""An auxiliary loss with which one action head imitates a teacher: in air, when to fire."""

import numpy as np
import torch
from torch import Tensor

from ....core.policies.base import Policy
from ....core.policies.device_policy import (
    DevicePolicy,
    DeviceRows,
    can_run_on_device,
    create_device_policy,
)
from ...networks.categorical import evaluate_actions

# Converting a whole rollout to float32 at once would be a large, slow allocation.
TEACHER_CHUNK_ROWS = 8192
GPU_TEACHER_CHUNK_ROWS = 1 << 18


class BehaviorCloningLoss:
    """The cross-entropy between the action head `head_index` and the choice of `teacher`.

    If `rng` is on a GPU that can run `teacher`, it runs there.
    """

    def __init__(self, teacher: Policy, head_index: int, rng: torch.Generator) -> None:
        teacher.thread_count = torch.get_num_threads()
        self._teacher = teacher
        self._head_index = head_index
        self._rng = rng
        self._device_teacher = None
        if rng.device.type == "cuda" and can_run_on_device(teacher):
            self._device_teacher = create_device_policy(teacher, rng.device)
        heads = teacher.layout.heads
        self._choice_count = heads[head_index]
        head_offset = sum(heads[:head_index])
        self._logit_slice = slice(head_offset, head_offset + self._choice_count)

    def compute_teacher_actions(self, obs: Tensor, action_mask: Tensor) -> Tensor:
        """Return the teacher's choice for the head, as `[row, 1]` on the device of `obs`."""
        if self._device_teacher is not None:
            return self._compute_device_actions(self._device_teacher, obs, action_mask)
        obs_chunks = obs.cpu().split(TEACHER_CHUNK_ROWS)
        mask_chunks = action_mask.cpu().split(TEACHER_CHUNK_ROWS)
        choices = []
        for obs_chunk, mask_chunk in zip(obs_chunks, mask_chunks, strict=True):
            # The teacher acts on `[env, agent]`, so the rows are passed as the agents of one env.
            actions = self._teacher.act(obs_chunk.float().numpy()[None], mask_chunk.numpy()[None])
            choices.append(actions[0, :, self._head_index, None])
        return torch.from_numpy(np.concatenate(choices)).to(obs.device)

    def select_head(self, actions: Tensor) -> Tensor:
        """Return the imitated head of `actions[row, head]`, as `[row, 1]`."""
        return actions[:, self._head_index, None]

    def compute_loss(self, logits: Tensor, action_mask: Tensor, teacher_actions: Tensor) -> Tensor:
        """Return the negative log-probability `[row]` of `teacher_actions`."""
        head_logits = logits[:, self._logit_slice].contiguous()
        head_mask = action_mask[:, self._logit_slice].contiguous()
        heads = (self._choice_count,)
        log_prob, _ = evaluate_actions(head_logits, head_mask, heads, teacher_actions)
        return -log_prob

    def _compute_device_actions(
        self, teacher: DevicePolicy, obs: Tensor, action_mask: Tensor
    ) -> Tensor:
        obs_chunks = obs.split(GPU_TEACHER_CHUNK_ROWS)
        mask_chunks = action_mask.split(GPU_TEACHER_CHUNK_ROWS)
        choices = []
        for obs_chunk, mask_chunk in zip(obs_chunks, mask_chunks, strict=True):
            hidden_state = torch.zeros((len(obs_chunk), teacher.hidden_size), device=obs.device)
            agent_index = torch.zeros(len(obs_chunk), dtype=torch.int64, device=obs.device)
            rows = DeviceRows(obs_chunk.float(), mask_chunk, hidden_state, agent_index)
            choices.append(self.select_head(teacher.compute_actions(rows, self._rng)))
        return torch.cat(choices)
