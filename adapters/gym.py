"""A game as a Gymnasium env or vector env, in which one agent controls the whole red team."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import batch_space

from ..core.common.errors import UserError
from ..core.envs.base import Step
from ..core.evaluation.evaluate import PolicySource, check_opponent, load_team_policies
from ..core.policies.lineup import Lineup
from ..core.registry import make_simultaneous
from .autoreset import resolve_autoreset_mode, step_except_envs
from .common import (
    create_action_space,
    create_feature_space,
    create_metadata,
    get_flat_state,
)
from .rendering import FrameRenderer
from .seeding import SeedTracker

Info = dict[str, Any]


class VectorEnv(gymnasium.vector.VectorEnv):
    """`num_envs` envs of `game`. The reward is the mean over the red agents of the episode.

    `opponent` controls blue; the default is the scenario's opponent. With `copy=False`, the
    returned arrays are views that the next step overwrites. `autoreset_mode` is SAME_STEP, or
    NEXT_STEP, which Gymnasium's observation wrappers require. `options` are the game's options.
    """

    def __init__(
        self,
        game: str,
        num_envs: int = 1,
        opponent: PolicySource | None = None,
        render_mode: str | None = None,
        copy: bool = True,
        seed: int | None = None,
        threads: int | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.SAME_STEP,
        **options: Any,
    ) -> None:
        self._seeds = SeedTracker(seed)
        env = make_simultaneous(game, num_envs, self._seeds.initial_seed, threads, **options)
        autoreset_mode = resolve_autoreset_mode(autoreset_mode, env)
        self._is_next_step_mode = autoreset_mode is AutoresetMode.NEXT_STEP
        # With NEXT_STEP: the last step ended the episode, and the next one only starts another.
        self._is_awaiting_reset = np.zeros(env.num_envs, bool)
        self.batched_env = env
        self.num_envs = env.num_envs
        self._copies_outputs = copy

        red_count = int(np.count_nonzero(env.team == 0))
        self._red_count = red_count
        self._red_choice_count = red_count * sum(env.heads)
        # Red's agents come first. A single red agent's observation has no agent axis.
        self._red_slice = np.s_[:, :red_count] if red_count > 1 else np.s_[:, 0]
        self._red_mask = (env.team == 0).astype(np.float32)
        self._red_team_sizes = np.ones(env.num_envs, np.float32)  # a scenario may vary them

        check_opponent(env, opponent)
        self._opponent = None
        if env.team.any():
            _, self._opponent = load_team_policies(env, "random", opponent)
        self._record_step(env.reset())
        self._has_unused_episodes = True  # the first unseeded `reset` uses these episodes
        self._lineup = self._create_lineup()

        red_obs = self._last_step.obs[self._red_slice]
        self.single_observation_space = create_feature_space(*red_obs.shape[1:])
        self.single_action_space = create_action_space(env.layout, red_count)
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self.metadata = create_metadata(env) | {"autoreset_mode": autoreset_mode}
        self._renderer = FrameRenderer(env, render_mode)
        self.render_mode = self._renderer.render_mode

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, Info]:
        if options and "reset_mask" in options:
            raise UserError(
                "reset_mask is not supported, since envs reset automatically; remove it"
            )
        env_seed = self._seeds.resolve_reset_seed(seed)
        if env_seed is not None or not self._has_unused_episodes:
            self._record_step(self.batched_env.reset(env_seed))
        if env_seed is not None:
            super().reset(seed=seed)
            self._lineup = self._create_lineup()
        self._has_unused_episodes = False
        self._is_awaiting_reset[:] = False
        return self._prepare_output(self._last_step.obs[self._red_slice]), self._get_info()

    def step(self, actions: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, Info]:
        all_actions = self._add_opponent_actions(np.asarray(actions))
        self._seeds.record_step()
        self._has_unused_episodes = False
        if self._is_next_step_mode:
            return self._step_with_delayed_reset(all_actions)
        step = self.batched_env.step(all_actions)
        reward = self._compute_mean_reward(step)
        self._record_step(step)
        info = self._get_info()
        if step.first.any():
            has_ended = self._prepare_output(step.first)
            info |= _create_masked_info("final_obs", self._get_final_obs(), has_ended)
            info |= _create_masked_info("final_info", self._get_final_info(has_ended), has_ended)
        obs = self._prepare_output(step.obs[self._red_slice])
        terminated = self._prepare_output(step.terminated)
        truncated = self._prepare_output(step.truncated)
        return obs, reward, terminated, truncated, info

    def keep_new_episodes(self) -> None:
        """Make the next unseeded `reset` return the episodes that the last step has started."""
        self._has_unused_episodes = True

    def action_masks(self) -> np.ndarray:
        """Return `[env, choice]`: red's masks, flattened in agent-major order for sb3-contrib."""
        masks = self._last_step.mask.reshape(self.num_envs, -1)
        return self._prepare_output(masks[:, : self._red_choice_count])

    def state(self, final: bool = False) -> np.ndarray:
        """Return the global state, `[env, feature]`; with `final`, from before the auto-reset."""
        state = get_flat_state(self.batched_env, final)
        if self._is_awaiting_reset.any():
            final_state = get_flat_state(self.batched_env, final=True)
            state[self._is_awaiting_reset] = final_state[self._is_awaiting_reset]
        return state

    def render(self) -> Any:
        if not self.render_mode:
            return None
        return tuple(
            self.render_env(env_index, final)
            for env_index, final in enumerate(self._is_awaiting_reset.tolist())
        )

    def render_env(self, env_index: int, final: bool = False) -> np.ndarray | None:
        return self._renderer.render_frame(env_index, self._last_step.mask[env_index], final)

    def _step_with_delayed_reset(
        self, all_actions: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, Info]:
        """Step as NEXT_STEP specifies, although the batched env has already reset in each case."""
        is_running = ~self._is_awaiting_reset
        step = step_except_envs(
            self.batched_env, self._last_step, all_actions, np.flatnonzero(self._is_awaiting_reset)
        )
        reward = np.where(is_running, self._compute_mean_reward(step), 0)
        self._record_step(step)
        has_ended = step.first & is_running
        self._is_awaiting_reset = has_ended.copy()
        info = self._get_info()
        obs = step.obs[self._red_slice]
        if has_ended.any():
            info |= self._get_final_info(has_ended)
            obs = obs.copy()
            obs[has_ended] = step.final_obs[self._red_slice][has_ended]
        else:
            obs = self._prepare_output(obs)
        return obs, reward, step.terminated & is_running, step.truncated & is_running, info

    def _record_step(self, step: Step) -> None:
        self._last_step = step
        if step.first.any():
            team_sizes = step.alive[step.first] @ self._red_mask
            self._red_team_sizes[step.first] = np.maximum(team_sizes, 1)

    def _compute_mean_reward(self, step: Step) -> np.ndarray:
        """Call this before `_record_step`, which replaces the team sizes of ended episodes."""
        return step.reward @ self._red_mask / self._red_team_sizes

    def _create_lineup(self) -> Lineup | None:
        if self._opponent is None:
            return None
        return Lineup(self.batched_env, [None, self._opponent], seed=self.batched_env.seed)

    def _add_opponent_actions(self, actions: np.ndarray) -> np.ndarray:
        """Return `[env, agent, head]` for both teams, from red's `actions`."""
        expected_shape = self.action_space.shape
        if actions.shape != expected_shape:
            raise UserError(f"actions must have shape {expected_shape}, not {actions.shape}")
        red_actions = actions.reshape(self.num_envs, self._red_count, len(self.batched_env.heads))
        if self._lineup is None:
            return red_actions
        all_actions = self._lineup.act(self._last_step)
        # Promote the dtype instead of casting red's actions, so that the env rejects invalid ones.
        all_actions = all_actions.astype(np.result_type(red_actions, all_actions), copy=False)
        all_actions[:, : self._red_count] = red_actions
        return all_actions

    def _get_final_obs(self) -> np.ndarray:
        final_obs = self._last_step.final_obs[self._red_slice]
        has_ended = self._last_step.first
        if not self._copies_outputs or has_ended.all():
            return self._prepare_output(final_obs)
        # Few envs end in one step, so copying only their rows is faster.
        partial_copy = np.zeros(final_obs.shape, final_obs.dtype)
        partial_copy[has_ended] = final_obs[has_ended]
        return partial_copy

    def _get_final_info(self, has_ended: np.ndarray) -> Info:
        winner = self._prepare_output(self._last_step.winner)
        return _create_masked_info("winner", winner, has_ended)

    def _prepare_output(self, array: np.ndarray) -> np.ndarray:
        return array.copy() if self._copies_outputs else array

    def _get_info(self) -> Info:
        if self.batched_env.layout.is_continuous:
            return {}
        return _create_masked_info("action_mask", self.action_masks(), np.ones(self.num_envs, bool))


