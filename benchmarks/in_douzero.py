"""Evaluates a Dou Dizhu policy in DouZero's game engine, playing each deal from both sides."""

import argparse
import copy
import random
from dataclasses import dataclass
from typing import Any

import numpy as np
from douzero.env.game import GameEnv
from douzero.evaluation.random_agent import RandomAgent
from douzero.evaluation.rlcard_agent import RLCardAgent

from furball.core import load_policy
from furball.core.common.runtime import limit_blas_threads
from furball.core.doudizhu import SEATS
from furball.core.doudizhu.cards import RANK_LETTERS, move_text
from furball.core.doudizhu.position import position

# DouZero's card ids: 3 to 14 are the 3 to the ace, 17 is the 2, and 20 and 30 are the jokers.
CARD_IDS = dict(zip(RANK_LETTERS, (*range(3, 15), 17, 20, 30), strict=True))
CARD_LETTERS = {card_id: letter for letter, card_id in CARD_IDS.items()}
DECK = [CARD_IDS[letter] for letter in 4 * RANK_LETTERS[:-2] + RANK_LETTERS[-2:]]
DECK_SLICES = {
    "landlord": slice(0, 20),
    "landlord_down": slice(20, 37),
    "landlord_up": slice(37, 54),
    "three_landlord_cards": slice(17, 20),
}
LANDLORD_TEAM, PEASANT_TEAM = 0, 1
TEAM_SEATS = {LANDLORD_TEAM: SEATS[:1], PEASANT_TEAM: SEATS[1:]}
OPPONENT_NAMES = ("rlcard", "random")
Z_95 = 1.96


@dataclass(frozen=True, kw_only=True)
class DouZeroResult:
    win_rate: float
    """The DouZero paper's WP."""
    win_rate_margin: float
    """Half the width of the 95% confidence interval."""
    landlord_win_rate: float
    peasant_win_rate: float
    mean_points: float
    """The DouZero paper's ADP."""
    move_count: int
    rejected_move_count: int


def format_cards(card_ids: list[int]) -> str:
    return "".join(CARD_LETTERS[card_id] for card_id in card_ids)


class FurballAgent:
    """A DouZero agent that gives its policy only what the HTTP service receives."""

    def __init__(self, policy_name: str) -> None:
        self.policy: Any = load_policy(policy_name, game="doudizhu")
        self.bottom_cards = ""
        self.move_count = 0
        self.rejected_move_count = 0

    def act(self, infoset: Any) -> list[int]:
        history = [format_cards(move) for move in infoset.card_play_action_seq]
        hand = format_cards(infoset.player_hand_cards)
        turn = position(infoset.player_position, hand, history, self.bottom_cards)
        self.move_count += 1
        # The engine cannot classify some planes, and then allows only a bomb to follow them.
        for move, _ in self.policy.ranked(turn):
            card_ids = [CARD_IDS[letter] for letter in move_text(move)]
            if card_ids in infoset.legal_actions:
                return card_ids
            self.rejected_move_count += 1
        raise RuntimeError(f"DouZero rejects every legal move of hand {hand} after {history}")


class CopyingRLCardAgent(RLCardAgent):
    """RLCardAgent modifies the infoset that it is given, so this passes it a copy."""

    def act(self, infoset: Any) -> list[int]:
        return super().act(copy.deepcopy(infoset))


def play_deal(agents: dict[str, Any], deck: list[int]) -> int:
    """Return the landlord's points."""
    engine = GameEnv(agents)
    engine.card_play_init({name: sorted(deck[cards]) for name, cards in DECK_SLICES.items()})
    while not engine.game_over:
        engine.step()
    return engine.num_scores["landlord"]


def play_deals(
    policy_name: str, opponent_name: str, deal_count: int, is_bottom_hidden: bool = False
) -> DouZeroResult:
    random.seed(0)  # DouZero's agents use the global generator
    rng = np.random.default_rng(0)
    agent = FurballAgent(policy_name)
    opponents = {
        seat: CopyingRLCardAgent(seat) if opponent_name == "rlcard" else RandomAgent()
        for seat in SEATS
    }
    points = np.zeros((deal_count, len(TEAM_SEATS)))  # [deal, the policy's team]
    for deal_index in range(deal_count):
        deck = rng.permutation(DECK).tolist()
        if not is_bottom_hidden:
            agent.bottom_cards = format_cards(deck[DECK_SLICES["three_landlord_cards"]])
        for team, seats in TEAM_SEATS.items():
            landlord_points = play_deal(opponents | dict.fromkeys(seats, agent), deck)
            points[deal_index, team] = (
                landlord_points if team == LANDLORD_TEAM else -landlord_points
            )
    has_won = points > 0
    return DouZeroResult(
        win_rate=has_won.mean(),
        win_rate_margin=Z_95 * has_won.mean(axis=1).std() / deal_count**0.5,
        landlord_win_rate=has_won[:, LANDLORD_TEAM].mean(),
        peasant_win_rate=has_won[:, PEASANT_TEAM].mean(),
        mean_points=points.mean(),
        move_count=agent.move_count,
        rejected_move_count=agent.rejected_move_count,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("policy", nargs="?", default="champion", help="the policy to evaluate")
    parser.add_argument("--deals", type=int, default=5000, help="number of deals per opponent")
    parser.add_argument("--opponents", nargs="+", choices=OPPONENT_NAMES, default=OPPONENT_NAMES)
    parser.add_argument(
        "--hidden", action="store_true", help="hide the bottom cards from the policy"
    )
    arguments = parser.parse_args()
    with limit_blas_threads():
        for opponent_name in arguments.opponents:
            result = play_deals(arguments.policy, opponent_name, arguments.deals, arguments.hidden)
            print(
                f"{opponent_name}: WP {result.win_rate:.3f} ± {result.win_rate_margin:.3f}, "
                f"as landlord {result.landlord_win_rate:.3f}, "
                f"as peasants {result.peasant_win_rate:.3f}, ADP {result.mean_points:.3f}, "
                f"{result.rejected_move_count:,} moves rejected in {result.move_count:,} turns"
            )


if __name__ == "__main__":
    main()
