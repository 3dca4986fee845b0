"""The `Inspector` of a simultaneous game."""

from collections.abc import Sequence

import numpy as np

from ..envs.base import Env, Snapshot, Step
from ..policies.base import Policy, StochasticPolicy
from ..policies.lineup import Lineup

HUMAN_AGENT_INDEX = 0


class ActionInspector:
    """Computes every agent's action, and reports the distribution from which it was sampled.

    `policies` has one entry for each team, and the caller may replace entries between steps.
    """

    def __init__(
        self, env: Env, policies: Sequence[Policy], seed: int, is_human_controlled: bool
    ) -> None:
        self._env = env
        self._policies = policies
        self._is_human_controlled = is_human_controlled
        self._lineup = Lineup(env, policies, seed=seed)
        self._head_offsets = np.cumsum(env.heads) - env.heads
        self._previous_hidden_state = self._lineup.hidden_state.copy()  # before the last actions
        self.actions = self._lineup.actions
        choice_names = env.get_choice_names()
        self.labels = {
            "heads": np.array(env.heads),
            "head_names": np.array(list(choice_names)),
            "choice_names": np.array([name for names in choice_names.values() for name in names]),
        }

    def compute_actions(self, step: Step) -> None:
        self._lineup.assign_policies(step)
        self._previous_hidden_state[:] = self._lineup.hidden_state
        self._lineup.compute_actions(step)

    def describe_choices(self, step: Step, env_index: int) -> Snapshot:
        """Return the replay arrays `legal`, `chosen` and `odds`, each `[agent, sum(heads)]`.

        `chosen` is one-hot for each head, and `odds` holds the probabilities. Continuous actions
        have neither.
        """
        mask = step.mask[env_index].copy()
        if self._env.layout.is_continuous:
            return {"legal": mask}
        is_chosen = np.zeros_like(mask)
        np.put_along_axis(is_chosen, self._head_offsets + self.actions[env_index], True, axis=1)
        probabilities = is_chosen.astype(np.float16)  # exact for a deterministic policy
        for policy, agent_indices in self._group_agents_by_policy().items():
            if isinstance(policy, StochasticPolicy):
                probabilities[agent_indices] = policy.compute_probabilities(
                    step.obs[env_index, agent_indices],
                    mask[agent_indices],
                    self._previous_hidden_state[env_index, agent_indices, : policy.hidden_size],
                )
        if self._is_human_controlled:
            is_chosen[HUMAN_AGENT_INDEX] = False
            probabilities[HUMAN_AGENT_INDEX] = 0
        return {"legal": mask, "chosen": is_chosen, "odds": probabilities}

    def _group_agents_by_policy(self) -> dict[Policy, list[int]]:
        agent_indices: dict[Policy, list[int]] = {}
        for agent_index, team in enumerate(self._env.team):
            policy = self._policies[team].get_agent_policy(agent_index)
            agent_indices.setdefault(policy, []).append(agent_index)
        return agent_indices
