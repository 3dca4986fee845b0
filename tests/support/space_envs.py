"""PettingZoo envs whose spaces, scales and API version a test chooses."""

import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv

ECHO = f"{__name__}:EchoEnv"
GOAL = f"{__name__}:create_goal_env"
UNLIKE_BOXES = f"{__name__}:create_unlike_box_env"
SIGN = f"{__name__}:SignEnv"
OLD_API = f"{__name__}:OldApiEnv"

UNIT_BOX = spaces.Box(-1, 1, (1,))
BINARY_CHOICE = spaces.Discrete(2)
SIGN_TIME_LIMIT = 4


class EchoEnv(ParallelEnv):
    """Every agent observes `obs`. An episode is one step, whose `actions` are recorded."""

    def __init__(self, obs_space=UNIT_BOX, obs=(0,), action_spaces=(BINARY_CHOICE,)):
        self.possible_agents = list(range(len(action_spaces)))
        self.obs_space = obs_space
        self.obs = obs
        self.agent_action_spaces = action_spaces

    def observation_space(self, agent):
        return self.obs_space

    def action_space(self, agent):
        return self.agent_action_spaces[agent]

    def reset(self, seed=None, options=None):
        self.agents = list(self.possible_agents)
        return dict.fromkeys(self.agents, self.obs), {}

    def step(self, actions):
        self.actions = actions
        self.agents = []
        return tuple(dict.fromkeys(actions, value) for value in (self.obs, 0, True, False, {}))


def create_goal_env():
    obs_space = spaces.Dict(observation=UNIT_BOX, desired_goal=UNIT_BOX)
    return EchoEnv(obs_space, obs={"observation": [0], "desired_goal": [1]})


def create_unlike_box_env():
    """The union of the two boxes is [-1, 1], so only the version of the layout has changed."""
    return EchoEnv(action_spaces=(UNIT_BOX, spaces.Box(0, 1, (1,))))


class SignEnv(ParallelEnv):
    """Agent `a` observes `offset + obs_scale * x`, and `b` observes `x`, for a random x of its own.

    Each earns `reward_scale` for choosing 1 if its x is positive and 0 otherwise, so the best
    return is SIGN_TIME_LIMIT times that, and a random policy earns half of it.
    """

    possible_agents = ("a", "b")

    def __init__(self, offset=0.0, obs_scale=1.0, reward_scale=1.0):
        self.offset = offset
        self.obs_scale = obs_scale
        self.reward_scale = reward_scale

    def observation_space(self, agent):
        return spaces.Box(-np.inf, np.inf, (1,))

    def action_space(self, agent):
        return BINARY_CHOICE

    def reset(self, seed=None, options=None):
        self.agents = list(self.possible_agents)
        self.rng = np.random.default_rng(seed)
        self.step_count = 0
        return self._sample_observations(), {}

    def step(self, actions):
        rewards = {
            agent: self.reward_scale * (action == (self.x[agent] > 0))
            for agent, action in actions.items()
        }
        self.step_count += 1
        truncations = dict.fromkeys(self.agents, self.step_count == SIGN_TIME_LIMIT)
        return self._sample_observations(), rewards, {}, truncations, {}

    def _sample_observations(self):
        self.x = dict(zip(self.possible_agents, self.rng.uniform(-1, 1, 2), strict=True))
        return {"a": [self.offset + self.obs_scale * self.x["a"]], "b": [self.x["b"]]}


class Discrete:
    """Has the name and the attribute of OpenAI Gym's space, which is no Gymnasium space."""

    n = 3


class OldApiEnv(ParallelEnv):
    """Has the methods of SMAC's wrapper. Agent `i` is done after `i + 1` steps."""

    possible_agents = ("marine_0", "marine_1")

    def __init__(self):
        self.seeds = []

    def observation_space(self, agent):
        return spaces.Dict(observation=UNIT_BOX, action_mask=spaces.MultiBinary(3))

    def action_space(self, agent):
        return Discrete()

    def seed(self, seed=None):
        self.seeds.append(seed)

    def reset(self):
        self.agents = list(self.possible_agents)
        return self._get_observations()

    def step(self, actions):
        observations = self._get_observations()
        dones = {agent: agent == self.agents[0] for agent in self.agents}
        self.agents = self.agents[1:]
        return observations, dict.fromkeys(dones, 1), dones, {agent: {} for agent in dones}

    def _get_observations(self):
        return {agent: {"observation": [0.5], "action_mask": [0, 1, 1]} for agent in self.agents}
