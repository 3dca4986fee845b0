import numpy as np
import pytest

from furball.core import UserError, load_policy, make
from furball.kernels.doudizhu.features import MOVE_COUNT


def build_action_mask(turn):
    """Return the mask `[env, agent, move]` that `act` takes."""
    mask = np.zeros((len(turn.counts), 1, MOVE_COUNT), bool)
    for env_index, move_count in enumerate(turn.counts):
        mask[env_index, 0, turn.legal[env_index, :move_count]] = True
    return mask


def test_act_agrees_with_play():
    env = make("doudizhu", 20)
    player = load_policy("doudizhu/champion")
    turn = env.reset()
    for _ in range(9):
        expected_moves = player.play(turn)

        actions = player.act(turn.obs[:, None], build_action_mask(turn))

        np.testing.assert_array_equal(actions.ravel(), expected_moves)
        turn = env.step(expected_moves)


def test_act_requires_a_mask():
    turn = make("doudizhu").reset()

    with pytest.raises(UserError, match="legal moves"):
        load_policy("doudizhu/random").act(turn.obs[:, None])


def test_play_rejects_an_env_index_out_of_range():
    with pytest.raises(UserError, match="envs must be indices"):
        load_policy("doudizhu/random").play(make("doudizhu").reset(), [9])


def test_ranked_rejects_an_env_index_out_of_range():
    with pytest.raises(UserError, match="envs must be indices"):
        load_policy("doudizhu/random").ranked(make("doudizhu").reset(), 9)
