"""The step kernel of a game whose state is one table of entities.

It adds to the game's rules the time limit, the random keys, the returns, the final observations
and state, the episode totals and the auto-reset.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from .backend import Block, StreamingKernel
from .blocks import copy_records, get_env_slice, load_action
from .cpu.prefetch import ByteRange, PrefetchState, end_phase, record_cycles
from .feature_rows import FeatureWriter
from .jit import jit_inline
from .lanes import (
    any_lane,
    copy_rows,
    get_byte_range,
    get_float_bits,
    get_lane_indices,
    mask_writes,
    slice_table,
    store_column,
    to_floats,
    view_table,
    where,
)
from .records import LANES, Array, Bools, Cell, Floats, Ints, Table

# The flags of the kernel's `operations`. Any batch with a staged output needs OBSERVE.
ADVANCE = 1  # apply the actions
OBSERVE = 2
RESET_FINISHED = 4  # save the final state of the finished episodes, and start the next ones
RESET_ALL = 8

RULES_PHASE, OBSERVATION_PHASE, RESET_PHASE = range(3)
NO_WINNER = -1
REWARD_FIELD_PREFIX = "reward_"
_SIGN_BIT = -(2**31)


class Episode:
    step_count: Ints
    winner: Ints  # of the last step
    is_over: Bools  # the episode has ended, and is not yet reset
    rng_key: Ints  # the top 31 bits of the key counter
    episode_count: Ints  # episodes started
    # The halves of a 64-bit counter, and of the increment that each reset adds to it.
    key_counter_low: Ints
    key_counter_high: Ints
    key_increment_low: Ints
    key_increment_high: Ints


class BatchState(NamedTuple):
    """Laned records."""

    entities: Array  # [block, entity]
    episodes: Array  # Episode [block]
    returns: Array  # Cell [block, agent]


class Batch(NamedTuple):
    """The buffers of a batch of envs. The outputs are those of `Step`."""

    state: BatchState
    final_state: BatchState  # at the end of each env's last finished episode
    scratch: Array  # Cell [scratch, feature]
    time_limit: int  # the steps after which an episode is truncated
    red_count: int  # agents in team 0
    mask: Array
    reward: Array
    alive: Array
    terminated: Array
    truncated: Array
    first: Array
    final_obs: Array  # in the shape of the kernel's output stream
    winner: Array
    episode_totals: Array  # float32 [env, team, column]; see `list_totals_columns`


class Transition(NamedTuple):
    """The inputs of one block's step, and the destinations of `assign_reward`."""

    actions: Array  # float32 [env, agent, head]; a discrete choice is the bits of an int32
    block_index: int
    rng_key: Ints
    step_count: Ints  # before this step
    returns: Table[Cell]
    reward_rows: Array


class ObservationRows(NamedTuple):
    """One block's part of the outputs that describe the current state."""

    obs: Array  # float32 [env, row, feature]; a game chooses how many agents share a row
    mask: Array  # bool [env, agent, choice]
    alive: Array  # bool [env, agent]
    cells: Table[Cell]


class EpisodeResult(NamedTuple):
    winner: Ints
    returns: Table[Cell]


@jit_inline
def load_choice(actions: Array, block_index: int, agent_index: int, head_index: int) -> Ints:
    """Return a discrete action. It has the dtype of a continuous one, so both share a kernel."""
    return get_float_bits(load_action(actions, block_index, agent_index, head_index))


@jit_inline
def assign_reward(transition: Transition, agent_index: int, reward: Floats) -> None:
    store_column(reward, transition.reward_rows[:, agent_index])
    transition.returns[agent_index].value += reward


@jit_inline
def create_writer(rows: ObservationRows, row_index: int) -> FeatureWriter:
    return FeatureWriter(rows.obs[:, row_index], rows.cells)


@jit_inline
def sum_cells(cells: Table[Cell], start: int, length: int) -> Floats:
    total = to_floats(0)
    for cell in slice_table(cells, start, length):
        total += cell.value
    return total


@jit_inline
def _get_env_mask(batch: Batch, block_index: int) -> Bools:
    """Return which lanes hold an env. The surplus lanes of the last block never start one."""
    return block_index * LANES + get_lane_indices() < len(batch.first)


@jit_inline
def _record_outcome(batch: Batch, block_index: int, is_terminal: Bools, winner: Ints) -> None:
    episode = view_table(batch.state.episodes)[block_index]
    episode.step_count += 1
    episode.winner = winner
    is_env = _get_env_mask(batch, block_index)
    is_terminated = is_env & is_terminal
    is_truncated = is_env & ~is_terminated & (episode.step_count >= batch.time_limit)
    episode.is_over = is_terminated | is_truncated
    env_slice = get_env_slice(block_index)
    store_column(is_terminated, batch.terminated[env_slice])
    store_column(is_truncated, batch.truncated[env_slice])
    store_column(episode.is_over, batch.first[env_slice])
    store_column(episode.winner, batch.winner[env_slice])


@jit_inline
def _save_final_state(batch: Batch, block_index: int, obs_rows: Array, is_over: Bools) -> None:
    block_slice = slice(block_index, block_index + 1)
    state = batch.state
    final_state = batch.final_state
    copy_records(final_state.entities[block_slice], state.entities[block_slice], is_over)
    copy_records(final_state.episodes[block_slice], state.episodes[block_slice], is_over)
    copy_records(final_state.returns[block_slice], state.returns[block_slice], is_over)
    copy_rows(batch.final_obs[get_env_slice(block_index)], obs_rows, is_over)


