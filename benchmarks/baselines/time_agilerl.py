"""Times AgileRL's MADDPG: sampling and one update, with the networks of Furball's `prey`."""

import torch
from agilerl.algorithms import MADDPG
from agilerl.components.replay_buffer import ReplayBuffer
from agilerl.modules.dummy import DummyEvolvable
from gymnasium import spaces
from protocol import MeasureFn, create_timed_loop, serve_requests
from tensordict import TensorDict
from torch import nn

FEATURE_COUNT = 28
ACTION_COUNT = 5
HIDDEN_SIZE = 64
BUFFER_SIZE = 20_000


def build_mlp(input_size: int, output_size: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Linear(input_size, HIDDEN_SIZE),
        nn.ReLU(),
        nn.Linear(HIDDEN_SIZE, HIDDEN_SIZE),
        nn.ReLU(),
        nn.Linear(HIDDEN_SIZE, output_size),
    )


class Actor(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layers = build_mlp(FEATURE_COUNT, ACTION_COUNT)

    def forward(self, obs: torch.Tensor) -> torch.Tensor:
        return nn.functional.gumbel_softmax(self.layers(obs))


class Critic(nn.Module):
    def __init__(self, agent_count: int) -> None:
        super().__init__()
        self.layers = build_mlp(agent_count * (FEATURE_COUNT + ACTION_COUNT), 1)

    def forward(self, obs: dict[str, torch.Tensor], actions: torch.Tensor) -> torch.Tensor:
        return self.layers(torch.cat([*obs.values(), actions], dim=1))


def create_random_buffer(agent_ids: list[str]) -> ReplayBuffer:
    field_sizes = {
        "obs": FEATURE_COUNT,
        "next_obs": FEATURE_COUNT,
        "action": ACTION_COUNT,
        "reward": 1,
    }
    transitions = {}
    for field_name, size in field_sizes.items():
        transitions[field_name] = {
            agent_id: torch.rand(BUFFER_SIZE, size) for agent_id in agent_ids
        }
    transitions["done"] = {agent_id: torch.zeros(BUFFER_SIZE, 1) for agent_id in agent_ids}
    buffer = ReplayBuffer(BUFFER_SIZE)
    buffer.add(TensorDict(transitions, [BUFFER_SIZE]))
    return buffer


def create_measure_fn(
    agent_count: int, minibatch_size: int, env_count: int, thread_count: int
) -> MeasureFn:
    torch.set_num_threads(thread_count)
    # AgileRL shares parameters between agents whose ids are equal before the last underscore.
    agent_ids = [f"predator{agent_index}_0" for agent_index in range(agent_count)]
    critic_arguments = {"agent_count": agent_count}
    learner = MADDPG(
        [spaces.Box(0, 1, (FEATURE_COUNT,))] * agent_count,
        [spaces.Discrete(ACTION_COUNT)] * agent_count,
        agent_ids,
        batch_size=minibatch_size,
        actor_networks=[DummyEvolvable("cpu", module_fn=Actor) for _ in agent_ids],
        critic_networks=[
            DummyEvolvable("cpu", module_fn=Critic, module_kwargs=critic_arguments)
            for _ in agent_ids
        ],
    )
    buffer = create_random_buffer(agent_ids)
    return create_timed_loop(
        lambda: learner.learn(buffer.sample(minibatch_size)),
        env_steps_per_call=1,
        agent_steps_per_call=agent_count * minibatch_size,
    )


if __name__ == "__main__":
    serve_requests(create_measure_fn)
