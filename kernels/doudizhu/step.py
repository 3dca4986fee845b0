"""The entry points that Python calls, on an array of tables."""

from ..cpu.threads import ParallelKernel, partition_range
from ..jit import jit_entry_point
from ..records import Array
from .features import MOVE_COUNT, SEAT_COUNT
from .moves import MOVE_CARDS, MOVE_RANKS, MOVE_SHAPES
from .observations import write_observation
from .rules import MAX_LEGAL_MOVES, deal_cards, play_move, write_legal_moves


@jit_entry_point
def reset_tables(tables: Array, env_keys: Array, show_bottom_probability: float) -> None:
    for env_index in range(len(tables)):
        deal_cards(tables[env_index], env_keys[env_index], show_bottom_probability)


@jit_entry_point
def observe_first_table(tables: Array, seat: int, words: Array, obs_pairs: Array) -> None:
    write_observation(tables[0], seat, words, obs_pairs)


@jit_entry_point
def replay_on_first_table(tables: Array, cards: Array, shapes: Array, ranks: Array) -> None:
    """Play a sequence of moves, which need not be in the move table."""
    for step in range(len(cards)):
        play_move(tables[0], cards[step], shapes[step], ranks[step])


@jit_entry_point
def find_illegal_move(moves: Array, legal_moves: Array, move_counts: Array) -> int:
    """Return the index of the first env whose move is illegal, or -1 if all are legal."""
    for env_index in range(len(moves)):
        is_legal = False
        for move_index in range(min(move_counts[env_index], MAX_LEGAL_MOVES)):
            is_legal |= legal_moves[env_index, move_index] == moves[env_index]
        if not is_legal or not 0 <= moves[env_index] < MOVE_COUNT:
            return env_index
    return -1


@ParallelKernel
def step_tables(
    thread_index: int,
    thread_count: int,
    tables: Array,
    final_tables: Array,
    env_keys: Array,
    show_bottom_probability: float,
    moves: Array,
    winners: Array,
    points: Array,
) -> int:
    """Play one legal move at each table.

    A table whose episode ends is copied to `final_tables` and dealt again.
    """
    for env_index in partition_range(len(tables), thread_index, thread_count):
        table = tables[env_index]
        move = moves[env_index]
        seat = table.step % SEAT_COUNT
        play_move(table, MOVE_CARDS[move], MOVE_SHAPES[move], MOVE_RANKS[move])
        has_won = table.hands[seat] == 0
        winners[env_index] = min(seat, 1) if has_won else -1
        peasant_points = has_won * (1 if seat else -1) << table.bomb_count
        points[env_index, 0] = -2 * peasant_points
        points[env_index, 1] = peasant_points
        points[env_index, 2] = peasant_points
        if has_won:
            final_tables[env_index] = table
            deal_cards(table, env_keys[env_index], show_bottom_probability)
    return 0


@ParallelKernel
def write_turns(
    thread_index: int,
    thread_count: int,
    tables: Array,
    words: Array,
    obs_pairs: Array,
    legal_moves: Array,
    move_counts: Array,
    seats: Array,
) -> int:
    """Write the seat to move at each table, with its observation and its legal moves.

    `words` has a row of scratch space for each thread. `obs_pairs` is `obs` viewed as uint16.
    """
    for env_index in partition_range(len(tables), thread_index, thread_count):
        table = tables[env_index]
        seat = table.step % SEAT_COUNT
        seats[env_index] = seat
        write_observation(table, seat, words[thread_index], obs_pairs[env_index])
        move_counts[env_index] = write_legal_moves(
            table, legal_moves[env_index], move_counts[env_index]
        )
    return 0
