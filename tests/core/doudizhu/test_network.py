from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from furball.core import UserError, evaluate, load_policy, make
from furball.core.doudizhu import LAYOUT
from furball.core.doudizhu.network import ROUND_SIZE, QArchitecture, QPlayer
from furball.core.policy_loader import list_pretrained_policies
from furball.core.storage.policy_file import save_policy
from furball.kernels.doudizhu.features import LANDLORD_SEAT, SEAT_COUNT, WORD_SIZE


def create_untrained_player(rnn_hidden_size, teammate):
    architecture = QArchitecture(
        width=32, depth=2, rnn_hidden_size=rnn_hidden_size, teammate=teammate, is_bounded=False
    )
    layers = architecture.build_layers()
    rng = np.random.default_rng(0)
    arrays = {
        f"{layer_index}.{name}": 0.2 * rng.standard_normal(shape, np.float32)
        for layer_index, layer in enumerate(layers)
        for name, shape in layer.parameter_shapes.items()
    }
    return QPlayer(LAYOUT, layers, arrays)


@pytest.mark.parametrize(("rnn_hidden_size", "teammate"), [(8, 0), (0, 8), (0, 0)])
def test_older_moves_reach_only_the_parts_that_read_them(rnn_hidden_size, teammate):
    player = create_untrained_player(rnn_hidden_size, teammate)
    env = make("doudizhu", 3)
    turn = env.reset()
    for seat in range(SEAT_COUNT):
        legal_moves = turn.gather_legal_moves(np.arange(env.num_envs))
        original_values = player.compute_values(legal_moves)
        for seat_offset in range(SEAT_COUNT):
            obs = legal_moves.obs.copy()
            obs[:, 2 * ROUND_SIZE + seat_offset * WORD_SIZE] += 2  # a 33, three rounds ago

            values = player.compute_values(legal_moves._replace(obs=obs))

            # The partner of seat 1 is 1 seat later, and that of seat 2 is 2 seats later.
            is_partner_move = seat != LANDLORD_SEAT and seat_offset == seat
            is_change_expected = rnn_hidden_size > 0 or (teammate > 0 and is_partner_move)
            assert (values != original_values).any() == is_change_expected
        turn = env.step(player.play(turn))


def test_policy_file_with_other_layers_is_rejected():
    player = load_policy("doudizhu/champion")
    player.layers = (replace(player.layers[0], part="other"), *player.layers[1:])
    save_policy(player, Path("edited.safetensors"), {})

    with pytest.raises(UserError, match="not those of a Dou Dizhu player"):
        load_policy("edited.safetensors")


def test_player_is_rejected_by_another_game():
    with pytest.raises(UserError, match="not air"):
        evaluate("air", list_pretrained_policies("doudizhu")["champion"])


def test_champion_file_is_under_five_megabytes():
    assert list_pretrained_policies("doudizhu")["champion"].stat().st_size < 5e6
