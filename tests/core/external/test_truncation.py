"""The value that PPO bootstraps depends on how each agent ended, not on how the episode did."""

import numpy as np
import pytest
import torch
from support.space_envs import SignEnv

from furball.learner import TrainConfig
from furball.learner.config.resolve import resolve_config
from furball.learner.factory import create_learner

GAMMA = 0.5


class StaggeredEnv(SignEnv):
    """Each agent observes the step count and earns nothing. `a` ends at `end_step`, `b` at 2."""

    def __init__(self, end_step, is_truncated):
        self.end_steps = {"a": end_step, "b": 2}
        self.is_truncated = {"a": is_truncated, "b": True}

    def step(self, actions):
        self.step_count += 1
        ended_agents = [agent for agent in actions if self.end_steps[agent] == self.step_count]
        self.agents = [agent for agent in actions if agent not in ended_agents]
        terminations = {agent: not self.is_truncated[agent] for agent in ended_agents}
        truncations = {agent: self.is_truncated[agent] for agent in ended_agents}
        return self._sample_observations(), {}, terminations, truncations, {}

    def _sample_observations(self):
        return {agent: [self.step_count] for agent in self.possible_agents}


@pytest.mark.parametrize(
    ("end_step", "is_truncated", "expected_final_values"),
    [(1, True, [[1, 0], [0, 2]]), (1, False, [[0, 0], [0, 2]]), (2, False, [[0, 0], [0, 2]])],
)
def test_only_a_truncated_agent_bootstraps(end_step, is_truncated, expected_final_values):
    options = {"end_step": end_step, "is_truncated": is_truncated}
    settings = {"rollout": 4, "horizon": 2, "gamma": GAMMA, "value_scale": "none", "threads": 1}
    config = resolve_config(TrainConfig(f"{__name__}:StaggeredEnv", options, **settings))
    with create_learner(config) as learner:
        # The value of an observation is the observation itself.
        learner.ppo.network.forward = lambda inputs: (
            torch.zeros((len(inputs.obs), 2)),
            inputs.obs[:, 0],
            None,
        )
        rollout = learner.collect_rollout(progress=0)
    np.testing.assert_array_equal(rollout.reward / GAMMA, expected_final_values)
