"""A batch of envs for one task, with the opponents in it and the results of its episodes."""

from collections.abc import Mapping, Sequence

import numpy as np

from ...core.common.state import Arrays, StateDict, copy_arrays
from ...core.envs.base import Env
from ...core.envs.episode_stats import EpisodeStats, get_episode_results
from ...core.policies.base import Policy
from ...core.policies.lineup import Lineup
from ..config.sections import RewardFunction
from ..league.members import ANY_PAST_POLICY, LEARNER_ID, Matchup, PolicyId
from ..league.pool import is_current_policy, load_opponent
from .base import TaskResult
from .custom_rewards import CustomRewards
from .episode_tracker import EpisodeTracker

NO_ROWS = np.zeros(0, np.int64)


class TaskEnv:
    """The caller acts for `learner_id`, and `lineup` for the opponent that each episode draws.

    `policies` is indexed by policy id, and may grow. `opponent_id` is the task's own opponent,
    which plays until `set_matchup` is called, and against which the statistics are reported.
    With `alternates_teams`, the learner is team 1 in every other env of a symmetric game.
    """

    def __init__(
        self,
        env: Env,
        policies: Sequence[Policy | None],
        opponent_id: PolicyId,
        *,
        rewards: Mapping[str, RewardFunction],
        learner_id: PolicyId = LEARNER_ID,
        hidden_size: int = 0,
        alternates_teams: bool = True,
    ) -> None:
        self.env = env
        self.learner_id = learner_id
        team_count = 2 if env.is_symmetric and alternates_teams else 1
        # In self-play the learner controls both teams, and the result is that of this team.
        self.learner_teams = np.arange(env.num_envs) % team_count
        self.lineup = Lineup(env, policies, self._sample_team_policies, env.seed, hidden_size)
        self._custom_rewards = CustomRewards(env, rewards)

        self._opponent_ids = [opponent_id]
        self._opponent_probabilities = [1.0]
        self._episode_counts = np.zeros(env.num_envs, np.int64)
        self._past_policy_expiry = 0.0  # the mean episode count at which to draw a new past policy

        self._tracker = EpisodeTracker(
            env.num_envs,
            has_winner=env.has_winner,
            learner_id=learner_id,
            task_opponent_id=opponent_id if env.team.any() else None,
        )
        self._reset_envs()

    @property
    def learner_rows(self) -> np.ndarray:
        """The indices into `[env * agent]` of the living agents that the learner controls."""
        return self.lineup.row_indices.get(self.learner_id, NO_ROWS)

    def set_matchup(self, matchup: Matchup) -> None:
        """Set the opponents of the episodes that start from now on."""
        opponent_ids = list(matchup.opponent_ids)
        if ANY_PAST_POLICY in opponent_ids:
            opponent_ids[opponent_ids.index(ANY_PAST_POLICY)] = self._select_past_policy(matchup)
        self._opponent_ids = opponent_ids
        self._opponent_probabilities = list(matchup.probabilities)

    def step_envs(self, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Step every env. Return the reward `[env, agent]` and the indices of the envs that ended.

        The caller must then call `lineup.assign_policies(step)`. That resets the hidden states of
        the envs that ended, which the caller may need first to compute their final values.
        """
        has_acted = self.step.alive.copy() if self._custom_rewards.functions else None
        self.step = self.env.step(actions)
        reward = self.step.reward
        if has_acted is not None:
            reward = self._custom_rewards.add_rewards(reward, has_acted)
        ended_env_indices = (self.step.terminated | self.step.truncated).nonzero()[0]
        if len(ended_env_indices):
            self._record_episodes(ended_env_indices)
        return reward, ended_env_indices

    def pop_task_result(self, task_index: int) -> TaskResult:
        """End a rollout, and return the results of the cohorts of episodes that it closed."""
        return self._tracker.pop_task_result(task_index)

    def pop_episode_stats(self) -> EpisodeStats:
        """Return the statistics of `pop_task_result`, for a learner that has only this batch."""
        return self.pop_task_result(task_index=0).stats

    def state_dict(self) -> StateDict:
        return {
            "env": self.env.state_dict(),
            "step": {name: array.copy() for name, array in self._get_step_arrays().items()},
            "custom_returns": self._custom_rewards.state_dict(),
            **{name: array.copy() for name, array in self._get_episode_arrays().items()},
            "rng": self.lineup.rng.bit_generator.state,
            "opponent_ids": list(self._opponent_ids),
            "opponent_probabilities": list(self._opponent_probabilities),
            "past_policy_expiry": self._past_policy_expiry,
            "tracker": self._tracker.state_dict(),
        }

    def load_state_dict(self, state: StateDict) -> None:
        self.env.load_state_dict(state["env"])
        copy_arrays(self._get_step_arrays(), state["step"])
        self._custom_rewards.load_state_dict(state["custom_returns"])
        copy_arrays(self._get_episode_arrays(), state)
        self.lineup.rng.bit_generator.state = state["rng"]
        self._opponent_ids = list(state["opponent_ids"])
        self._opponent_probabilities = list(state["opponent_probabilities"])
        self._past_policy_expiry = state["past_policy_expiry"]
        self.lineup.update_row_indices(self.step, reassigned_envs=slice(None))
        self._tracker.load_state_dict(state["tracker"])
        if not self.env.is_restorable:
            self._tracker.discard_running_episodes()
            self._reset_envs()

    def _get_step_arrays(self) -> Arrays:
        step = self.step
        return {"obs": step.obs, "mask": step.mask, "alive": step.alive, "first": step.first}

    def _get_episode_arrays(self) -> Arrays:
        return {
            "policy_ids": self.lineup.policy_indices,
            "hidden_state": self.lineup.hidden_state,
            "episode_counts": self._episode_counts,
        }

    def _reset_envs(self) -> None:
        self.step = self.env.reset()
        self.lineup.assign_policies(self.step)

    def _select_past_policy(self, matchup: Matchup) -> PolicyId:
        """Keep the active past policy for about one episode per env, and then draw the next.

        Each distinct opponent costs a forward pass per step, so a batch plays them one at a time.
        """
        mean_episode_count = float(self._episode_counts.mean())
        if mean_episode_count < self._past_policy_expiry:
            for opponent_id in self._opponent_ids:
                if opponent_id in matchup.past_policy_ids:
                    return opponent_id
        self._past_policy_expiry = mean_episode_count + 1
        candidate_count = len(matchup.past_policy_ids)
        index = self.lineup.rng.choice(candidate_count, p=matchup.past_policy_probabilities)
        return matchup.past_policy_ids[index]

    def _sample_team_policies(self, env_indices: np.ndarray) -> np.ndarray:
        """Return the policy ids `[env, team]` for the episodes that start in `env_indices`."""
        episode_count = len(env_indices)
        cumulative_probabilities = np.cumsum(self._opponent_probabilities)
        noise = self.lineup.rng.random(episode_count) * cumulative_probabilities[-1]
        choices = cumulative_probabilities.searchsorted(noise, "right")
        opponent_teams = 1 - self.learner_teams[env_indices]
        policy_ids = np.full((episode_count, 2), self.learner_id)
        policy_ids[np.arange(episode_count), opponent_teams] = np.array(self._opponent_ids)[choices]
        return policy_ids

    def _record_episodes(self, env_indices: np.ndarray) -> None:
        learner_teams = self.learner_teams[env_indices]
        results = get_episode_results(self.env, self.step, env_indices, learner_teams)
        results.totals.update(self._custom_rewards.pop_team_returns(env_indices))
        # In a game with one team, this is the learner's own team.
        last_team = self.lineup.policy_indices.shape[1] - 1
        opponent_teams = last_team - learner_teams
        opponent_ids = self.lineup.policy_indices[env_indices, opponent_teams]
        self._tracker.record_episodes(env_indices, results, opponent_ids)
        self._episode_counts[env_indices] += 1


def create_fixed_opponent_env(
    env: Env, opponent_name: str, rewards: Mapping[str, RewardFunction]
) -> TaskEnv:
    """Return a `TaskEnv` with the learner as team 0, against `opponent_name` (possibly "self")."""
    policies: list[Policy | None] = [None]
    opponent_id = LEARNER_ID
    if not is_current_policy(opponent_name):
        opponent_id = PolicyId(len(policies))
        policies.append(load_opponent(opponent_name, env.layout))
    return TaskEnv(env, policies, opponent_id, rewards=rewards, alternates_teams=False)
