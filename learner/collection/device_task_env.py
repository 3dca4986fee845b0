"""The `DeviceEnv` of one task, and its rollout with fixed shapes as one CUDA graph."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ...core.envs.device_env import DeviceEnv
from ...core.policies.base import Policy
from ...core.policies.device_lineup import AgentSelection, allocate_actions
from ...core.policies.device_policy import ActionScaler
from ..common.cuda_graphs import capture_cuda_graph
from ..common.device import DeviceSpec, mark_dynamic_axis
from ..common.tensors import copy_tensors, map_tensors
from ..league.members import LEARNER_ID, Matchup, PolicyId
from ..networks.base import ActorCritic, PolicyInput
from ..networks.distributions import create_distribution
from .base import RolloutPlan, TaskResult
from .buffer import InputSpec, ObservationRows, RolloutBuffer, run_policy
from .critic_state import CriticStateEncoder
from .device_critic_state import DeviceCriticStateEncoder
from .device_episodes import DeviceEpisodeRecorder
from .device_opponents import DeviceOpponents


@dataclass(frozen=True, kw_only=True)
class DeviceRolloutSpec:
    """What the rollouts of all tasks have in common."""

    input_spec: InputSpec
    horizon: int
    gamma: float
    critic_state_encoder: CriticStateEncoder | None
    has_truncation: bool  # if so, every step also computes the value of `final_obs`
    device_spec: DeviceSpec


class DeviceTaskEnv:
    """Runs the network for every agent that the learner may control, whether or not it does now.

    Those are the learner's team, which alternates between the envs of a symmetric game, or with
    `has_self_play` both teams. `policies` is indexed by policy id, and may grow.

    Attributes:
        buffer: The last rollout's rows, in the order of `has_row`.
        has_row: bool `[horizon + 1, agent]`: the agent is alive and controlled by the learner.
        reward: `[horizon, agent]`, including the discounted final value of a truncation.
        team_index: int64 `[agent]`, below `team_count`; shared by one team of one env.
        stream: On a GPU, where the rollout runs, concurrently with those of other tasks.
    """

    def __init__(
        self,
        env: DeviceEnv,
        policies: Sequence[Policy | None],
        opponent_id: PolicyId,
        spec: DeviceRolloutSpec,
        *,
        has_self_play: bool,
    ) -> None:
        device = env.device
        env.reset()
        self.env = env
        self._spec = spec
        learner_teams = np.arange(env.num_envs) % (2 if env.is_symmetric else 1)
        self._selection = AgentSelection(env, None if has_self_play else learner_teams)
        self._episodes = DeviceEpisodeRecorder(env, learner_teams, opponent_id, spec.horizon)
        self._opponents = None
        if env.team.any():
            dtype = spec.device_spec.dtype
            self._opponents = DeviceOpponents(env, 1 - learner_teams, policies, opponent_id, dtype)
        self._critic_state_encoder = None
        if spec.critic_state_encoder is not None:
            self._critic_state_encoder = DeviceCriticStateEncoder(spec.critic_state_encoder, env)

        is_opposing = torch.tensor(env.team != learner_teams[:, None], device=device)
        self._is_opposing = self._selection.gather_rows(is_opposing)
        env_indices = self._selection.repeat_for_rows(torch.arange(env.num_envs, device=device))
        self.team_index = env_indices + env.num_envs * self._is_opposing
        self.team_count = int(self.team_index.max()) + 1

        agent_count = self._selection.row_count
        self.buffer = RolloutBuffer(spec.input_spec, (spec.horizon + 1) * agent_count, device)
        self.has_row = torch.zeros((spec.horizon + 1, agent_count), dtype=torch.bool, device=device)
        self.reward = torch.zeros((spec.horizon, agent_count), device=device)
        self._env_done = torch.zeros((spec.horizon, env.num_envs), dtype=torch.bool, device=device)
        self._hidden_state = torch.zeros((agent_count, spec.input_spec.hidden_size), device=device)
        self._actions = allocate_actions(env)
        self._value_scale = torch.zeros(2, device=device)  # the mean and the standard deviation

        self._distribution = create_distribution(env.layout)
        self._action_scaler = ActionScaler(env.layout, device)
        self._run_policy = spec.device_spec.compile_function(run_policy)
        # Concurrent graphs must not share a generator, whose offset is a single tensor.
        self._rng = torch.Generator(device).manual_seed(env.seed)
        self.stream = torch.cuda.Stream(device) if spec.device_spec.is_gpu else None
        self._play_graph: Callable[[ActorCritic], None] | None = None

    @property
    def done(self) -> Tensor:
        """bool `[horizon, agent]`: the episode terminated or was truncated."""
        return self._env_done.repeat(1, self._selection.row_count // self.env.num_envs)

    def restart_episodes(self, seed: int) -> None:
        """Abandon the running episodes, and start the first ones of `seed`."""
        self.env.reset(seed)
        self._rng.manual_seed(seed)
        self._episodes.tracker.discard_running_episodes()

    def apply_plan(self, plan: RolloutPlan, matchup: Matchup) -> None:
        self.env.set_shaping_scale(plan.shaping_scale)
        if self._spec.has_truncation:
            self._value_scale.copy_(torch.tensor([plan.value_mean, plan.value_std]))
        if self._opponents is not None:
            slot_count = len(self._opponents.policy_ids)
            self._opponents.set_matchup(matchup)
            if len(self._opponents.policy_ids) != slot_count:
                self._play_graph = None

    def launch_rollout(self, network: ActorCritic) -> None:
        """Enqueue `horizon` steps on `stream`, after the work that is on the current stream."""
        if self.stream is None or not network.has_static_shapes:
            self._play_steps(network)
            return
        if self._play_graph is None:
            self._play_graph = capture_cuda_graph(self._play_steps, self.stream, self._rng)
        self.stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self.stream):
            self._play_graph(network)

    def pop_task_result(self, task_index: int) -> TaskResult:
        policy_ids = [LEARNER_ID] if self._opponents is None else self._opponents.policy_ids
        return self._episodes.pop_task_result(task_index, self._env_done, policy_ids)

    def _play_steps(self, network: ActorCritic) -> None:
        for time_index in range(self._spec.horizon):
            actions, hidden_state = self._sample_actions(network, time_index)
            if hidden_state is not None:
                self._hidden_state.copy_(hidden_state)
            self._step_envs(actions, time_index)
            if self._spec.has_truncation:
                self._add_final_return(network, time_index)
        self._sample_actions(network, self._spec.horizon)

    def _sample_actions(
        self, network: ActorCritic, time_index: int
    ) -> tuple[Tensor, Tensor | None]:
        """Record one time step's rows. Return their actions and their next hidden state."""
        step = self.env.last_step
        action_mask = self._copy_rows(torch.as_tensor(step.mask), torch.bool)
        observations = ObservationRows(self._build_inputs(final=False), action_mask)
        row_count = self._selection.row_count
        noise = self._distribution.sample_noise(row_count, self._rng)
        if self._spec.device_spec.is_compiled:  # one compilation then serves every task
            map_tensors(lambda rows: mark_dynamic_axis(rows, 0), observations)
            mark_dynamic_axis(noise, 1)
        output, hidden_state = self._run_policy(network, self._distribution, observations, noise)

        row_slice = slice(time_index * row_count, (time_index + 1) * row_count)
        columns = (self.buffer.observations, self.buffer.outputs)
        copy_tensors(map_tensors(lambda rows: rows[row_slice], columns), (observations, output))
        self.has_row[time_index] = self._find_learner_rows()
        return output.actions, hidden_state

    def _find_learner_rows(self) -> Tensor:
        is_alive = self._selection.gather_rows(torch.as_tensor(self.env.last_step.alive))
        if self._opponents is None:
            return is_alive
        policy_ids = self._opponents.policy_ids
        if LEARNER_ID not in policy_ids:
            return is_alive & ~self._is_opposing
        is_self_play = self._opponents.slot_indices == policy_ids.index(LEARNER_ID)
        return is_alive & (self._selection.repeat_for_rows(is_self_play) | ~self._is_opposing)

    def _copy_rows(self, values: Tensor, dtype: torch.dtype) -> Tensor:
        """Return the learner's part of `values[env, agent, column]`, as contiguous rows."""
        selected_values = self._selection.select_agents(values)
        rows = values.new_empty((self._selection.row_count, values.shape[2]), dtype=dtype)
        rows.view(selected_values.shape).copy_(selected_values)
        return rows

    def _build_inputs(self, final: bool) -> PolicyInput:
        """Return the network's input; with `final`, at the end of the episodes that just ended."""
        step = self.env.last_step
        input_spec = self._spec.input_spec
        obs = torch.as_tensor(step.final_obs if final else step.obs)
        inputs = PolicyInput(obs=self._copy_rows(obs, input_spec.dtype))
        if self._critic_state_encoder is not None:
            critic_state = self._critic_state_encoder.encode_state(final)
            inputs = inputs._replace(critic_state=self._copy_rows(critic_state, input_spec.dtype))
        if input_spec.hidden_size:
            is_first = self._selection.repeat_for_rows(torch.as_tensor(step.first))
            inputs = inputs._replace(
                hidden_state=self._hidden_state,
                is_first=torch.zeros_like(is_first) if final else is_first,
            )
        if input_spec.has_agent_index:
            inputs = inputs._replace(agent_index=self._selection.agent_index)
        return inputs

    def _step_envs(self, learner_actions: Tensor, time_index: int) -> None:
        learner_actions = self._action_scaler.scale_actions(learner_actions)
        self._selection.scatter_rows(self._actions, learner_actions)
        opponents = self._opponents
        if opponents is not None:
            opponents.write_actions(self.env.last_step, self._actions, self._rng)
        step = self.env.step_unchecked(self._actions)

        reward = self._selection.select_agents(torch.as_tensor(step.reward))
        self.reward[time_index].view(reward.shape).copy_(reward)
        is_first = torch.as_tensor(step.first)  # an env is reset in the step that ends its episode
        self._env_done[time_index] = is_first
        self._episodes.record_step(time_index, opponents.slot_indices if opponents else None)
        if opponents is not None:
            opponents.sample_opponents(is_first, self._rng)

    def _add_final_return(self, network: ActorCritic, time_index: int) -> None:
        step = self.env.last_step
        is_truncated = torch.as_tensor(step.truncated & ~step.terminated)
        has_final_value = self._selection.repeat_for_rows(is_truncated) & self.has_row[time_index]
        _, final_value, _ = network(self._build_inputs(final=True))
        value_mean, value_std = self._value_scale
        final_return = torch.where(has_final_value, final_value * value_std + value_mean, 0.0)
        self.reward[time_index].add_(final_return, alpha=self._spec.gamma)
