"""The scripted player, which prefers to keep the hand with the fewest turns that can be beaten."""

import numpy as np

from ...kernels.doudizhu import features
from ...kernels.doudizhu.moves import BOMB, MOVE_SHAPES, PASS
from .players import Player, encode_moves
from .turn import LegalMoves

# The terms of a move's value. One weak turn in the remaining hand costs 1.
TURN_COST = 0.2
RANK_COST = 0.07
CARD_BONUS = 0.02
PLAY_BONUS = 0.7  # for any move but a pass
BOMB_COST = 2
RUN_OUT_BONUS = 4  # for an unbeatable move that leaves at most one weak turn
WIN_BONUS = 100
OVERTAKE_PARTNER_COST = 2.5  # for beating the partner with a high card or a bomb
BLOCK_BONUS = 3  # for playing when an opponent is about to win...
BLOCK_RANK_BONUS = 0.3  # ...or this per rank, if the opponent has as many cards as the move
RISKY_LEAD_COST = 2  # for leading a move of that size
FEED_BONUS = 10  # for letting a partner with one card play it
FEED_RANK_COST = 0.5

MAX_LOW_RANK = 9  # the jack, where the 3 is 1
THREATENING_HAND_SIZE = 2


class Planner(Player):
    def compute_values(self, legal_moves: LegalMoves) -> np.ndarray:
        obs = legal_moves.obs
        turn_indices = legal_moves.turn_indices
        seat = obs[:, features.SEAT_FEATURES].argmax(axis=1)[turn_indices]
        holder_offset = obs[:, features.HOLDER_FEATURES].argmax(axis=1)[turn_indices]
        next_hand_size = _sum_word(obs, features.HAND_SIZE_WORD + 1)[turn_indices]
        previous_hand_size = _sum_word(obs, features.HAND_SIZE_WORD + 2)[turn_indices]
        smaller_hand_size = np.minimum(next_hand_size, previous_hand_size)
        min_opponent_hand_size = np.choose(
            seat, (smaller_hand_size, previous_hand_size, next_hand_size)
        )
        is_leading = holder_offset == 0
        # The partner of seat 1 is 1 seat later, and that of seat 2 is 2 seats later.
        is_following_partner = (seat != features.LANDLORD_SEAT) & (holder_offset == seat)

        move_features = encode_moves(legal_moves)
        rank = _sum_word(move_features, features.MOVE_RANK_WORD)
        card_count = _sum_word(move_features, features.MOVE_CARDS_WORD)
        turn_count = _sum_word(move_features, features.PLAN_TURNS_WORD)
        weak_turn_count, _ = _sum_word_halves(move_features, features.PLAN_STRENGTH_WORD)
        higher_rank_count, _ = _sum_word_halves(move_features, features.THREATS_WORD)
        shape = MOVE_SHAPES[legal_moves.moves]
        is_play = shape != PASS
        is_bomb = shape >= BOMB

        values = (
            -weak_turn_count
            - TURN_COST * turn_count
            - RANK_COST * rank
            + CARD_BONUS * card_count
            + PLAY_BONUS * is_play
            - BOMB_COST * is_bomb
        )

        can_run_out = is_play & (higher_rank_count == 0) & (weak_turn_count <= 1)
        values += RUN_OUT_BONUS * can_run_out + WIN_BONUS * (turn_count == 0)

        is_expensive = (rank > MAX_LOW_RANK) | is_bomb
        values -= OVERTAKE_PARTNER_COST * (is_play & is_following_partner & is_expensive)

        is_threatened = min_opponent_hand_size <= THREATENING_HAND_SIZE
        is_block = is_play & ~is_following_partner & is_threatened
        same_size_bonus = BLOCK_RANK_BONUS * rank - RISKY_LEAD_COST * is_leading
        has_opponent_size = card_count == min_opponent_hand_size
        values += is_block * np.where(has_opponent_size, same_size_bonus, BLOCK_BONUS)

        can_feed = (seat == features.DOWN_SEAT) & (next_hand_size == 1)
        leads_solo = (card_count == 1) & is_leading
        yields_to_partner = ~is_play & is_following_partner
        is_feed = can_feed & (leads_solo | yields_to_partner)
        return values + is_feed * (FEED_BONUS - FEED_RANK_COST * rank)


def _sum_word(rows: np.ndarray, word_index: int) -> np.ndarray:
    return _sum_word_halves(rows, word_index).sum(axis=0)


def _sum_word_halves(rows: np.ndarray, word_index: int) -> np.ndarray:
    """Return the sum of each half of a word of uint8 `[row, feature]`, as `[half, row]`.

    Multiplying by 0x0101... accumulates a half's eight small bytes in the top byte.
    """
    halves = rows[:, features.get_word_slice(word_index)].view(np.uint64).T.copy()
    return (halves * 0x0101_0101_0101_0101 >> 56).astype(np.int16)
