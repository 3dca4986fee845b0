import numpy as np
import pytest
from support.doudizhu import create_env_with_hands, list_legal_moves

from furball.core import load_policy, make
from furball.core.doudizhu import LAYOUT
from furball.core.doudizhu.cards import RANK_LETTERS, format_cards, move_number, parse_cards
from furball.kernels.doudizhu import features
from furball.kernels.doudizhu.moves import KINDS, RANK_COUNT
from furball.kernels.doudizhu.rules import MAX_LEGAL_MOVES


def count_by_rank(cards):
    return {RANK_LETTERS.index(letter): cards.count(letter) for letter in cards}


def encode_thermometer(count):
    return dict.fromkeys(range(count), 1)


@pytest.fixture(scope="module")
def turn():
    """The turn of landlord_down after 55, a pass, 66 and the landlord's bomb 7777."""
    env = create_env_with_hands(
        "33355777789TJQKA22BR", "3444556688899TTJJ", "4669TJQQQKKKAAA22", bottom="5QB"
    )
    for text in ("55", "", "66", "7777"):
        turn = env.step([move_number(text)])
    return turn


@pytest.mark.parametrize(
    ("word_name", "expected_nonzero_features"),
    [
        ("history.-5", {}),  # before the first move
        ("history.-4", count_by_rank("55")),
        ("history.-3", {RANK_COUNT: 1}),  # the pass
        ("history.-2", count_by_rank("66")),
        ("history.-1", count_by_rank("7777")),
        ("hand.3", count_by_rank("48")),  # the ranks held at least three times
        ("hand.4", {}),
        ("unseen.3", count_by_rank("3QKA2")),
        ("played.next", count_by_rank("66")),
        ("played.previous", count_by_rank("557777")),
        ("bottom", count_by_rank("QB")),  # the 5 may have been played
        ("over.kind", {KINDS.index("bomb"): 1}),
        ("left.own", encode_thermometer(features.WORD_SIZE)),  # 17 cards saturate it
        ("left.next", encode_thermometer(15)),
        ("left.previous", encode_thermometer(14)),
        (
            "facts",
            {
                features.SEAT_OFFSET + features.DOWN_SEAT: 1,
                features.HOLDER_OFFSET + 2: 1,  # the landlord is two seats later
                features.BOTTOM_SHOWN_OFFSET: 1,
                features.BOMB_COUNT_OFFSET: 1,
            },
        ),
    ],
)
def test_observation_matches_its_feature_names(turn, word_name, expected_nonzero_features):
    start_index = LAYOUT.features.index(f"{word_name}.0")

    word = turn.obs[0, start_index : start_index + features.WORD_SIZE].tolist()

    assert {
        offset: value for offset, value in enumerate(word) if value
    } == expected_nonzero_features


def test_seat_without_a_higher_bomb_can_only_pass(turn):
    assert list_legal_moves(turn) == ["pass"]


def shuffle_hidden_cards(table, is_bottom_hidden, rng):
    """Redistribute the cards that the seat to move cannot see."""
    hands = table["hands"]
    next_seat = (table["step"] + 1) % 3
    previous_seat = (table["step"] + 2) % 3
    letters = rng.permutation(list(format_cards(hands[next_seat] + hands[previous_seat])))
    next_hand_size = len(format_cards(hands[next_seat]))
    hands[next_seat] = parse_cards("".join(letters[:next_hand_size]))
    hands[previous_seat] = parse_cards("".join(letters[next_hand_size:]))
    if is_bottom_hidden:
        table["bottom"] = parse_cards("".join(rng.choice(list(RANK_LETTERS), 3, replace=False)))


@pytest.mark.parametrize("bottom", ["shown", "hidden"])
@pytest.mark.parametrize("policy_name", ["champion", "planner"])
def test_hidden_cards_affect_neither_the_turn_nor_the_move(policy_name, bottom):
    env = make("doudizhu", 100, bottom=bottom)
    player = load_policy(f"doudizhu/{policy_name}")
    rng = np.random.default_rng(0)
    turn = env.reset()
    changed_table_count = 0
    for _ in range(25):
        expected_fields = [field.copy() for field in turn]
        expected_moves = player.play(turn)
        original_tables = env.tables.copy()

        for table in env.tables:
            shuffle_hidden_cards(table, bottom == "hidden", rng)
        shuffled_turn = env.refresh_turn()

        for field, expected_field in zip(shuffled_turn, expected_fields, strict=True):
            np.testing.assert_array_equal(field, expected_field)
        np.testing.assert_array_equal(player.play(shuffled_turn), expected_moves)
        changed_table_count += (env.tables != original_tables).sum()
        env.tables[:] = original_tables
        turn = env.step(expected_moves)
    assert changed_table_count > 2000  # of 2,500: the shuffles had an effect


def test_legal_moves_of_the_previous_seat_are_erased():
    env = make("doudizhu", 100)
    player = load_policy("doudizhu/planner")
    turn = env.reset()
    for _ in range(50):
        turn = env.step(player.play(turn))

        is_padding = np.arange(MAX_LEGAL_MOVES) >= turn.counts[:, None]
        assert (turn.legal[is_padding] == -1).all()
