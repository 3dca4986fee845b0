"""Encodes each legal move by the hand that it leaves, and by the best plan for that hand.

A plan takes some chains (straights, chains of pairs and planes) out of a hand, and plays the
remaining cards as solos, pairs, trios and bombs. A turn of a plan is weak if it can be beaten.
The only input is the observation, so the features reveal no hidden card.
"""

import numpy as np

from ..jit import jit_entry_point, jit_function, jit_inline
from ..records import Array
from . import features
from .cards import (
    contains_cards,
    count_ranks,
    encode_one_hot,
    encode_thermometer,
    find_ranks_with_count,
    find_start_ranks,
    get_ranks_from,
    unpack_words,
)
from .features import MOVE_COUNT, SUIT_COUNT
from .moves import (
    BOMB,
    JOKERS,
    KINDS,
    MOVE_CARDS,
    MOVE_RANKS,
    MOVE_SHAPES,
    RANK_BITS,
    RANK_COUNT,
    ROCKET,
    SHAPE_KINDS,
    SHAPE_LENGTHS,
    SHAPE_WIDTHS,
)

MAX_PLANS = 4096
PLAN_DTYPE = np.dtype(
    [
        ("remaining_cards", "i8"),
        ("chain_count", "i2"),
        ("trio_count", "i2"),  # in its chains; each can carry a kicker
        ("last_chain_position", "i4"),  # in the list of the chains that the hand contains
    ]
)

_CHAIN_KINDS = [KINDS.index(kind) for kind in ("straight", "chain of pairs", "plane")]
_IS_CHAIN_MOVE = np.isin(SHAPE_KINDS[MOVE_SHAPES], _CHAIN_KINDS)
_CHAIN_SHAPES = MOVE_SHAPES[_IS_CHAIN_MOVE]
CHAIN_CARDS = MOVE_CARDS[_IS_CHAIN_MOVE]
CHAIN_TRIO_COUNTS = np.where(SHAPE_WIDTHS[_CHAIN_SHAPES] == 3, SHAPE_LENGTHS[_CHAIN_SHAPES], 0)

_WEAK_TURN_COST = 16  # so that the total number of turns only breaks ties
_NO_PLAN_TURN_COUNT = 99  # more than any plan has
_MAX_ENCODED_TURNS = features.STRONG_TURNS_OFFSET  # of the weak turns, and of the strong ones
_MAX_ENCODED_BOMBS = features.WORD_SIZE - features.UNSEEN_BOMBS_OFFSET


@jit_inline
def _decode_cards(obs: Array, first_word: int) -> int:
    """Return the packed cards that `obs` encodes in the SUIT_COUNT words from `first_word`."""
    cards = 0
    for word_offset in range(SUIT_COUNT):
        for rank in range(RANK_COUNT):
            has_card = obs[(first_word + word_offset) * features.WORD_SIZE + rank] & 1
            cards += has_card << RANK_BITS * rank
    return cards


@jit_function
def _list_plans(hand: int, plans: Array, chain_indices: Array) -> int:
    """Write the plans of `hand` in breadth-first order, and return their count.

    A plan takes its chains in the order of CHAIN_CARDS, so no plan is listed twice. `plans[0]`
    takes no chain. `chain_indices` is scratch space.
    """
    chain_count = 0
    for chain_index in range(len(CHAIN_CARDS)):
        chain_indices[chain_count] = chain_index
        chain_count += contains_cards(hand, CHAIN_CARDS[chain_index])

    plans[0].remaining_cards = hand
    plans[0].chain_count = 0
    plans[0].trio_count = 0
    plans[0].last_chain_position = 0
    plan_count = 1
    parent_index = 0
    while parent_index < plan_count:
        parent = plans[parent_index]
        for chain_position in range(parent.last_chain_position, chain_count):
            chain_index = chain_indices[chain_position]
            chain_cards = CHAIN_CARDS[chain_index]
            if contains_cards(parent.remaining_cards, chain_cards) and plan_count < MAX_PLANS:
                child = plans[plan_count]
                child.remaining_cards = parent.remaining_cards - chain_cards
                child.chain_count = parent.chain_count + 1
                child.trio_count = parent.trio_count + CHAIN_TRIO_COUNTS[chain_index]
                child.last_chain_position = chain_position
                plan_count += 1
        parent_index += 1
    return plan_count


