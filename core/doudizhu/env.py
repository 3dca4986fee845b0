"""A batch of Dou Dizhu tables."""

from collections.abc import Sequence
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np

from ...kernels.cpu.threads import choose_thread_count
from ...kernels.doudizhu import step as kernels
from ...kernels.doudizhu.features import FEATURES, OBS_WORD_COUNT, SEAT_COUNT, SEATS
from ...kernels.doudizhu.moves import PASS
from ...kernels.doudizhu.rules import MAX_LEGAL_MOVES, RECENT_MOVE_COUNT, TABLE_DTYPE
from ..common.errors import UserError
from ..common.validation import validate_integer, validate_value
from ..envs.base import Snapshot
from ..envs.phase_timing import PhaseTimingMixin
from . import LAYOUT, DoudizhuOptions
from .cards import format_cards, move_text
from .turn import Turn

SHOW_BOTTOM_PROBABILITIES = {"shown": 1.0, "hidden": 0.0, "either": 0.5}
CARDS_TEXT_DTYPE = "U20"  # a hand or a move has at most 20 cards
SEAT_ROW_POSITIONS = (0.52, -0.04, -0.6)  # the y at which the viewer draws each seat

_VALIDATION_PHASE, _RULES_PHASE, _OBSERVATION_PHASE = range(3)


class PlayedMove(NamedTuple):
    """A move of an external history, which need not be in the move table."""

    cards: int
    shape: int
    rank: int


