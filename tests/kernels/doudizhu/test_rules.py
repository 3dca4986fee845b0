"""Dealing, legal moves and scoring. Set POSITIONS=100000 for a longer comparison with RLCard."""

import os
from types import SimpleNamespace

import numpy as np
import pytest
from rlcard.games.doudizhu import utils as rlcard_utils
from rlcard.games.doudizhu.judger import DoudizhuJudger
from support.doudizhu import create_env_with_hands, list_legal_moves

from furball.core import make
from furball.core.doudizhu.cards import format_cards, get_move_kind, move_number, move_text
from furball.kernels.doudizhu.moves import (
    DECK,
    INITIAL_HAND_SIZES,
    MOVE_RANKS,
    MOVE_SHAPES,
    RANK_BITS,
    RANK_COUNT,
    RANK_MASK,
    SHAPES,
    contains_cards,
    count_cards,
)
from furball.kernels.doudizhu.rules import DECK_SIZE, MAX_LEGAL_MOVES

POSITION_COUNT = int(os.environ.get("POSITIONS", 4000))
# The rank of each card: four suits of 13, and then the jokers.
CARD_RANKS = np.array([*range(13)] * 4 + [13, 14])
IS_IN_FIRST_THREE_SUITS = np.arange(DECK_SIZE) < 3 * 13
MAX_HAND_SIZE = 20


def sample_hand(rng):
    """Return a packed hand. Half contain 2 to 5 consecutive trios, since planes are rare."""
    trio_count = rng.integers(2, 6) * (rng.random() < 0.5)
    start_rank = rng.integers(0, 14 - max(trio_count, 1))
    has_trio_rank = np.isin(CARD_RANKS, range(start_rank, start_rank + trio_count))
    is_in_trio = has_trio_rank & IS_IN_FIRST_THREE_SUITS
    other_ranks = rng.permutation(CARD_RANKS[~is_in_trio])
    other_count = rng.integers(0 if trio_count else 1, MAX_HAND_SIZE + 1 - 3 * trio_count)
    ranks = [*CARD_RANKS[is_in_trio], *other_ranks[:other_count]]
    return sum(1 << RANK_BITS * int(rank) for rank in ranks)


def deal_sampled_hands(rng):
    """Return an env in which each landlord leads from a sampled hand, and those hands as text."""
    env = make("doudizhu", POSITION_COUNT // 2)
    env.reset()
    hands = [sample_hand(rng) for _ in range(env.num_envs)]
    env.tables["hands"][:, 0] = hands
    return env, [format_cards(hand) for hand in hands]


def compute_plane_fraction(turn):
    """Return the fraction of the turns whose middle legal move is a plane with kickers."""
    middle_moves = turn.legal[np.arange(len(turn.counts)), turn.counts // 2]
    return np.mean(["plane with" in get_move_kind(move) for move in middle_moves])


def list_rlcard_responses(hand, move_to_beat):
    cards = [
        SimpleNamespace(rank="" if letter in "BR" else letter, suit=letter + "J") for letter in hand
    ]
    player = SimpleNamespace(current_hand=cards)
    opponent = SimpleNamespace(played_cards=move_text(move_to_beat))
    return rlcard_utils.get_gt_cards(player, opponent)


def test_legal_leads_match_rlcard():
    env, hands = deal_sampled_hands(np.random.default_rng(0))

    turn = env.refresh_turn()

    for env_index, hand in enumerate(hands):
        expected_moves = DoudizhuJudger.playable_cards_from_hand(hand)
        assert sorted(list_legal_moves(turn, env_index)) == sorted(expected_moves), hand
    assert compute_plane_fraction(turn) > 0.05  # the hardest moves were covered


def test_legal_responses_match_rlcard():
    rng = np.random.default_rng(1)
    env, hands = deal_sampled_hands(rng)
    leading_turn = env.refresh_turn()
    moves_to_beat = []
    for env_index in range(env.num_envs):
        # Three in four have a shape that the hand holds, so that there are responses to find.
        if env_index % 4:
            leads = leading_turn.legal[env_index, : leading_turn.counts[env_index]]
            shape = MOVE_SHAPES[rng.choice(leads)]
        else:
            shape = rng.integers(1, len(SHAPES))
        moves_to_beat.append(rng.choice(np.flatnonzero(shape == MOVE_SHAPES)))
    env.tables["shape"] = MOVE_SHAPES[moves_to_beat]
    env.tables["rank"] = MOVE_RANKS[moves_to_beat]

    turn = env.refresh_turn()

    for env_index, hand in enumerate(hands):
        expected_moves = list_rlcard_responses(hand, moves_to_beat[env_index])
        assert sorted(list_legal_moves(turn, env_index)) == sorted(expected_moves), hand
    assert compute_plane_fraction(turn) > 0.05


def test_hand_with_most_moves_fits_in_the_legal_move_buffer():
    hand = "3456789TJJJQQQKKKAAA"

    turn = create_env_with_hands(hand).refresh_turn()

    assert turn.counts[0] == len(DoudizhuJudger.playable_cards_from_hand(hand)) == MAX_LEGAL_MOVES


@pytest.fixture(scope="module")
def dealt_tables():
    env = make("doudizhu", 20_000, seed=3)
    env.reset()
    return env.tables


def test_deal_uses_the_whole_deck(dealt_tables):
    assert (dealt_tables["hands"].sum(axis=1) == DECK).all()


def test_deal_gives_each_seat_its_hand_size(dealt_tables):
    assert (count_cards(dealt_tables["hands"]) == INITIAL_HAND_SIZES).all()


def test_landlord_holds_the_bottom_cards(dealt_tables):
    assert contains_cards(dealt_tables["hands"][:, 0], dealt_tables["bottom"]).all()


def test_deal_is_uniform(dealt_tables):
    rank_counts = dealt_tables["hands"][..., None] >> RANK_BITS * np.arange(RANK_COUNT) & RANK_MASK

    expected_counts = np.outer(INITIAL_HAND_SIZES, np.bincount(CARD_RANKS)) / DECK_SIZE

    np.testing.assert_allclose(rank_counts.mean(axis=0), expected_counts, atol=0.025)


@pytest.mark.parametrize(
    ("moves", "expected_winner", "expected_points"),
    [
        pytest.param(["333345"], 0, [2, -1, -1], id="four with two solos is no bomb"),
        pytest.param(["3333", "", "", "4", "", "", "5"], 0, [4, -2, -2], id="bomb doubles"),
        pytest.param(["4", "7", "BR", "", "", "9"], 1, [-4, 2, 2], id="rocket doubles"),
        pytest.param(["3333", "", "BR", "", "", "9"], 1, [-8, 4, 4], id="both quadruple"),
    ],
)
def test_last_move_scores_the_episode(moves, expected_winner, expected_points):
    env = create_env_with_hands("333345", "78", "9BR")
    for text in moves[:-1]:
        turn = env.step([move_number(text)])
        assert not turn.first[0]
        assert not turn.points.any()

    turn = env.step([move_number(moves[-1])])

    assert turn.winner[0] == expected_winner
    assert turn.points[0].tolist() == expected_points
    assert turn.seat[0] == 0  # the landlord leads the next deal