@jit_inline
def _find_beatable_ranks(unseen: int, width: int) -> int:
    """Return the set of ranks below the highest one of which `unseen` has `width` cards."""
    ranks = find_ranks_with_count(unseen, width) >> RANK_BITS
    for rank_shift in (1, 2, 4, 8):
        ranks |= ranks >> RANK_BITS * rank_shift
    return ranks


@jit_inline
def _group_cards(cards: int) -> tuple[int, int, int, int]:
    """Return the rank sets of the solos, pairs and trios, and the count of bombs and rockets."""
    has_rocket = cards & JOKERS == JOKERS
    at_least_one = find_ranks_with_count(cards - has_rocket * JOKERS, 1)
    at_least_two = find_ranks_with_count(cards, 2)
    at_least_three = find_ranks_with_count(cards, 3)
    all_four = find_ranks_with_count(cards, 4)
    solos = at_least_one ^ at_least_two
    pairs = at_least_two ^ at_least_three
    trios = at_least_three ^ all_four
    return solos, pairs, trios, count_ranks(all_four) + has_rocket


@jit_inline
def _find_best_plan(cards: int, plans: Array, unseen: int) -> tuple[int, int, int]:
    """Return the turn count, weak turn count and unchained cards of the best plan after `cards`.

    The best has the fewest weak turns, net of its bombs, and then the fewest turns.
    """
    beatable_solos = _find_beatable_ranks(unseen, 1)
    beatable_pairs = _find_beatable_ranks(unseen, 2)
    beatable_trios = _find_beatable_ranks(unseen, 3)
    best_cost = (_WEAK_TURN_COST + 1) * _NO_PLAN_TURN_COUNT
    best_turn_count = _NO_PLAN_TURN_COUNT
    best_weak_count = 0
    best_unchained_cards = 0
    for plan_index in range(len(plans)):
        plan = plans[plan_index]
        if contains_cards(plan.remaining_cards, cards):
            unchained_cards = plan.remaining_cards - cards
            solos, pairs, trios, bomb_count = _group_cards(unchained_cards)
            kicker_capacity = count_ranks(trios) + plan.trio_count
            loose_count = max(count_ranks(solos | pairs) - kicker_capacity, 0)
            beatable_count = count_ranks(solos & beatable_solos | pairs & beatable_pairs)
            weak_loose_count = max(beatable_count - kicker_capacity, 0)
            weak_count = plan.chain_count + count_ranks(trios & beatable_trios) + weak_loose_count
            turn_count = plan.chain_count + count_ranks(trios) + bomb_count + loose_count
            cost = _WEAK_TURN_COST * (weak_count - bomb_count) + turn_count
            if cost < best_cost:
                best_cost = cost
                best_turn_count = turn_count
                best_weak_count = weak_count
                best_unchained_cards = unchained_cards
    return best_turn_count, best_weak_count, best_unchained_cards