class DoudizhuEnv(PhaseTimingMixin):
    """Table `i` of seed `s` has the same deals at any batch size, whichever moves are played.

    `tables` holds each table's record, and `final_tables` its state when its last episode ended.
    """

    layout = LAYOUT
    team = np.array([0, 1, 1])
    opponent = "planner"
    is_symmetric = True  # each deal can be played from either side
    has_winner = True
    reward_terms = ("points",)
    phases = MappingProxyType({"legality": (), "rules": (), "observation and moves": ()})

    def __init__(self, num_envs: int, seed: int, threads: int | None, **options: Any) -> None:
        super().__init__(num_envs, seed, threads)
        bottom = validate_value(options, DoudizhuOptions).bottom or "shown"
        self._show_bottom_probability = SHOW_BOTTOM_PROBABILITIES[bottom]

        env_count = self.num_envs
        buffer_specs = {
            "obs": ((env_count, len(FEATURES)), np.uint8),
            "legal": ((env_count, MAX_LEGAL_MOVES), np.int16),
            "counts": ((env_count,), np.int32),
            "seat": ((env_count,), np.int32),
            "winner": ((env_count,), np.int32),
            "points": ((env_count, SEAT_COUNT), np.float32),
        }
        self._check_memory_limit([*buffer_specs.values(), ((2, env_count), TABLE_DTYPE)])
        self._buffers = Turn(
            **{name: np.zeros(shape, dtype) for name, (shape, dtype) in buffer_specs.items()}
        )
        self._buffers.legal.fill(-1)
        self._buffers.winner.fill(-1)
        self._obs_pairs = self._buffers.obs.view(np.uint16)
        # Callers get read-only views, because `step` validates moves against the same memory.
        self._turn = Turn._make(buffer.view() for buffer in self._buffers)
        for view in self._turn:
            view.flags.writeable = False

        self.tables = np.zeros(env_count, TABLE_DTYPE)
        self.final_tables = np.zeros(env_count, TABLE_DTYPE)
        # Each row is twice the size needed, so that no two threads share a cache line.
        self._scratch_words = np.zeros((self.thread_count, 2 * OBS_WORD_COUNT), np.int64)
        self._active_thread_count = choose_thread_count(env_count, self.thread_count)
        self._set_seed(self.seed)

    def _set_seed(self, seed: int) -> None:
        self._env_keys = self._generate_env_keys(seed, self.num_envs)
        self.tables["episode"] = 0

    def reset(self, seed: int | None = None) -> Turn:
        """Deal the next episode at every table, or with `seed` the first episode of that seed."""
        if seed is not None:
            self._set_seed(seed)
        kernels.reset_tables(self.tables, self._env_keys, self._show_bottom_probability)
        self._buffers.winner.fill(-1)
        self._buffers.points.fill(0)
        return self.refresh_turn()

    def step(self, moves: Any) -> Turn:
        """Play the move numbers `moves[env]`. An illegal move raises and changes nothing."""
        self._require_reset()
        self._begin_phases()
        moves = self._validate_moves(moves)
        self._end_phase(_VALIDATION_PHASE)
        kernels.step_tables(
            self._active_thread_count,
            self.tables,
            self.final_tables,
            self._env_keys,
            self._show_bottom_probability,
            moves,
            self._buffers.winner,
            self._buffers.points,
        )
        self._end_phase(_RULES_PHASE)
        turn = self.refresh_turn()
        self._end_phase(_OBSERVATION_PHASE)
        return turn

    def refresh_turn(self) -> Turn:
        """Recompute the observations and legal moves from `tables`."""
        buffers = self._buffers
        kernels.write_turns(
            self._active_thread_count,
            self.tables,
            self._scratch_words,
            self._obs_pairs,
            buffers.legal,
            buffers.counts,
            buffers.seat,
        )
        self._has_reset = True
        return self._turn

    def replay_history(
        self, seat: int, initial_hand: int, bottom: int, history: Sequence[PlayedMove]
    ) -> Turn:
        """Play `history` at the first table of a new env, knowing only the hand of `seat`.

        `bottom` is 0 if it is hidden. The caller must have validated all the arguments.
        """
        table = self.tables[0]
        table["hands"][seat] = initial_hand
        table["bottom"] = bottom
        table["is_bottom_shown"] = bottom != 0
        kernels.replay_on_first_table(
            self.tables,
            np.array([move.cards for move in history], np.int64),
            np.array([move.shape for move in history], np.int64),
            np.array([move.rank for move in history], np.int64),
        )
        return self.refresh_turn()

    def _validate_moves(self, moves: Any) -> np.ndarray:
        moves = self._validate_integer_actions(moves).astype(np.int64, copy=False)
        env_index = kernels.find_illegal_move(moves, self._buffers.legal, self._buffers.counts)
        if env_index < 0:
            return moves
        move_name = move_text(moves[env_index]) or "a pass"
        seat_name = SEATS[self._turn.seat[env_index]]
        raise UserError(
            f"moves[{env_index}] is {move_name}, which {seat_name} may not play now; "
            f"choose from turn.legal[{env_index}]"
        )

    def _get_action_axes(self) -> dict[str, int]:
        return {"env": self.num_envs}

    def _slice_table(self, env_index: int, final: bool) -> np.ndarray:
        """Return a view of one table's record, as an array of length 1."""
        env_index = self._validate_env_index(env_index)
        tables = self.final_tables if final else self.tables
        if not tables[env_index]["episode"]:
            raise UserError(f"env {env_index} has not finished an episode yet; use final=False")
        return tables[env_index : env_index + 1]

    def get_observation(self, index: int, seat: int, final: bool = False) -> np.ndarray:
        """Return the observation of any seat; with `final`, at the end of the last episode."""
        seat = validate_integer(seat, "seat", 0, SEAT_COUNT - 1)
        obs = np.empty(len(FEATURES), np.uint8)
        kernels.observe_first_table(
            self._slice_table(index, final), seat, self._scratch_words[0], obs.view(np.uint16)
        )
        return obs

    def snapshot(self, index: int, final: bool = False) -> Snapshot:
        """Return one table with all its hands; with `final`, at the end of its last episode."""
        (table,) = self._slice_table(index, final)
        step = int(table["step"])
        last_moves = np.zeros(SEAT_COUNT, CARDS_TEXT_DTYPE)
        for past_step in range(max(step - SEAT_COUNT, 0), step):
            cards = table["recent_moves"][past_step % RECENT_MOVE_COUNT]
            last_moves[past_step % SEAT_COUNT] = format_cards(cards) or "pass"
        landlord_has_cards = table["hands"][0] > 0
        values = {
            "hands": np.array([format_cards(hand) for hand in table["hands"]], CARDS_TEXT_DTYPE),
            "moves": last_moves,
            "bottom": format_cards(table["bottom"]) if table["is_bottom_shown"] else "",
            "seat": step % SEAT_COUNT,
            "holder": -1 if table["shape"] == PASS else int(table["holder_seat"]),
            "bombs": int(table["bomb_count"]),
            "x": np.zeros(SEAT_COUNT),
            "y": SEAT_ROW_POSITIONS,
            "team": self.team,
            "alive": np.ones(SEAT_COUNT, bool),
            "extent": 1.0,
            "decision": 1.0,
            "episode": int(table["episode"]) - 1,
            "step": step,
            "over": final,
            "winner": int(landlord_has_cards) if final else -1,
        }
        return {name: np.array(value) for name, value in values.items()}
