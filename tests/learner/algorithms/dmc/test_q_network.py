import numpy as np
import pytest
import torch
from support.off_policy import create_dmc_factory
from support.training import DEVICES

from furball.core import make
from furball.core.doudizhu.players import encode_moves
from furball.learner.algorithms.dmc.actor import TorchPlayer
from furball.learner.algorithms.dmc.executor import ThreadExecutor
from furball.learner.common.phase_timer import PhaseTimer


def train_briefly(**overrides):
    """Return a `DMC` whose Q-values have moved away from zero."""
    factory = create_dmc_factory(**overrides)
    executor = ThreadExecutor(factory.create_actor(), thread_count=1)
    learner = factory.create_learner(executor, factory.create_dmc())
    for _ in range(8):
        learner.run_iteration(0)
    return learner.dmc


def gather_midgame_moves(player):
    env = make("doudizhu", 64)
    turn = env.reset()
    for _ in range(20):
        turn = env.step(player.play(turn))
    return turn.gather_legal_moves(np.arange(env.num_envs))


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    "overrides",
    [{}, {"rnn_hidden_size": 0}, {"teammate": 0, "depth": 1, "objective": "adp"}],
    ids=str,
)
def test_players_reproduce_the_values_of_the_trained_network(overrides, device):
    dmc = train_briefly(device=device, **overrides)
    numpy_player = dmc.export_policy()
    torch_player = TorchPlayer(dmc.layers, dmc.export_weights(), torch.float32, PhaseTimer())
    legal_moves = gather_midgame_moves(numpy_player)

    logits = dmc.network.compute_logits(
        torch.tensor(legal_moves.obs, device=device),
        torch.tensor(encode_moves(legal_moves), device=device),
        torch.tensor(legal_moves.turn_indices, device=device),
    )

    expected_values = dmc.network.apply_bound(logits).detach().cpu().numpy()
    assert expected_values.std() > 0.01  # far above the tolerance
    np.testing.assert_allclose(numpy_player.compute_values(legal_moves), expected_values, atol=1e-4)
    np.testing.assert_allclose(torch_player.compute_values(legal_moves), expected_values, atol=1e-4)
