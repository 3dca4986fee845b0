import torch
from torch import nn

from furball.core.policies.numpy_network import build_mlp_layers
from furball.learner.networks.batched_mlp import BatchedMlp

LEARNING_RATE = 0.01
MAX_GRAD_NORM = 0.5
INPUTS = torch.randn(2, 3, 9, generator=torch.Generator().manual_seed(0))  # [agent, input, row]


def create_network():
    layers = build_mlp_layers(3, [4], 2, "relu")
    return BatchedMlp(layers, roles=(0, 1), rng=torch.Generator(), device=torch.device("cpu"))


def take_gradient_step(network, tau):
    loss = (network.forward(INPUTS, network.weights) - 1).square().sum()
    (gradient,) = torch.autograd.grad(loss, network.weights)
    network.apply_gradient(
        gradient, learning_rate=LEARNING_RATE, max_grad_norm=MAX_GRAD_NORM, tau=tau
    )


def test_each_agent_trains_like_a_separate_network_under_adam():
    agent_index = 1
    network = create_network()
    reference = nn.Sequential(nn.Linear(3, 4), nn.ReLU(), nn.Linear(4, 2))
    arrays = network.export_weights(agent_index).values()
    for parameter, array in zip(reference.parameters(), arrays, strict=True):
        parameter.data = torch.tensor(array)
    optimizer = torch.optim.Adam(reference.parameters(), LEARNING_RATE)

    for _ in range(3):
        take_gradient_step(network, tau=0)
        optimizer.zero_grad()
        (reference(INPUTS[agent_index].T) - 1).square().sum().backward()
        nn.utils.clip_grad_norm_(reference.parameters(), MAX_GRAD_NORM)
        optimizer.step()

    outputs = network.forward(INPUTS, network.weights)
    torch.testing.assert_close(outputs[agent_index], reference(INPUTS[agent_index].T).T)


def test_target_weights_move_toward_the_weights_by_tau():
    network = create_network()
    initial_weights = network.target_weights.clone()

    for tau in (0, 0, 0.25):
        take_gradient_step(network, tau)

    expected = 0.75 * initial_weights + 0.25 * network.weights
    torch.testing.assert_close(network.target_weights, expected)
