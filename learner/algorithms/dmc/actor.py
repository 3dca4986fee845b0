"""The actor: it plays whole episodes of Dou Dizhu, with the same weights in all three seats."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, cast

import numpy as np
import torch

from ....core.common.state import Arrays
from ....core.doudizhu import LAYOUT
from ....core.doudizhu.env import DoudizhuEnv
from ....core.doudizhu.evaluation import play_episodes
from ....core.doudizhu.players import Player, encode_moves
from ....core.doudizhu.turn import LegalMoves
from ....core.envs.episode_stats import EpisodeStats
from ....core.game import Options
from ....core.policies.base import Policy
from ....core.policies.numpy_network import Layer
from ....kernels.doudizhu.features import LANDLORD_SEAT, SEAT_COUNT
from ...common.phase_timer import PhaseTimer
from ...config.sections import DMCConfig
from ...networks.fused_linear import round_up_batch_size
from .q_network import QNetwork

FORCED_TURN_SAMPLE_FRACTION = 0.1  # of the turns with one legal move, which become samples
EVALUATION_DEAL_COUNT = 256
POINTS_PER_STAKE = (2, 1, 1)  # by seat: the landlord wins or loses twice the stake
UNIFORM_NOISE_SCALE = 1e6  # dwarfs the Q-values, so that the argmax is uniform
MIN_EXPONENTIAL_SAMPLE = 1e-30  # keeps Gumbel noise finite
BATCH_SIZE_STEP = 32  # rows are padded to few distinct counts, which torch caches kernels for


@dataclass(frozen=True, kw_only=True)
class RolloutRequest:
    """Everything that varies between batches of episodes, and so determines one of them."""

    weights: Arrays
    seed: int
    deal_count: int
    noise_scale: float
    has_evaluation: bool


@dataclass(frozen=True, kw_only=True)
class EpisodeBatch:
    """The result of a `RolloutRequest`. A sample is one chosen move."""

    obs: np.ndarray  # uint8 [sample, feature]
    move_features: np.ndarray  # uint8 [sample, move feature]
    targets: np.ndarray  # float32 [sample]
    episode_count: int
    move_count: int  # including the forced moves that are not samples
    landlord_win_count: int
    evaluation: EpisodeStats  # of greedy episodes against the opponent, which give no samples


class Decisions(NamedTuple):
    """The samples of one step. Each field has an element for each of `env_indices`."""

    env_indices: np.ndarray
    seats: np.ndarray
    chosen_values: np.ndarray
    best_values: np.ndarray


class TorchPlayer(Player):
    """Plays like a `QPlayer`, but faster on large batches, and in the training precision."""

    def __init__(
        self, layers: tuple[Layer, ...], weights: Arrays, dtype: torch.dtype, timer: PhaseTimer
    ) -> None:
        super().__init__(LAYOUT)
        tensors = {name: torch.tensor(array) for name, array in weights.items()}
        self._network = QNetwork(layers, tensors, dtype)
        self._timer = timer

    def compute_values(self, legal_moves: LegalMoves) -> np.ndarray:
        return self.compute_q_values(legal_moves, encode_moves(legal_moves))

    @torch.no_grad()
    def compute_q_values(self, legal_moves: LegalMoves, move_features: np.ndarray) -> np.ndarray:
        self._timer.end_phase("episodes")
        logits = self._network.compute_logits(
            _pad_rows(legal_moves.obs),
            _pad_rows(move_features),
            _pad_rows(legal_moves.turn_indices),
        )
        return self._network.apply_bound(logits[: len(move_features)]).numpy()


@dataclass(frozen=True, kw_only=True)
class Actor:
    """Holds no mutable state, so several threads can use one."""

    config: DMCConfig
    layers: tuple[Layer, ...]
    dtype: torch.dtype
    env_options: Options
    load_opponent: Callable[[int], Policy]  # takes a seed

    def play_request(
        self, request: RolloutRequest, timer: PhaseTimer | None = None
    ) -> EpisodeBatch:
        """Play the request's episodes. Each step ends a phase of `timer`, a worker's heartbeat."""
        player = TorchPlayer(self.layers, request.weights, self.dtype, timer or PhaseTimer())
        batch = self._play_self(player, request)
        if request.has_evaluation:
            return replace(batch, evaluation=self._evaluate_player(player, request.seed))
        return batch

    def _play_self(self, player: TorchPlayer, request: RolloutRequest) -> EpisodeBatch:
        """Play one episode at each of `request.deal_count` tables, with exploration."""
        rng = np.random.default_rng(request.seed)
        env = DoudizhuEnv(request.deal_count, request.seed, threads=1, **self.env_options)
        turn = env.reset()
        is_active = np.ones(request.deal_count, bool)
        stakes_won = np.zeros((request.deal_count, SEAT_COUNT), np.float32)
        move_count = 0
        obs_by_step = []
        move_features_by_step = []
        decisions_by_step = []
        while is_active.any():
            is_sampled_if_forced = rng.random(request.deal_count) < FORCED_TURN_SAMPLE_FRACTION
            env_indices = np.flatnonzero(is_active & ((turn.counts > 1) | is_sampled_if_forced))
            moves = turn.legal[:, 0].copy()
            if len(env_indices):
                legal_moves = turn.gather_legal_moves(env_indices)
                move_features = encode_moves(legal_moves)
                values = player.compute_q_values(legal_moves, move_features)
                noise = sample_exploration_noise(
                    legal_moves.move_counts, request.noise_scale, self.config.epsilon, rng
                )
                chosen_indices = legal_moves.find_best_indices(values + noise)
                moves[env_indices] = legal_moves.moves[chosen_indices]
                obs_by_step.append(legal_moves.obs)
                move_features_by_step.append(move_features[chosen_indices])
                decisions = Decisions(
                    env_indices=env_indices,
                    seats=turn.seat[env_indices],
                    chosen_values=values[chosen_indices],
                    best_values=values[legal_moves.find_best_indices(values)],
                )
                decisions_by_step.append(decisions)
            turn = env.step(moves)
            move_count += int(is_active.sum())
            has_ended = is_active & turn.first
            stakes_won[has_ended] = turn.points[has_ended] / POINTS_PER_STAKE
            is_active[has_ended] = False

        final_rewards = np.sign(stakes_won) if self.config.objective == "wp" else stakes_won
        return EpisodeBatch(
            obs=np.concatenate(obs_by_step),
            move_features=np.concatenate(move_features_by_step),
            targets=compute_targets(final_rewards, decisions_by_step, self.config.gae_lambda),
            episode_count=request.deal_count,
            move_count=move_count,
            landlord_win_count=int((stakes_won[:, LANDLORD_SEAT] > 0).sum()),
            evaluation=EpisodeStats(),
        )

    def _evaluate_player(self, player: Player, seed: int) -> EpisodeStats:
        """Play each deal greedily against the opponent, from both sides."""
        env = DoudizhuEnv(EVALUATION_DEAL_COUNT, seed, threads=1, **self.env_options)
        players = [player, cast(Player, self.load_opponent(seed))]
        stats = EpisodeStats()
        for team in (0, 1):
            stats += play_episodes(env, players, team, EVALUATION_DEAL_COUNT)
        # The statistic "steps" would overwrite the run's step count in a row of metrics.
        return replace(stats, statistic_sums={})


def sample_exploration_noise(
    move_counts: np.ndarray, noise_scale: float, epsilon: float, rng: np.random.Generator
) -> np.ndarray:
    """Return Gumbel noise for each legal move.

    With probability `epsilon`, a turn uses UNIFORM_NOISE_SCALE instead of `noise_scale`.
    """
    is_random_turn = rng.random(len(move_counts)) < epsilon
    turn_scales = np.where(is_random_turn, UNIFORM_NOISE_SCALE, noise_scale).astype(np.float32)
    move_scales = turn_scales.repeat(move_counts)
    exponential_samples = rng.standard_exponential(len(move_scales), np.float32)
    return -move_scales * np.log(exponential_samples + MIN_EXPONENTIAL_SAMPLE)


def compute_targets(
    final_rewards: np.ndarray, decisions_by_step: Sequence[Decisions], trace_decay: float
) -> np.ndarray:
    """Return the target of each sample: G = max Q' + trace_decay * (G' - Q').

    A prime marks the same seat's next sample. The target of its last is `final_rewards[env, seat]`.
    With a `trace_decay` of 1, G is the final reward plus the estimated cost of later exploration.
    """
    pending_targets = final_rewards.copy()
    targets_by_step = []
    for decisions in reversed(decisions_by_step):
        seat_indices = (decisions.env_indices, decisions.seats)
        targets = pending_targets[seat_indices]
        targets_by_step.append(targets)
        td_errors = targets - decisions.chosen_values
        pending_targets[seat_indices] = decisions.best_values + trace_decay * td_errors
    return np.concatenate(targets_by_step[::-1])


def _pad_rows(rows: np.ndarray) -> torch.Tensor:
    padding_count = round_up_batch_size(len(rows), BATCH_SIZE_STEP) - len(rows)
    padding = np.zeros((padding_count, *rows.shape[1:]), rows.dtype)
    return torch.from_numpy(np.concatenate([rows, padding]))
