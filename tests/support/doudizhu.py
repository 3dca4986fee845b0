"""Sets up Dou Dizhu positions for tests."""

from furball.core import make
from furball.core.doudizhu.cards import move_text, parse_cards


def create_env_with_hands(*hands, bottom=None):
    """Return an env of one table, where the first seats hold `hands` and the landlord leads."""
    env = make("doudizhu")
    env.reset()
    env.tables["hands"][0, : len(hands)] = [parse_cards(hand) for hand in hands]
    if bottom is not None:
        env.tables["bottom"] = parse_cards(bottom)
    env.refresh_turn()
    return env


def list_legal_moves(turn, env_index=0):
    """Return the legal moves as text, with RLCard's name for a pass."""
    return [move_text(move) or "pass" for move in turn.legal[env_index, : turn.counts[env_index]]]
