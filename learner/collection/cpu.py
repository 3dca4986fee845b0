"""Collects rollouts from envs that run on the CPU. The network runs on the CPU or on a GPU."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor

from ...core.common.state import StateDict
from ...core.policies.lineup import flatten_agents
from ..common.cuda_graphs import capture_cuda_graph
from ..common.device import DeviceSpec
from ..common.phase_timer import PhaseTimer
from ..common.tensors import copy_tensors, map_tensors
from ..networks.base import ActorCritic, PolicyInput
from ..networks.distributions import create_distribution
from ..networks.fused_linear import round_up_batch_size
from .base import RolloutBatch, RolloutPlan, TaskResult
from .buffer import InputSpec, ObservationRows, RewardTrace, RolloutBuffer, run_policy
from .critic_state import CriticStateEncoder
from .task_env import TaskEnv

MIN_INFERENCE_ROWS = {"cpu": 64, "cuda": 512}
# numpy has no bfloat16, so the gather kernel writes its bits as int16.
NUMPY_VIEW_DTYPES = {torch.float32: torch.float32, torch.bfloat16: torch.int16}


@dataclass
class _EnvGroup:
    """The batches of envs, one per task, that share a forward pass."""

    # For a GPU: pinned memory for the observations, and an event for the copy of the actions.
    staging_rows: ObservationRows | None = None
    copy_event: torch.cuda.Event | None = None
    # This rollout's batches, each with its slice of the agent axis of `RewardTrace`.
    task_envs: list[tuple[TaskEnv, slice]] = field(default_factory=list)
    # The results of the latest forward pass, on the host.
    actions: Tensor = field(default_factory=lambda: torch.empty(0))
    hidden_state: Tensor | None = None


class CpuCollector:
    """Runs the network only for the learner's living agents, so dead agents cost nothing.

    `task_envs[task_index]` has one batch of envs for each stage of a pipeline. With two stages,
    the CPU steps one while the GPU samples the actions of the other.
    `rng` is on the network's device; its state is not part of `state_dict`.
    """

    def __init__(
        self,
        task_envs: Sequence[Sequence[TaskEnv]],
        input_spec: InputSpec,
        *,
        horizon: int,
        gamma: float,
        critic_state_encoder: CriticStateEncoder | None,
        rng: torch.Generator,
        device_spec: DeviceSpec,
        timer: PhaseTimer,
    ) -> None:
        self.task_envs = task_envs
        self._input_spec = input_spec
        self._horizon = horizon
        self._gamma = gamma
        self._critic_state_encoder = critic_state_encoder
        self._rng = rng
        self._device_spec = device_spec
        self._timer = timer
        self._distribution = create_distribution(input_spec.layout)
        self._min_inference_rows = MIN_INFERENCE_ROWS[device_spec.device.type]
        self._run_policy_graph = capture_cuda_graph(run_policy)

        self._groups: list[_EnvGroup] = []
        capacity = 0
        for group_envs in zip(*task_envs, strict=True):
            agent_count = sum(task_env.step.alive.size for task_env in group_envs)
            max_inference_rows = round_up_batch_size(agent_count, self._min_inference_rows)
            capacity += horizon * agent_count + max_inference_rows
            self._groups.append(self._create_group(max_inference_rows))
        self._buffer = RolloutBuffer(input_spec, capacity, device_spec.device)

    @torch.no_grad()
    def collect_rollout(self, network: ActorCritic, plan: RolloutPlan) -> RolloutBatch:
        trace = self._start_rollout(plan)
        for group in self._groups:
            self._sample_actions(network, group, trace, time_index=0)
        for time_index in range(self._horizon):
            for group in self._groups:
                self._step_envs(network, plan, group, trace, time_index)
                self._sample_actions(network, group, trace, time_index + 1)

        envs = [task_env.env for group in self._groups for task_env, _ in group.task_envs]
        return self._buffer.build_batch(
            trace,
            episodes=self._pop_task_results(plan),
            env_step_count=self._horizon * sum(env.num_envs for env in envs),
            rewards_dead_agents=envs[0].rewards_dead_agents,
        )

    def state_dict(self) -> StateDict:
        task_states = []
        for task_envs in self.task_envs:
            task_states.append([task_env.state_dict() for task_env in task_envs])
        return {"task_envs": task_states}

    def load_state_dict(self, state: StateDict) -> None:
        """A `state` from another device has other batches or none, so the episodes stay new."""
        if "task_envs" not in state or len(state["task_envs"][0]) != len(self._groups):
            return
        for task_envs, task_states in zip(self.task_envs, state["task_envs"], strict=True):
            for task_env, task_state in zip(task_envs, task_states, strict=True):
                task_env.load_state_dict(task_state)

    def _create_group(self, max_inference_rows: int) -> _EnvGroup:
        if not self._device_spec.is_gpu:
            return _EnvGroup()
        host_rows = self._input_spec.allocate_rows(max_inference_rows, torch.device("cpu"))
        staging_rows = map_tensors(Tensor.pin_memory, host_rows)
        return _EnvGroup(staging_rows, copy_event=torch.cuda.Event())

    def _start_rollout(self, plan: RolloutPlan) -> RewardTrace:
        """Apply `plan` to its tasks' envs, and lay their agents out along one axis."""
        self._buffer.row_count = 0
        team_keys = []
        offset = 0
        for group_index, group in enumerate(self._groups):
            group.task_envs = []
            for task_index in plan.task_indices:
                task_env = self.task_envs[task_index][group_index]
                env = task_env.env
                env.set_shaping_scale(plan.shaping_scale)
                task_env.set_matchup(plan.matchups[task_index])
                agent_slice = slice(offset, offset + task_env.step.alive.size)
                group.task_envs.append((task_env, agent_slice))
                env_keys = offset + np.arange(env.num_envs)
                team_keys.append((2 * env_keys[:, None] + env.team).ravel())
                offset = agent_slice.stop
        return RewardTrace(self._horizon, np.concatenate(team_keys))

    def _pop_task_results(self, plan: RolloutPlan) -> list[TaskResult]:
        return [
            task_env.pop_task_result(task_index)
            for task_index in plan.task_indices
            for task_env in self.task_envs[task_index]
        ]

    def _sample_actions(
        self, network: ActorCritic, group: _EnvGroup, trace: RewardTrace, time_index: int
    ) -> None:
        """Append the group's observations and actions to the buffer, without waiting for a GPU."""
        buffer = self._buffer
        row_count = sum(len(task_env.learner_rows) for task_env, _ in group.task_envs)
        # The next call overwrites the padding rows.
        padded_count = round_up_batch_size(row_count, self._min_inference_rows)
        row_slice = slice(buffer.row_count, buffer.row_count + padded_count)
        observations = map_tensors(lambda rows: rows[row_slice], buffer.observations)
        if group.staging_rows is None:
            self._write_observations(group, observations, trace.has_row[time_index])
        else:
            staging_rows = map_tensors(lambda rows: rows[:padded_count], group.staging_rows)
            self._write_observations(group, staging_rows, trace.has_row[time_index])
            copy_tensors(observations, staging_rows, non_blocking=True)
        self._timer.end_phase("record")

        noise = self._distribution.sample_noise(padded_count, self._rng)
        if self._device_spec.is_gpu and network.has_static_shapes:
            output, hidden_state = self._run_policy_graph(
                network, self._distribution, observations, noise
            )
        else:
            output, hidden_state = run_policy(network, self._distribution, observations, noise)
        buffer.outputs.actions[row_slice] = output.actions
        buffer.outputs.log_prob[row_slice] = output.log_prob
        buffer.outputs.value[row_slice] = output.value
        buffer.row_count += row_count
        group.actions = output.actions.to("cpu", non_blocking=True)
        if hidden_state is not None:
            group.hidden_state = hidden_state.to("cpu", non_blocking=True)
        if group.copy_event is not None:
            group.copy_event.record()
        self._timer.end_phase("inference")

    def _write_observations(
        self, group: _EnvGroup, destination: ObservationRows, has_row: np.ndarray
    ) -> None:
        """Fill the first rows of `destination`, on the host, and mark their agents in `has_row`."""
        inputs = destination.inputs
        obs = inputs.obs.view(NUMPY_VIEW_DTYPES[inputs.obs.dtype]).numpy()
        action_mask = destination.action_mask.numpy()
        offset = 0
        for task_env, agent_slice in group.task_envs:
            learner_rows = task_env.learner_rows
            if len(learner_rows) == 0:
                continue
            row_slice = slice(offset, offset + len(learner_rows))
            task_env.lineup.gather_observations(
                task_env.learner_id, task_env.step, obs[row_slice], action_mask[row_slice]
            )
            self._write_optional_inputs(task_env, inputs, row_slice)
            has_row[agent_slice][learner_rows] = True
            offset = row_slice.stop
        if inputs.agent_index is not None:
            # Stale padding would change each role's batch size, and so its rounding.
            inputs.agent_index[offset:] = 0

    def _write_optional_inputs(
        self, task_env: TaskEnv, inputs: PolicyInput, row_slice: slice
    ) -> None:
        learner_rows = task_env.learner_rows
        agent_count = len(task_env.env.team)
        if inputs.critic_state is not None and self._critic_state_encoder is not None:
            critic_state = self._critic_state_encoder.encode_state(task_env.env, learner_rows)
            inputs.critic_state[row_slice] = torch.from_numpy(critic_state)
        if inputs.hidden_state is not None and inputs.is_first is not None:
            inputs.hidden_state.numpy()[row_slice] = task_env.lineup.get_hidden_state(
                task_env.learner_id, self._input_spec.hidden_size
            )
            inputs.is_first.numpy()[row_slice] = task_env.step.first[learner_rows // agent_count]
        if inputs.agent_index is not None:
            inputs.agent_index.numpy()[row_slice] = learner_rows % agent_count

    def _step_envs(
        self,
        network: ActorCritic,
        plan: RolloutPlan,
        group: _EnvGroup,
        trace: RewardTrace,
        time_index: int,
    ) -> None:
        """Step the group's envs with its sampled actions, and record the rewards in `trace`."""
        env_actions = self._compute_env_actions(group)
        for (task_env, agent_slice), actions in zip(group.task_envs, env_actions, strict=True):
            reward, ended_env_indices = task_env.step_envs(actions)
            self._timer.end_phase("step")
            agent_count = len(task_env.env.team)
            recorded_reward = trace.reward[time_index, agent_slice]
            recorded_reward[:] = reward.ravel()
            trace.done[time_index, agent_slice].reshape(-1, agent_count)[ended_env_indices] = True
            truncated_rows = _find_truncated_rows(task_env)
            if truncated_rows is not None:
                final_value = self._compute_final_value(network, task_env, truncated_rows)
                final_return = final_value * plan.value_std + plan.value_mean
                recorded_reward[truncated_rows] += self._gamma * final_return
            task_env.lineup.assign_policies(task_env.step)
            self._timer.end_phase("record")

    def _compute_env_actions(self, group: _EnvGroup) -> list[np.ndarray]:
        """Return each batch's actions `[env, agent, head]`, and store the new hidden states."""
        # The opponents act first, so that they overlap with the GPU's work.
        env_actions = [
            task_env.lineup.compute_actions(task_env.step) for task_env, _ in group.task_envs
        ]
        self._timer.end_phase("opponent")
        if group.copy_event is not None:
            group.copy_event.synchronize()
        sampled_actions = group.actions.numpy()
        offset = 0
        for (task_env, _), actions in zip(group.task_envs, env_actions, strict=True):
            learner_rows = task_env.learner_rows
            if len(learner_rows) == 0:
                continue
            row_slice = slice(offset, offset + len(learner_rows))
            learner_actions = self._input_spec.layout.scale_actions(sampled_actions[row_slice])
            _scatter_rows(flatten_agents(actions), learner_rows, learner_actions)
            if group.hidden_state is not None:
                hidden_state = group.hidden_state.numpy()[row_slice]
                task_env.lineup.set_hidden_state(task_env.learner_id, hidden_state)
            offset = row_slice.stop
        return env_actions

    def _compute_final_value(
        self, network: ActorCritic, task_env: TaskEnv, row_indices: np.ndarray
    ) -> np.ndarray:
        """Return the normalized value of the last observation of each of `row_indices`."""
        spec = self._input_spec
        padded_indices = np.resize(row_indices, round_up_batch_size(len(row_indices)))

        def move_to_device(array: np.ndarray, dtype: torch.dtype | None = None) -> Tensor:
            return torch.from_numpy(array).to(self._device_spec.device, dtype)

        final_obs = flatten_agents(task_env.step.final_obs)[padded_indices]
        inputs = PolicyInput(obs=move_to_device(final_obs, spec.dtype))
        if self._critic_state_encoder is not None:
            critic_state = self._critic_state_encoder.encode_state(
                task_env.env, padded_indices, final=True
            )
            inputs = inputs._replace(critic_state=move_to_device(critic_state, spec.dtype))
        if spec.hidden_size:
            hidden_states = flatten_agents(task_env.lineup.hidden_state)
            inputs = inputs._replace(
                hidden_state=move_to_device(hidden_states[padded_indices, : spec.hidden_size]),
                is_first=move_to_device(np.zeros(len(padded_indices), bool)),
            )
        if spec.has_agent_index:
            agent_index = padded_indices % len(task_env.env.team)
            inputs = inputs._replace(agent_index=move_to_device(agent_index))
        _, value, _ = network(inputs)
        return value[: len(row_indices)].cpu().numpy()


def _find_truncated_rows(task_env: TaskEnv) -> np.ndarray | None:
    """Return the learner's rows whose agent was truncated and not terminated, or None."""
    step = task_env.step
    is_truncated = task_env.env.get_truncated_agents(step)
    if not is_truncated.any():
        return None
    learner_rows = task_env.learner_rows
    is_truncated = np.broadcast_to(is_truncated, step.alive.shape).ravel()
    truncated_rows = learner_rows[is_truncated[learner_rows]]
    return truncated_rows if len(truncated_rows) else None


def _scatter_rows(destination: np.ndarray, row_indices: np.ndarray, rows: np.ndarray) -> None:
    """`destination[row_indices] = rows`, several times faster by viewing each row as one item."""
    row_dtype = f"V{rows.shape[1] * rows.itemsize}"
    destination.view(row_dtype).put(row_indices, rows.view(row_dtype))