@jit_inline
def _start_episodes(state: BatchState, block_index: int, is_selected: Bools) -> None:
    episode = mask_writes(view_table(state.episodes)[block_index], is_selected)
    counter_low = episode.key_counter_low + episode.key_increment_low
    carry = (counter_low ^ _SIGN_BIT) < (episode.key_counter_low ^ _SIGN_BIT)  # as unsigned
    episode.key_counter_low = counter_low
    episode.key_counter_high += episode.key_increment_high + carry
    episode.rng_key = episode.key_counter_high >> 1
    episode.episode_count += 1
    episode.step_count = 0
    episode.is_over = False
    for cell in view_table(state.returns[block_index]):
        mask_writes(cell, is_selected).value = 0


@jit_inline
def _list_prefetch_ranges(
    block_index: int, batch: Batch, rules: Any, actions: Array, operations: int
) -> tuple[ByteRange, ...]:
    return (get_byte_range(batch.state.entities[block_index + 1 : block_index + 2]),)


def list_totals_columns(statistics_class: Any, first_reward_term: str) -> list[str]:
    """Return the names of the last axis of `Batch.episode_totals`."""
    return ["agents", *statistics_class._fields, REWARD_FIELD_PREFIX + first_reward_term]


def _create_totals_function(
    statistics_class: Any, compute_statistics: Callable[..., Any]
) -> Callable[..., None]:
    names = statistics_class._fields
    reward_start = sum(not name.startswith(REWARD_FIELD_PREFIX) for name in names)

    @jit_inline
    def write_totals(batch: Batch, block_index: int, rules: Any) -> None:
        """Write the totals of the final state. They are zero until an episode has ended."""
        entities = view_table(batch.final_state.entities[block_index])
        episode = view_table(batch.final_state.episodes)[block_index]
        returns = view_table(batch.final_state.returns[block_index])
        has_finished = episode.is_over
        result = EpisodeResult(episode.winner, returns)
        for team_index in range(1 + (batch.red_count < len(returns))):
            rows = batch.episode_totals[get_env_slice(block_index), team_index]
            agent_count = len(returns) - batch.red_count if team_index else batch.red_count
            store_column(where(has_finished, to_floats(agent_count), 0), rows[:, 0])
            first_term = sum_cells(returns, team_index * batch.red_count, agent_count)
            statistics = compute_statistics(entities, rules, result, team_index)
            for field_index, value in enumerate(statistics):
                store_column(where(has_finished, value, 0), rows[:, 1 + field_index])
                if field_index >= reward_start:
                    first_term -= value
            store_column(where(has_finished, first_term, 0), rows[:, 1 + len(statistics)])

    return write_totals


def create_step_kernel(
    module_name: str,
    *,
    reset_entities: Callable[[Any, Any, Ints, Bools], None],
    simulate_step: Callable[[Any, Any, Transition], tuple[Bools, Ints]],
    write_observations: Callable[[Any, Any, Ints, ObservationRows], None],
    compute_statistics: Callable[[Any, Any, EpisodeResult, int], Any],
    statistics_class: type,
) -> StreamingKernel:
    """Return a game's kernel, which the module `module_name` must export as `step_envs`.

    Each function takes one block's table of entities, the game's `rules`, and then:

    Args:
        reset_entities: `(rng_key, is_selected)`. It must leave the other lanes unchanged.
        simulate_step: `(transition)`. It assigns each reward, and returns `(is_terminal, winner)`.
        write_observations: `(step_count, rows)`.
        compute_statistics: `(result, team_index)`. It returns a `statistics_class`.
        statistics_class: A named tuple of `Floats`. It ends with a field `reward_NAME` for each
            reward term but the first, which is the remainder of the team's return.
    """
    write_totals = _create_totals_function(statistics_class, compute_statistics)

    def step_envs(
        block: Block,
        obs_rows: Array,
        prefetch: PrefetchState,
        batch: Batch,
        rules: Any,
        actions: Array,
        operations: int,
    ) -> None:
        env_slice = get_env_slice(block.index)
        entities = view_table(batch.state.entities[block.index])
        episode = view_table(batch.state.episodes)[block.index]
        cells = view_table(batch.scratch[block.scratch_index])
        rows = ObservationRows(obs_rows, batch.mask[env_slice], batch.alive[env_slice], cells)

        if operations & ADVANCE:
            transition = Transition(
                actions,
                block.index,
                episode.rng_key,
                episode.step_count,
                view_table(batch.state.returns[block.index]),
                batch.reward[env_slice],
            )
            is_terminal, winner = simulate_step(entities, rules, transition)
            _record_outcome(batch, block.index, is_terminal, winner)
        end_phase(prefetch, RULES_PHASE, 0, 1)

        if operations & RESET_ALL:
            episode.is_over = _get_env_mask(batch, block.index)
            episode.winner = NO_WINNER
            store_column(episode.is_over, batch.first[env_slice])
        elif operations & OBSERVE:
            write_observations(entities, rules, episode.step_count, rows)
            record_cycles(prefetch, OBSERVATION_PHASE)

        is_over = episode.is_over
        if operations & (RESET_FINISHED | RESET_ALL) and any_lane(is_over):
            if operations & RESET_FINISHED:
                _save_final_state(batch, block.index, obs_rows, is_over)
                write_totals(batch, block.index, rules)
            _start_episodes(batch.state, block.index, is_over)
            reset_entities(entities, rules, episode.rng_key, is_over)
            if operations & OBSERVE:
                write_observations(entities, rules, episode.step_count, rows)
            record_cycles(prefetch, RESET_PHASE)

    step_envs.__module__ = module_name  # the backends locate and cache a kernel by its module
    return StreamingKernel(step_envs, _list_prefetch_ranges)
