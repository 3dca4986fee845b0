"""Assigns policies to the teams of a batch, for training, evaluation and the viewer."""

from collections.abc import Callable, Sequence

import numpy as np

from ..common.errors import UserError
from ..envs.base import Env, Step
from .base import Policy

AssignPoliciesFn = Callable[[np.ndarray], np.ndarray | Sequence[int]]


class Lineup:
    """Assigns a policy to each (env, team) at the start of an episode, and computes its actions.

    It owns the random generator and the hidden state of those policies.

    Args:
        env: The batch in which the policies act.
        policies: The caller computes the actions of an entry that is None. It may append entries
            later, if their hidden state is no larger than that of the initial ones.
        assign: Maps an array of env indices to indices into `policies`, as `[env, team]` or
            `[team]`. By default, policy `i` plays team `i`.
        seed: Seeds the sampling of actions.
        hidden_size: The floats of recurrent state that the caller's own policy needs per agent.
    """

    def __init__(
        self,
        env: Env,
        policies: Sequence[Policy | None],
        assign: AssignPoliciesFn | None = None,
        seed: int = 0,
        hidden_size: int = 0,
    ) -> None:
        from ...kernels.cpu.gather import gather_rows  # numba is slow to import

        agent_count = len(env.team)
        team_count = int(env.team.max()) + 1
        for policy in policies:
            if policy is not None:
                fitted_policy = policy.fitted(env.layout)
                fitted_policy.check_agent_count(agent_count)
                fitted_policy.thread_count = env.thread_count
                hidden_size = max(hidden_size, fitted_policy.hidden_size)

        self.team = env.team
        self.layout = env.layout
        self.policies = policies
        self.assign: AssignPoliciesFn = assign or _assign_in_team_order
        self.rng = np.random.default_rng(seed)
        batch_shape = (env.num_envs, agent_count)
        self.policy_indices = np.full((env.num_envs, team_count), -1)  # [env, team]
        self.hidden_state = np.zeros((*batch_shape, hidden_size), np.float32)
        self.actions = np.zeros((*batch_shape, len(env.heads)), env.layout.action_dtype)
        # By policy index: the living agents of that policy, as indices into `[env * agent]`.
        self.row_indices: dict[int, np.ndarray] = {}

        self._agent_policy_indices = np.full(batch_shape, -1, np.int32)
        self._assigned_policy_indices: list[int] = []  # of the policies that play in any env
        self._gather_rows = gather_rows
        self._thread_count = env.thread_count
        row_count = env.num_envs * agent_count
        self._obs_buffer = np.empty((row_count, len(env.layout.features)), np.float32)
        self._mask_buffer = np.empty((row_count, sum(env.heads)), bool)

    def act(self, step: Step) -> np.ndarray:
        """Return the actions `[env, agent, head]`, in a buffer that the next call overwrites."""
        self.assign_policies(step)
        return self.compute_actions(step)

    def assign_policies(self, step: Step) -> None:
        """Assign policies in the envs that `step` has reset, or on the first call in all envs."""
        env_count, team_count = self.policy_indices.shape
        is_first_call = not self._assigned_policy_indices
        env_indices = np.arange(env_count) if is_first_call else step.first.nonzero()[0]
        if len(env_indices):
            policy_indices = np.asarray(self.assign(env_indices))[..., :team_count]
            if policy_indices.min() < 0 or policy_indices.max() >= len(self.policies):
                raise UserError(
                    f"a team is assigned none of the {len(self.policies)} policies; "
                    f"assign must return indices from 0 to {len(self.policies) - 1}"
                )
            self.policy_indices[env_indices] = policy_indices
            self.hidden_state[env_indices] = 0
        self.update_row_indices(step, env_indices)

    def update_row_indices(self, step: Step, reassigned_envs: np.ndarray | slice) -> None:
        """Recompute `row_indices`, given that `policy_indices` changed in `reassigned_envs`."""
        new_policy_indices = self.policy_indices[reassigned_envs]
        self._agent_policy_indices[reassigned_envs] = new_policy_indices[:, self.team]
        candidates = {*self._assigned_policy_indices, *new_policy_indices.ravel().tolist()}
        self._assigned_policy_indices = []
        self.row_indices = {}
        for policy_index in sorted(candidates):
            is_assigned = self._agent_policy_indices == policy_index
            if not is_assigned.any():
                continue
            self._assigned_policy_indices.append(policy_index)
            row_indices = np.flatnonzero(is_assigned & step.alive)
            if len(row_indices):
                self.row_indices[policy_index] = row_indices

    def compute_actions(self, step: Step) -> np.ndarray:
        """Write the actions of every policy that is not None to `actions`, and return it."""
        for policy_index, row_indices in self.row_indices.items():
            policy = self.policies[policy_index]
            if policy is None:
                continue
            policy = policy.fitted(self.layout)
            obs = self._obs_buffer[: len(row_indices)]
            mask = self._mask_buffer[: len(row_indices)]
            self.gather_observations(policy_index, step, obs, mask)
            hidden_state = self.get_hidden_state(policy_index, policy.hidden_size)
            actions = policy.compute_row_actions(row_indices, obs, mask, hidden_state, self.rng)
            flatten_agents(self.actions)[row_indices] = actions
            self.set_hidden_state(policy_index, hidden_state)
        return self.actions

    def gather_observations(
        self, policy_index: int, step: Step, obs: np.ndarray, mask: np.ndarray
    ) -> None:
        """Copy the rows of one policy's living agents from `step` into `obs` and `mask`."""
        self._gather_rows(
            self.row_indices[policy_index],
            flatten_agents(step.obs),
            flatten_agents(step.mask),
            obs,
            mask,
            self._thread_count,
        )

    def get_hidden_state(self, policy_index: int, hidden_size: int) -> np.ndarray:
        """Return a copy `[row, hidden_size]` of the state of one policy's living agents."""
        row_indices = self.row_indices[policy_index]
        if not hidden_size:
            return np.empty((len(row_indices), 0), np.float32)
        return flatten_agents(self.hidden_state)[row_indices, :hidden_size]

    def set_hidden_state(self, policy_index: int, hidden_state: np.ndarray) -> None:
        if hidden_state.size:
            row_indices = self.row_indices[policy_index]
            flatten_agents(self.hidden_state)[row_indices, : hidden_state.shape[1]] = hidden_state


def _assign_in_team_order(env_indices: np.ndarray) -> Sequence[int]:
    """Policy `i` plays team `i`. `Lineup` ignores the second entry in a game with one team."""
    return (0, 1)


def flatten_agents(array: np.ndarray) -> np.ndarray:
    """Return a view of `array[env, agent, ...]` as `[env * agent, ...]`."""
    return array.reshape(len(array) * array.shape[1], *array.shape[2:])
