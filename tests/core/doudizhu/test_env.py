import numpy as np
import pytest
from support.doudizhu import create_env_with_hands

from furball.core import UserError, load_policy, make
from furball.core.doudizhu.cards import move_number
from furball.kernels.doudizhu.features import MOVE_COUNT


def test_next_deal_depends_on_neither_batch_size_nor_moves():
    env_index = 2
    large_env = make("doudizhu", 2000, seed=3)
    large_env.reset()
    large_env.reset()  # the second deal, without any move
    small_env = make("doudizhu", 3, seed=3, threads=1)
    player = load_policy("doudizhu/random")

    turn = small_env.reset()
    while not turn.first[env_index]:
        turn = small_env.step(player.play(turn))

    np.testing.assert_array_equal(
        small_env.tables["hands"][env_index], large_env.tables["hands"][env_index]
    )


def test_thread_count_does_not_change_episodes():
    serial_env = make("doudizhu", 700, seed=1, threads=1)
    parallel_env = make("doudizhu", 700, seed=1, threads=2)
    player = load_policy("doudizhu/random")
    serial_turn = serial_env.reset()
    parallel_turn = parallel_env.reset()

    for _ in range(100):
        moves = player.play(serial_turn)
        serial_turn = serial_env.step(moves)
        parallel_turn = parallel_env.step(moves)

    for parallel_field, serial_field in zip(parallel_turn, serial_turn, strict=True):
        np.testing.assert_array_equal(parallel_field, serial_field)


@pytest.mark.parametrize(
    ("history", "illegal_move"),
    [
        pytest.param([], "", id="pass as the first move"),
        pytest.param(["5", "", ""], "", id="pass after two passes"),
        pytest.param(["4", "7", "BR"], "3333", id="bomb after the rocket"),
        pytest.param(["3333", "", ""], "3", id="card that has been played"),
    ],
)
def test_illegal_move_is_rejected_without_changing_the_table(history, illegal_move):
    env = create_env_with_hands("333345", "78", "9BR")
    for text in history:
        env.step([move_number(text)])
    expected_tables = env.tables.copy()

    with pytest.raises(UserError, match="landlord may not play now"):
        env.step([move_number(illegal_move)])

    assert env.tables == expected_tables


@pytest.mark.parametrize("moves", [[-1], [MOVE_COUNT], [2**40 + 1], [1.0], [1, 1], "3"])
def test_malformed_moves_never_reach_the_rules(moves):
    env = make("doudizhu")
    env.reset()

    with pytest.raises(UserError):
        env.step(moves)

    assert env.tables["step"] == 0