@jit_function
def _encode_move(move: int, plans: Array, unseen: int, words: Array) -> None:
    cards = MOVE_CARDS[move]
    shape = MOVE_SHAPES[move]
    rank = MOVE_RANKS[move]
    words[features.MOVE_KIND_WORD] = encode_one_hot(SHAPE_KINDS[shape])
    words[features.MOVE_RANK_WORD] = encode_thermometer(rank + (cards != 0))
    words[features.MOVE_CARDS_WORD] = cards
    remaining_hand = plans[0].remaining_cards - cards
    for word_offset in range(SUIT_COUNT):
        ranks = find_ranks_with_count(remaining_hand, word_offset + 1)
        words[features.REMAINING_HAND_WORD + word_offset] = ranks

    turn_count, weak_count, unchained_cards = _find_best_plan(cards, plans, unseen)
    solos, pairs, _, _ = _group_cards(unchained_cards)
    words[features.PLAN_SOLOS_WORD] = solos
    words[features.PLAN_PAIRS_WORD] = pairs
    words[features.PLAN_TURNS_WORD] = encode_thermometer(turn_count)
    weak_code = encode_thermometer(min(weak_count, _MAX_ENCODED_TURNS))
    strong_code = encode_thermometer(min(turn_count - weak_count, _MAX_ENCODED_TURNS))
    words[features.PLAN_STRENGTH_WORD] = (
        weak_code | strong_code << RANK_BITS * features.STRONG_TURNS_OFFSET
    )

    higher_count = count_ranks(find_start_ranks(shape, unseen) & get_ranks_from(rank + 1))
    bomb_count = count_ranks(find_start_ranks(BOMB, unseen) | find_start_ranks(ROCKET, unseen))
    higher_code = encode_thermometer(min(higher_count, features.UNSEEN_BOMBS_OFFSET))
    bomb_code = encode_thermometer(min(bomb_count, _MAX_ENCODED_BOMBS))
    words[features.THREATS_WORD] = (
        higher_code | bomb_code << RANK_BITS * features.UNSEEN_BOMBS_OFFSET
    )


@jit_entry_point
def _write_move_features(
    obs: Array,
    move_counts: Array,
    moves: Array,
    plans: Array,
    chain_indices: Array,
    words: Array,
    feature_pairs: Array,
) -> None:
    move_index = 0
    for turn_index in range(len(obs)):
        hand = _decode_cards(obs[turn_index], features.HAND_WORD)
        unseen = _decode_cards(obs[turn_index], features.UNSEEN_WORD)
        plan_count = _list_plans(hand, plans, chain_indices)
        for _ in range(move_counts[turn_index]):
            _encode_move(moves[move_index], plans[:plan_count], unseen, words)
            unpack_words(words.view(np.uint8), feature_pairs[move_index])
            move_index += 1


def compute_move_features(
    obs: np.ndarray, move_counts: np.ndarray, moves: np.ndarray
) -> np.ndarray:
    """Return uint8 `[move, feature]`.

    `moves` is the `move_counts[0]` legal moves of `obs[0]`, then those of `obs[1]`, and so on.
    """
    _check_inputs(obs, move_counts, moves)
    move_features = np.empty((len(moves), features.MOVE_WORD_COUNT * features.WORD_SIZE), np.uint8)
    _write_move_features(
        np.ascontiguousarray(obs, np.uint8),
        move_counts.astype(int),
        moves.astype(int),
        np.empty(MAX_PLANS, PLAN_DTYPE),
        np.empty(len(CHAIN_CARDS) + 1, int),
        np.empty(features.MOVE_WORD_COUNT, int),
        move_features.view(np.uint16),
    )
    return move_features


def _check_inputs(obs: np.ndarray, move_counts: np.ndarray, moves: np.ndarray) -> None:
    """Reject inputs that would make the kernel index out of bounds."""
    expected_shape = (len(move_counts), len(features.FEATURES))
    if obs.shape != expected_shape:
        raise ValueError(f"obs must have shape {expected_shape}, not {obs.shape}")
    if move_counts.sum() != len(moves):
        raise ValueError(f"move_counts must sum to {len(moves)}, not {move_counts.sum()}")
    if not len(moves):
        return
    if move_counts.min() < 0:
        raise ValueError(f"move_counts must be at least 0, not {move_counts.min()}")
    if moves.min() < 0 or moves.max() >= MOVE_COUNT:
        raise ValueError(
            f"moves must be from 0 to {MOVE_COUNT - 1}, not from {moves.min()} to {moves.max()}"
        )
