"""Collects rollouts from envs that run on the network's device."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from ...core.common.state import StateDict
from ..common.phase_timer import PhaseTimer
from ..common.tensors import iterate_leaves
from ..networks.base import ActorCritic
from ..networks.fused_linear import round_up_batch_size
from .base import ROW_BLOCK_SIZE, RolloutBatch, RolloutPlan
from .buffer import InputSpec, RolloutBuffer
from .device_task_env import DeviceTaskEnv


class CudaCollector:
    """Plays each task of a plan on its own stream, and then keeps only the learner's living rows.

    Each task has its own CUDA graph, so a change of the active tasks captures nothing again.
    `state_dict` omits the envs, which can take gigabytes, so a resumed run starts new episodes.
    """

    def __init__(
        self, task_envs: Sequence[DeviceTaskEnv], input_spec: InputSpec, timer: PhaseTimer
    ) -> None:
        self.task_envs = task_envs
        self._input_spec = input_spec
        self._timer = timer
        self._initial_seeds = [task_env.env.seed for task_env in task_envs]
        self._rollout_count = 0

    @torch.no_grad()
    def collect_rollout(self, network: ActorCritic, plan: RolloutPlan) -> RolloutBatch:
        task_envs = [self.task_envs[task_index] for task_index in plan.task_indices]
        for task_index, task_env in zip(plan.task_indices, task_envs, strict=True):
            task_env.apply_plan(plan, plan.matchups[task_index])
        for task_env in task_envs:
            task_env.launch_rollout(network)
        for task_env in task_envs:
            if task_env.stream is not None:
                torch.cuda.current_stream().wait_stream(task_env.stream)
        self._rollout_count += 1
        self._timer.end_phase("rollout, as one graph per task")

        batch = self._build_batch(plan, task_envs)
        self._timer.end_phase("record")
        return batch

    def state_dict(self) -> StateDict:
        return {"rollout_count": self._rollout_count}

    def load_state_dict(self, state: StateDict) -> None:
        """Start episodes that the run has not played. `state` may be that of another collector."""
        self._rollout_count = state.get("rollout_count", 0)
        for task_env, initial_seed in zip(self.task_envs, self._initial_seeds, strict=True):
            seed_sequence = np.random.SeedSequence([initial_seed, self._rollout_count])
            task_env.restart_episodes(int(seed_sequence.generate_state(1, np.uint64)[0]))

    def _build_batch(self, plan: RolloutPlan, task_envs: Sequence[DeviceTaskEnv]) -> RolloutBatch:
        buffer, row_index, train_row_count = self._compact_rows(task_envs)
        team_indices = []
        team_count = 0
        for task_env in task_envs:
            team_indices.append(task_env.team_index + team_count)
            team_count += task_env.team_count
        reward = torch.cat([task_env.reward for task_env in task_envs], 1)
        return RolloutBatch(
            inputs=buffer.observations.inputs,
            action_mask=buffer.observations.action_mask,
            actions=buffer.outputs.actions,
            log_prob=buffer.outputs.log_prob,
            value=buffer.outputs.value,
            train_row_count=train_row_count,
            row_index=row_index,
            reward=reward,
            done=torch.cat([task_env.done for task_env in task_envs], 1),
            team_index=torch.cat(team_indices),
            team_count=team_count,
            rewards_dead_agents=task_envs[0].env.rewards_dead_agents,
            episodes=tuple(
                self.task_envs[task_index].pop_task_result(task_index)
                for task_index in plan.task_indices
            ),
            env_step_count=len(reward) * sum(task_env.env.num_envs for task_env in task_envs),
        )

    def _compact_rows(
        self, task_envs: Sequence[DeviceTaskEnv]
    ) -> tuple[RolloutBuffer, Tensor, int]:
        """Return the rows in use, and the `row_index` and `train_row_count` of `RolloutBatch`."""
        source_indices = [task_env.has_row[:-1].flatten().nonzero()[:, 0] for task_env in task_envs]
        sample_count = sum(len(indices) for indices in source_indices)
        train_row_count = math.ceil(sample_count / ROW_BLOCK_SIZE) * ROW_BLOCK_SIZE
        agent_count = sum(task_env.has_row.shape[1] for task_env in task_envs)
        # With few distinct sizes, torch's allocator can reuse the memory of earlier rollouts.
        capacity = round_up_batch_size(train_row_count + agent_count)
        device = task_envs[0].env.device
        buffer = RolloutBuffer(self._input_spec, capacity, device)

        row_indices = []
        offset = 0
        last_step_offset = train_row_count
        for task_env, indices in zip(task_envs, source_indices, strict=True):
            last_step_indices = torch.arange(task_env.has_row.shape[1], device=device)
            _copy_rows(task_env.buffer, indices, buffer, offset)
            last_values = task_env.buffer.outputs.value[-len(last_step_indices) :]
            buffer.outputs.value.narrow(0, last_step_offset, len(last_values)).copy_(last_values)

            row_index = torch.empty(task_env.has_row.shape, dtype=torch.int64, device=device)
            row_index.view(-1)[indices] = torch.arange(offset, offset + len(indices), device=device)
            row_index[-1] = last_step_offset + last_step_indices
            row_indices.append(row_index.masked_fill_(~task_env.has_row, -1))
            offset += len(indices)
            last_step_offset += len(last_step_indices)
        return buffer, torch.cat(row_indices, 1), train_row_count


def _copy_rows(
    source: RolloutBuffer, row_indices: Tensor, destination: RolloutBuffer, offset: int
) -> None:
    """Copy the rows `row_indices` of `source` to consecutive rows of `destination`."""
    source_columns = iterate_leaves((source.observations, source.outputs))
    destination_columns = iterate_leaves((destination.observations, destination.outputs))
    for source_column, destination_column in zip(source_columns, destination_columns, strict=True):
        if isinstance(source_column, Tensor) and isinstance(destination_column, Tensor):
            rows = destination_column.narrow(0, offset, len(row_indices))
            torch.index_select(source_column, 0, row_indices, out=rows)
