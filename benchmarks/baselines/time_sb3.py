"""Times Stable-Baselines3's PPO, without argument validation, on a VecEnv that does no work."""

from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from protocol import MeasureFn, create_timed_loop, serve_requests
from reference import (
    FEATURE_COUNT,
    HEAD_SIZES,
    HIDDEN_SIZE,
    MINIBATCH_SIZE,
    ROLLOUT_SIZE,
    build_trunk,
)
from stable_baselines3 import PPO
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.vec_env import VecEnv


class NoOpEnv(VecEnv):
    """Returns the same random observations and rewards at every step."""

    def __init__(self, env_count: int) -> None:
        observation_space = spaces.Box(-1, 1, (FEATURE_COUNT,))
        super().__init__(env_count, observation_space, spaces.MultiDiscrete(HEAD_SIZES))
        rng = np.random.default_rng(0)
        self.obs = rng.random((env_count, FEATURE_COUNT), np.float32)
        self.rewards = rng.random(env_count, np.float32)
        self.dones = np.zeros(env_count, bool)
        self.infos = [{}] * env_count

    def reset(self) -> np.ndarray:
        return self.obs

    def step_wait(self) -> Any:
        return self.obs, self.rewards, self.dones, self.infos

    def get_attr(self, *_: Any) -> list[None]:
        return [None] * self.num_envs

    # The remaining abstract methods of VecEnv.
    step_async = close = set_attr = env_method = env_is_wrapped = lambda *_: None


class SharedTrunk(BaseFeaturesExtractor):
    def __init__(self, observation_space: spaces.Space) -> None:
        super().__init__(observation_space, HIDDEN_SIZE)
        self.layers = build_trunk()

    def forward(self, obs: torch.Tensor) -> torch.Tensor:
        return self.layers(obs)


def create_measure_fn(env_count: int, thread_count: int) -> MeasureFn:
    torch.set_num_threads(thread_count)
    torch.distributions.Distribution.set_default_validate_args(False)
    model = PPO(
        "MlpPolicy",
        NoOpEnv(env_count),
        n_steps=ROLLOUT_SIZE // env_count,
        batch_size=MINIBATCH_SIZE,
        n_epochs=1,
        policy_kwargs={"features_extractor_class": SharedTrunk, "net_arch": []},
        device="cpu",
    )
    return create_timed_loop(
        lambda: model.learn(ROLLOUT_SIZE, reset_num_timesteps=False),
        env_steps_per_call=ROLLOUT_SIZE,
        agent_steps_per_call=ROLLOUT_SIZE,
    )


if __name__ == "__main__":
    serve_requests(create_measure_fn)
