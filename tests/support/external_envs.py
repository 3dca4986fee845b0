"""Small PettingZoo envs that tests import by name, as a user's own games."""

import gymnasium
import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv

from furball.adapters import parallel_env

MPE2_SPREAD = "mpe2.simple_spread_v4:parallel_env"
ACROBOT = f"{__name__}:AcrobotEnv"
RELAY = f"{__name__}:RelayEnv"
FAULTY_RELAY = f"{__name__}:FaultyRelayEnv"
ZERO_SUM = f"{__name__}:ZeroSumEnv"
SHORT_AIR_DUEL = f"{__name__}:create_short_air_duel"

OBSERVATION_SIZES = {"a": 1, "b": 2}
ACTION_SPACES = {"a": spaces.Discrete(3, start=1), "b": spaces.Discrete(5)}
ACTION_MASKS = {"a": np.array([0, 1, 1]), "b": np.array([1, 1, 1, 1, 0])}
BEST_ACTION = 3  # the highest legal action of both agents
TERMINATION_STEP = 2  # of agent `a`
TIME_LIMIT = 4


class RelayEnv(ParallelEnv):
    """Two agents with different spaces and masks, each rewarded with 1 for BEST_ACTION."""

    possible_agents = ("a", "b")

    def observation_space(self, agent):
        return spaces.Dict(
            observation=spaces.Box(0, 9, (OBSERVATION_SIZES[agent],)),
            action_mask=spaces.MultiBinary(len(ACTION_MASKS[agent])),
        )

    def action_space(self, agent):
        return ACTION_SPACES[agent]

    def reset(self, seed=None, options=None):
        self.agents = list(self.possible_agents)
        self.step_count = 0
        return self._get_observations(), {}

    def step(self, actions):
        assert list(actions) == self.agents
        for agent, action in actions.items():
            assert ACTION_SPACES[agent].contains(action)
            assert ACTION_MASKS[agent][action - ACTION_SPACES[agent].start]
        self.step_count += 1
        observations = self._get_observations()
        rewards = {agent: float(action == BEST_ACTION) for agent, action in actions.items()}
        terminations = {
            agent: agent == "a" and self.step_count == TERMINATION_STEP for agent in self.agents
        }
        truncations = dict.fromkeys(self.agents, self.step_count == TIME_LIMIT)
        self.agents = [
            agent for agent in self.agents if not (terminations[agent] or truncations[agent])
        ]
        return observations, rewards, terminations, truncations, {}

    def _get_observations(self):
        return {
            agent: {
                "observation": np.full(OBSERVATION_SIZES[agent], self.step_count / TIME_LIMIT),
                "action_mask": ACTION_MASKS[agent],
            }
            for agent in self.agents
        }


class FaultyRelayEnv(RelayEnv):
    """Violates the PettingZoo API in the one way that `fault` names."""

    def __init__(self, fault):
        self.fault = fault

    def reset(self, seed=None, options=None):
        observations, infos = super().reset()
        if self.fault in ("observation", "action_mask"):
            observations["b"][self.fault] = observations["b"][self.fault][1:]
        return [observations] if self.fault == "reset" else (observations, infos)

    def step(self, actions):
        observations, rewards, terminations, truncations, infos = super().step(actions)
        if self.fault == "agents" and self.step_count == TIME_LIMIT:
            self.agents = list(observations)
        if self.fault == "rewards":
            rewards = dict(enumerate(rewards.values()))
        if self.fault == "step":
            return observations, rewards, terminations, truncations
        return observations, rewards, terminations, truncations, infos


class ZeroSumEnv(ParallelEnv):
    """In one step, an agent takes 1 from the other if it alone repeats the observed bit.

    The bit comes from numpy's global generator, which `reset` seeds only once per env.
    """

    possible_agents = ("player_0", "player_1")

    def __init__(self):
        self.is_seeded = False

    def observation_space(self, agent):
        return spaces.Box(0, 1, (1,))

    def action_space(self, agent):
        return spaces.Discrete(2)

    def reset(self, seed=None, options=None):
        if not self.is_seeded:
            np.random.seed(seed % 2**32)  # noqa: NPY002
            self.is_seeded = True
        self.agents = list(self.possible_agents)
        self.bit = np.random.randint(2)  # noqa: NPY002
        return {agent: np.full(1, self.bit, np.float32) for agent in self.agents}, {}

    def step(self, actions):
        first_score, second_score = (float(action == self.bit) for action in actions.values())
        rewards = {"player_0": first_score - second_score, "player_1": second_score - first_score}
        self.agents = []
        return {}, rewards, dict.fromkeys(rewards, True), dict.fromkeys(rewards, False), {}


def create_short_air_duel():
    return parallel_env("air", time_limit=5)


class AcrobotEnv(ParallelEnv):
    """Gymnasium's Acrobot as a game of one agent."""

    possible_agents = ("acrobot",)

    def __init__(self):
        self.env = gymnasium.make("Acrobot-v1")

    def observation_space(self, agent):
        return self.env.observation_space

    def action_space(self, agent):
        return self.env.action_space

    def reset(self, seed=None, options=None):
        self.agents = list(self.possible_agents)
        return tuple({"acrobot": value} for value in self.env.reset(seed=seed))

    def step(self, actions):
        return tuple({"acrobot": value} for value in self.env.step(actions["acrobot"]))