def _create_masked_info(key: str, values: Any, has_value: np.ndarray) -> Info:
    """Gymnasium pairs each key with "_key", a mask of the envs that have a value for it."""
    return {key: values, f"_{key}": has_value}


class GymEnv(gymnasium.Env):
    """One env of `game`, without auto-reset. The arguments are those of VectorEnv."""

    def __init__(
        self,
        game: str,
        opponent: PolicySource | None = None,
        render_mode: str | None = None,
        **options: Any,
    ) -> None:
        self._vector_env = VectorEnv(
            game, 1, opponent, render_mode, autoreset_mode=AutoresetMode.SAME_STEP, **options
        )
        self.observation_space = self._vector_env.single_observation_space
        self.action_space = self._vector_env.single_action_space
        self.metadata = create_metadata(self._vector_env.batched_env)
        self.render_mode = self._vector_env.render_mode
        self._is_episode_running = False
        self._is_episode_over = False

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, Info]:
        super().reset(seed=seed)
        obs, _ = self._vector_env.reset(seed=seed)
        self._is_episode_running = True
        self._is_episode_over = False
        return obs[0], self._get_info()

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, Info]:
        if not self._is_episode_running:
            raise UserError("no episode is in progress; call reset() before step()")
        actions = np.asarray(action)[None]
        obs, reward, terminated, truncated, vector_info = self._vector_env.step(actions)
        if "final_obs" in vector_info:
            self._is_episode_running = False
            self._is_episode_over = True
            self._vector_env.keep_new_episodes()
            obs = vector_info["final_obs"]
            info = {"winner": int(vector_info["final_info"]["winner"][0])}
        else:
            info = self._get_info()
        return obs[0], float(reward[0]), bool(terminated[0]), bool(truncated[0]), info

    def action_masks(self) -> np.ndarray:
        return self._vector_env.action_masks()[0]

    def state(self) -> np.ndarray:
        return self._vector_env.state(final=self._is_episode_over)[0]

    def render(self) -> Any:
        return self._vector_env.render_env(0, final=self._is_episode_over)

    def _get_info(self) -> Info:
        if self._vector_env.batched_env.layout.is_continuous:
            return {}
        return {"action_mask": self.action_masks()}


gym_env = GymEnv
vector_env = VectorEnv
