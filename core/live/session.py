"""A batch that runs for the viewer, and gives any env's snapshots with the policies' choices."""

from contextlib import suppress
from typing import Any

import numpy as np

from ..common.errors import UserError
from ..common.runtime import limit_blas_threads
from ..envs.base import Snapshot
from ..evaluation.evaluate import load_team_policies
from ..game import Inspector, Options
from ..policy_loader import find_policy_file, get_short_name, load_policy
from ..registry import find_game, make
from ..storage.replay import Replay
from .action_inspector import HUMAN_AGENT_INDEX, ActionInspector

DEFAULT_ENV_COUNT = 20  # enough to fill the viewer's grid


class LiveSession:
    """Plays `policy` against `opponent`, by default the env's own, one step at a time.

    With `is_human_controlled`, the caller passes the first agent's actions to `step_envs`.
    """

    def __init__(
        self,
        game: str,
        policy: str,
        opponent: str | None = None,
        env_count: int = DEFAULT_ENV_COUNT,
        seed: int = 0,
        is_human_controlled: bool = False,
        **options: Any,
    ) -> None:
        self.env = make(game, env_count, seed, **options)
        self.game: str = self.env.layout.game
        policy_names = (policy, opponent or self.env.opponent)
        self._team_labels = [get_short_name(name) for name in policy_names]
        if is_human_controlled:
            self._team_labels[0] = "you"
        self._policy_paths = [find_policy_file(name, self.game) for name in policy_names]
        self._modification_times = [
            path.stat().st_mtime_ns if path else None for path in self._policy_paths
        ]
        self._policies = load_team_policies(self.env, policy, opponent)
        turn_based = find_game(game).turn_based
        create_inspector = turn_based.create_inspector if turn_based else ActionInspector
        self._inspector: Inspector = create_inspector(
            self.env, self._policies, seed, is_human_controlled
        )
        self.reset_envs()

    def reset_envs(self) -> None:
        """Start the next episode in every env."""
        self._step = self.env.reset()
        self._reload_policies()
        self._inspector.compute_actions(self._step)

    def step_envs(self, env_index: int = 0, human_actions: np.ndarray | None = None) -> None:
        """Step all envs. `human_actions[head]` replaces the first agent's in env `env_index`.

        When that env starts an episode, any policy file that has changed is reloaded, so that the
        session follows a run that is still training.
        """
        if human_actions is not None:
            self._inspector.actions[env_index, HUMAN_AGENT_INDEX] = human_actions
        self._step = self.env.step(self._inspector.actions)
        if self._step.first[env_index]:
            self._reload_policies()
        self._inspector.compute_actions(self._step)

    def start_replay(self, env_index: int) -> Replay:
        """Return a replay whose first frame is the current state of env `env_index`."""
        return Replay(self.game, self._team_labels, self._get_frame(env_index))

    def get_latest_frame(self, env_index: int) -> tuple[Snapshot, Replay | None]:
        """Return the frame after the last step and, if it ends an episode, the next replay."""
        if not self._step.first[env_index]:
            return self._get_frame(env_index), None
        choices = self._inspector.describe_choices(self._step, env_index)
        empty_choices = {name: np.zeros_like(array) for name, array in choices.items()}
        final_snapshot = self.env.snapshot(env_index, final=True)
        return final_snapshot | self._inspector.labels | empty_choices, self.start_replay(env_index)

    def record_episode(self, env_index: int) -> Replay:
        """Step until the episode in env `env_index` ends, and return its replay from now on."""
        replay = self.start_replay(env_index)
        with limit_blas_threads():
            while not replay.is_over:
                self.step_envs(env_index)
                frame, _ = self.get_latest_frame(env_index)
                replay.append(frame)
        return replay

    def _get_frame(self, env_index: int) -> Snapshot:
        snapshot = self.env.snapshot(env_index)
        choices = self._inspector.describe_choices(self._step, env_index)
        return snapshot | self._inspector.labels | choices

    def _reload_policies(self) -> None:
        for team, path in enumerate(self._policy_paths):
            if path is None:
                continue
            with suppress(OSError, UserError):  # if the run was moved, its last policy stays
                modification_time = path.stat().st_mtime_ns
                if modification_time == self._modification_times[team]:
                    continue
                policy = load_policy(path, game=self.game).fitted(self.env.layout)
                if policy.hidden_size == self._policies[team].hidden_size:
                    self._policies[team] = policy
                    self._modification_times[team] = modification_time


def record_episode(game: str, policy: str, seed: int, options: Options) -> Replay:
    """Return the replay of one episode of `policy` against the env's default opponent."""
    return LiveSession(game, policy, env_count=1, seed=seed, **options).record_episode(0)
