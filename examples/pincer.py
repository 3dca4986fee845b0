"""An example of a custom game: all the hunters must be near a bouncing ball at the same time.

Train it from this directory: furball train pincer:GAME --minutes 0.5 --hunters 3
"""

from dataclasses import dataclass

import numba
import numpy as np

from furball.core import Game, Layout, SimpleEnv, Step

FEATURES = ("ball.x", "ball.y", "ball.vx", "ball.vy", "own.x", "own.y")
DIRECTIONS = np.array([[0, 0], [-1, 0], [1, 0], [0, -1], [0, 1]], np.float32)  # by action
BALL_INDEX = -1  # positions are [env, entity], with the hunters first

# The arena spans -1 to 1, and speeds are distances per step.
HUNTER_SPEED = 0.08
MAX_BALL_SPEED = 0.04
CAPTURE_RADIUS = 0.2
DISTANCE_PENALTY_COEF = 0.05


@numba.njit(cache=True)
def step_envs(
    x: np.ndarray, y: np.ndarray, ball_velocity: np.ndarray, actions: np.ndarray, step: Step
) -> None:
    """Apply `actions`, `[env, hunter, 1]`, and write `step.reward` and `step.terminated`."""
    env_count, hunter_count, _ = actions.shape
    for env_index in range(env_count):
        for axis, positions in enumerate((x[env_index], y[env_index])):
            if abs(positions[BALL_INDEX] + ball_velocity[env_index, axis]) > 1:
                ball_velocity[env_index, axis] *= -1
            positions[BALL_INDEX] += ball_velocity[env_index, axis]
            for hunter_index in range(hunter_count):
                direction = DIRECTIONS[actions[env_index, hunter_index, 0], axis]
                new_position = positions[hunter_index] + HUNTER_SPEED * direction
                positions[hunter_index] = min(max(new_position, -1), 1)

        is_captured = True
        for hunter_index in range(hunter_count):
            offset_x = x[env_index, hunter_index] - x[env_index, BALL_INDEX]
            offset_y = y[env_index, hunter_index] - y[env_index, BALL_INDEX]
            distance = np.hypot(offset_x, offset_y)
            step.reward[env_index, hunter_index] = -DISTANCE_PENALTY_COEF * distance
            is_captured &= distance < CAPTURE_RADIUS
        step.terminated[env_index] = is_captured
        if is_captured:
            step.reward[env_index] += 1


class PincerEnv(SimpleEnv):
    time_limit = 60

    def __init__(self, num_envs: int, seed: int, threads: int | None, hunters: int = 2) -> None:
        layout = Layout("pincer", version=1, features=FEATURES, heads=(len(DIRECTIONS),))
        team_indices = [0] * hunters
        super().__init__(layout, team_indices, num_envs, seed, threads)
        self.x = np.zeros((num_envs, hunters + 1), np.float32)
        self.y = np.zeros((num_envs, hunters + 1), np.float32)
        self.ball_velocity = np.zeros((num_envs, 2), np.float32)
        # SimpleEnv saves the arrays of `world` in checkpoints, and the viewer draws x and y.
        self.world = {"x": self.x, "y": self.y, "velocity": self.ball_velocity}

    def restart(self, env_indices: np.ndarray) -> None:
        entity_count = self.x.shape[1]
        # [env, axis, 1 + entity], from -1 to 1: the ball's velocity, then the positions.
        samples = 2 * self.uniform(env_indices, 2, 1 + entity_count) - 1
        self.ball_velocity[env_indices] = MAX_BALL_SPEED * samples[:, :, 0]
        self.x[env_indices] = samples[:, 0, 1:]
        self.y[env_indices] = samples[:, 1, 1:]

    def advance(self, actions: np.ndarray, step: Step) -> None:
        step_envs(self.x, self.y, self.ball_velocity, actions, step)

    def observe(self, env_indices: np.ndarray, step: Step) -> None:
        for axis, positions in enumerate((self.x[env_indices], self.y[env_indices])):
            ball_position = positions[:, BALL_INDEX, None]
            hunter_positions = positions[:, :BALL_INDEX]
            ball_velocity = self.ball_velocity[env_indices, axis, None]
            # FEATURES has three (x, y) pairs.
            step.obs[env_indices, :, axis] = ball_position - hunter_positions
            step.obs[env_indices, :, 2 + axis] = ball_velocity / MAX_BALL_SPEED
            step.obs[env_indices, :, 4 + axis] = hunter_positions


@dataclass(frozen=True)
class PincerOptions:
    """Each field is a flag of every command, and a keyword argument of PincerEnv."""

    hunters: int | None = None
    """Number of hunters. The default is 2."""


GAME = Game(
    name="pincer",
    make=PincerEnv,
    options=PincerOptions,
    settings=lambda options: {"width": 64, "rollout": 8192, "minibatch": 1024, "gamma": 0.95},
)
