"""Plays evaluation episodes, and computes Dou Dizhu's own metrics from them."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass

import numpy as np

from ...kernels.doudizhu import features
from ...kernels.doudizhu.moves import MOVE_CARDS, MOVE_SHAPES, PASS, SOLO, count_cards
from ..envs.episode_stats import EpisodeStats
from ..game import RecordEpisodesFn
from .env import DoudizhuEnv
from .players import Player
from .turn import Turn

LANDLORD_TEAM = 0
_HAND_FEATURES = features.get_word_slice(features.HAND_WORD, features.SUIT_COUNT)
_NEXT_HAND_SIZE_FEATURES = features.get_word_slice(features.HAND_SIZE_WORD + 1)
_PEASANT_SEAT_FEATURES = slice(features.SEAT_FEATURES.start + 1, features.SEAT_FEATURES.stop)


@dataclass
class _TeamworkCounts:
    """A peasant's opportunities to help its partner, and how many it took."""

    cooperation_opportunities: int = 0  # turns in which it could beat its partner's move
    extra_passes: int = 0  # its passes there, minus those it would make against the landlord
    feeding_opportunities: int = 0  # leads of landlord_down, with one card left to its partner
    feeding_moves: int = 0  # of those, the solos and the moves that won

    def record_moves(
        self, player: Player, turn: Turn, env_indices: np.ndarray, moves: np.ndarray
    ) -> None:
        """Count the unforced peasant turns among `env_indices`, where `player` chose `moves`."""
        is_counted = (turn.seat[env_indices] != features.LANDLORD_SEAT) & (
            turn.counts[env_indices] > 1
        )
        env_indices = env_indices[is_counted]
        obs = turn.obs[env_indices]
        seats = turn.seat[env_indices]
        moves = moves[env_indices]
        holder_offsets = obs[:, features.HOLDER_FEATURES].argmax(axis=1)

        is_leading = holder_offsets == 0
        next_seat_has_one_card = obs[:, _NEXT_HAND_SIZE_FEATURES].sum(axis=1) == 1
        can_feed = (seats == features.DOWN_SEAT) & is_leading & next_seat_has_one_card
        empties_hand = count_cards(MOVE_CARDS[moves]) == obs[:, _HAND_FEATURES].sum(axis=1)
        self.feeding_opportunities += int(can_feed.sum())
        self.feeding_moves += int((can_feed & ((MOVE_SHAPES[moves] == SOLO) | empties_hand)).sum())

        # The partner of seat 1 is 1 seat later, and that of seat 2 is 2 seats later.
        is_following_partner = holder_offsets == seats
        if not is_following_partner.any():
            return
        # From the other peasant's seat, the same move to beat would be the landlord's.
        counterfactual = turn.gather_legal_moves(env_indices[is_following_partner])
        counterfactual.obs[:, _PEASANT_SEAT_FEATURES] ^= 1
        counterfactual_pass_count = (player.select_moves(counterfactual) == PASS).sum()
        pass_count = (moves[is_following_partner] == PASS).sum()
        self.cooperation_opportunities += len(counterfactual.obs)
        self.extra_passes += int(pass_count - counterfactual_pass_count)


def play_episodes(
    env: DoudizhuEnv,
    players: Sequence[Player],
    team: int,
    episode_count: int,
    record_episodes: RecordEpisodesFn | None = None,
) -> EpisodeStats:
    """Play the first `episode_count` deals of `env`, with `players[0]` as `team`.

    Calls for the two teams therefore play the same deals from both sides.
    """
    player, opponent = players
    remaining_counts = env.split_episode_count(episode_count)
    turn = env.reset(env.seed)
    teamwork = _TeamworkCounts()
    team_sign = 1 if team == LANDLORD_TEAM else -1
    team_points = []
    step_count = 0
    bomb_count = 0
    while remaining_counts.any():
        is_active = remaining_counts > 0
        is_player_turn = env.team[turn.seat] == team
        player_envs = np.flatnonzero(is_player_turn & is_active)
        opponent_envs = np.flatnonzero(~is_player_turn & is_active)
        moves = turn.legal[:, 0].copy()
        moves[player_envs] = player.play(turn, player_envs)
        moves[opponent_envs] = opponent.play(turn, opponent_envs)
        teamwork.record_moves(player, turn, player_envs, moves)
        step_count += len(player_envs) + len(opponent_envs)

        turn = env.step(moves)
        ended_envs = np.flatnonzero(turn.first & is_active)
        remaining_counts[ended_envs] -= 1
        ended_points = team_sign * turn.points[ended_envs, features.LANDLORD_SEAT]
        team_points += ended_points.tolist()
        if record_episodes:
            record_episodes(ended_envs, np.sign(ended_points), ended_points)
        bomb_count += int(env.final_tables["bomb_count"][ended_envs].sum())

    points = np.array(team_points)
    return EpisodeStats(
        episode_count=len(points),
        win_count=int((points > 0).sum()),
        loss_count=int((points < 0).sum()),
        has_winner=True,
        squared_return_sum=float((points**2).sum()),
        reward_sums={"points": float(points.sum())},
        statistic_sums={"steps": step_count, "bombs": bomb_count},
        event_counts=asdict(teamwork),
    )


def compute_metrics(stats_by_team: Sequence[EpisodeStats]) -> dict[str, float | None]:
    """Return winning percentage (WP), average difference in points (ADP) and teamwork rates.

    `stats_by_team` is the player's episodes as the landlord, and then as the peasants. A metric
    with no cases is None.
    """
    landlord_stats, peasant_stats = stats_by_team
    total_stats = landlord_stats + peasant_stats
    stats_by_prefix = {"": total_stats, "landlord_": landlord_stats, "peasant_": peasant_stats}
    metrics = {}
    for prefix, stats in stats_by_prefix.items():
        metrics[f"{prefix}wp"] = _compute_rate(stats.win_count, stats.episode_count)
        metrics[f"{prefix}adp"] = _compute_rate(stats.return_sum, stats.episode_count)
    teamwork = _TeamworkCounts(**total_stats.event_counts)
    metrics["cooperation"] = _compute_rate(
        teamwork.extra_passes, teamwork.cooperation_opportunities
    )
    metrics["feeding"] = _compute_rate(teamwork.feeding_moves, teamwork.feeding_opportunities)
    return metrics


def _compute_rate(total: float, case_count: int) -> float | None:
    return total / case_count if case_count else None
