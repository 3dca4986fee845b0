"""The user's own reward terms, which are added to the game's reward."""

from collections.abc import Mapping

import numpy as np

from ...core.common.errors import UserError
from ...core.common.state import StateDict, copy_arrays
from ...core.envs.base import Env
from ...core.envs.episode_stats import REWARD_PREFIX
from ..config.sections import RewardFunction

NUMERIC_DTYPE_KINDS = "biuf"  # boolean, signed, unsigned and floating-point


def check_reward_names(rewards: Mapping[str, RewardFunction], env: Env) -> None:
    """Raise UserError if a name in `rewards` is also one of the game's reward terms."""
    duplicate_names = rewards.keys() & env.reward_terms
    if duplicate_names:
        raise UserError(
            f"the game already has a reward term {min(duplicate_names)!r}; give yours another name"
        )


class CustomRewards:
    """Evaluates each of `functions` on `env.frame()`, and sums it over each agent's episode."""

    def __init__(self, env: Env, functions: Mapping[str, RewardFunction]) -> None:
        self.functions = functions
        self._env = env
        self._shape = (env.num_envs, len(env.team))
        self._returns = {name: np.zeros(self._shape) for name in functions}

    def add_rewards(self, game_reward: np.ndarray, has_acted: np.ndarray) -> np.ndarray:
        """Return `game_reward[env, agent]` plus each term, for the agents in `has_acted`."""
        total_reward = game_reward
        for name, episode_return in self._returns.items():
            reward = self._compute_reward(name) * has_acted
            episode_return += reward
            total_reward = total_reward + reward
        return total_reward

    def pop_team_returns(self, env_indices: np.ndarray) -> dict[str, np.ndarray]:
        """Return each term's sums `[env, team]`, named as in `Env.totals`, and reset them."""
        team_returns = {}
        for name, episode_return in self._returns.items():
            one_hot_teams = np.eye(2)[self._env.team]
            team_returns[REWARD_PREFIX + name] = episode_return[env_indices] @ one_hot_teams
            episode_return[env_indices] = 0
        return team_returns

    def state_dict(self) -> StateDict:
        return {name: episode_return.copy() for name, episode_return in self._returns.items()}

    def load_state_dict(self, state: StateDict) -> None:
        copy_arrays(self._returns, state)

    def _compute_reward(self, name: str) -> np.ndarray:
        reward = np.asarray(self.functions[name](self._env.frame()))
        if reward.shape != self._shape or reward.dtype.kind not in NUMERIC_DTYPE_KINDS:
            raise UserError(
                f"the reward function {name!r} must return numbers of shape {self._shape} "
                f"(env, agent), not {reward.dtype} of shape {reward.shape}"
            )
        if not np.isfinite(reward).all():
            raise UserError(f"the reward function {name!r} returned a value that is not finite")
        return reward
