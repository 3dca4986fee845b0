"""One step of the air game for one block of envs: the phases in order, then the auto-reset."""

from ..backend import Block, streaming_kernel
from ..blocks import copy_records, get_env_slice
from ..cpu.prefetch import ByteRange, PrefetchState, end_phase, record_cycles
from ..jit import jit_function, jit_inline
from ..lanes import (
    any_lane,
    copy_record,
    copy_rows,
    get_byte_range,
    mask_writes,
    store_column,
    store_rows,
    view_table,
)
from ..records import Array, Bools
from .actions import decode_actions
from .flight import move_units, rearm_aircraft
from .missiles import move_missiles
from .observe import write_observations
from .radar import detect_enemies, share_detections
from .rules import BLUE, RED, TEAM_COUNT
from .scoring import check_termination, compute_rewards
from .spawn import reset_episode, spawn_team
from .state import Episode, State, StepOutputs, TeamView
from .static_data import EpisodeConfig, StaticData
from .teams import view_team
from .terrain import update_lines_of_sight
from .tracking import select_targets, update_tracks
from .weapons import apply_damage, fire_weapons

# The phases that `furball profile` reports, with the functions of each.
PHASES = {
    "orders": (decode_actions,),
    "flight": (move_units,),
    "weapons": (fire_weapons, move_missiles, apply_damage, rearm_aircraft),
    "sight lines": (update_lines_of_sight,),
    "radar": (select_targets, detect_enemies, share_detections, update_tracks),
    "reward": (check_termination, compute_rewards),
    "observation": (write_observations,),
    "reset": (reset_episode, spawn_team),
}
ACTIONS, FLIGHT, WEAPONS, LINE_OF_SIGHT, RADAR, REWARD, OBSERVATION, RESET = range(len(PHASES))

PREFETCH_PART_COUNT = 7  # the calls of `end_phase` in `_simulate_step`

Teams = tuple[TeamView, TeamView]


@jit_inline
def _simulate_step(
    teams: Teams,
    episode: Episode,
    config: EpisodeConfig,
    visibility: Array,
    packed_actions: Array,
    prefetch: PrefetchState,
) -> None:
    red, blue = teams
    team_pairs = (red, blue), (blue, red)

    for team in teams:
        decode_actions(team, packed_actions)
    end_phase(prefetch, ACTIONS, 0, PREFETCH_PART_COUNT)

    for team, enemy_team in team_pairs:
        fire_weapons(team, enemy_team)
    end_phase(prefetch, WEAPONS, 1, PREFETCH_PART_COUNT)

    for team in teams:
        move_units(team)
    end_phase(prefetch, FLIGHT, 2, PREFETCH_PART_COUNT)

    for team, enemy_team in team_pairs:
        move_missiles(team, enemy_team, episode, visibility)
    for team, enemy_team in team_pairs:
        apply_damage(team, enemy_team)
        rearm_aircraft(team)
    end_phase(prefetch, WEAPONS, 3, PREFETCH_PART_COUNT)

    update_lines_of_sight(red, blue, episode, visibility)
    end_phase(prefetch, LINE_OF_SIGHT, 4, PREFETCH_PART_COUNT)

    for team, enemy_team in team_pairs:
        select_targets(team)
        detect_enemies(team, enemy_team, episode)
        share_detections(team, enemy_team)
        update_tracks(team, enemy_team)
    end_phase(prefetch, RADAR, 5, PREFETCH_PART_COUNT)

    check_termination(red, blue, episode, config)
    for team, enemy_team in team_pairs:
        compute_rewards(team, enemy_team, episode, config)
    end_phase(prefetch, REWARD, 6, PREFETCH_PART_COUNT)


@jit_inline
def _write_results(teams: Teams, episode: Episode, outputs: StepOutputs, env_slice: slice) -> None:
    store_column(episode.is_over, outputs.terminated[env_slice])
    store_column(episode.winner, outputs.winner[env_slice])
    for team in teams:
        for aircraft_index, aircraft in enumerate(team.aircraft):
            agent_index = team.first_agent_index + aircraft_index
            store_column(aircraft.reward, outputs.reward[env_slice, agent_index])


@jit_function
def _write_observations(
    teams: Teams,
    episode: Episode,
    config: EpisodeConfig,
    heights: Array,
    outputs: StepOutputs,
    env_slice: slice,
    obs_rows: Array,
) -> None:
    store_column(episode.step_count == 0, outputs.first[env_slice])
    mask_rows = outputs.mask[env_slice]
    for team_index in range(TEAM_COUNT):
        team = teams[team_index]
        enemy_team = teams[1 - team_index]
        write_observations(team, enemy_team, episode, config, heights, obs_rows, mask_rows)
        for aircraft_index, aircraft in enumerate(team.aircraft):
            agent_index = team.first_agent_index + aircraft_index
            store_column(aircraft.is_alive, outputs.alive[env_slice, agent_index])


@jit_inline
def _save_final_state(
    state: State, outputs: StepOutputs, block_index: int, has_ended: Bools, obs_rows: Array
) -> None:
    """Save the state, observations and totals of the ended episodes before they are reset."""
    block_slice = slice(block_index, block_index + 1)
    env_slice = get_env_slice(block_index)
    copy_records(state.final_episodes[block_slice], state.episodes[block_slice], has_ended)
    copy_records(state.final_units[block_slice], state.units[block_slice], has_ended)
    copy_rows(outputs.final_obs[env_slice], obs_rows, has_ended)
    for team_index, summary in enumerate(view_table(state.final_summaries[block_index])):
        totals = view_table(state.teams[block_index])[team_index].totals
        ended_summary = mask_writes(summary, has_ended)
        copy_record(ended_summary.totals, totals)
        ended_summary.teamwork = totals.assist_count / max(totals.kill_count, 1)
        store_rows(summary, outputs.episode_totals[env_slice, team_index])


@jit_inline
def _list_prefetch_ranges(
    block_index: int,
    state: State,
    static_data: StaticData,
    packed_actions: Array,
    outputs: StepOutputs,
    is_reset: bool,
) -> tuple[ByteRange, ...]:
    next_block = slice(block_index + 1, block_index + 2)
    return (
        get_byte_range(outputs.mask[get_env_slice(block_index)]),
        get_byte_range(packed_actions[next_block]),
        get_byte_range(state.units[next_block]),
        get_byte_range(state.tracks[next_block]),
        get_byte_range(state.teams[next_block]),
        get_byte_range(state.episodes[next_block]),
    )


@streaming_kernel(_list_prefetch_ranges)
def step_envs(
    block: Block,
    obs_rows: Array,
    prefetch: PrefetchState,
    state: State,
    static_data: StaticData,
    packed_actions: Array,
    outputs: StepOutputs,
    is_reset: bool,
) -> None:
    """Advance the block's envs by one step, and reset those whose episode ends.

    With `is_reset`, reset all of them instead. `packed_actions` is int32 `[block, agent, lane]`.
    """
    config = view_table(static_data.episode_config)[0]
    red = view_team(state, static_data, block.index, RED)
    blue = view_team(state, static_data, block.index, BLUE)
    teams = (red, blue)
    episode = view_table(state.episodes)[block.index]
    env_slice = get_env_slice(block.index)
    heights = static_data.heights

    if is_reset:
        episode.is_over = True
        end_phase(prefetch, RESET, 0, 1)
    else:
        block_actions = packed_actions[block.index]
        _simulate_step(teams, episode, config, static_data.visibility, block_actions, prefetch)
        _write_results(teams, episode, outputs, env_slice)
        _write_observations(teams, episode, config, heights, outputs, env_slice, obs_rows)
        record_cycles(prefetch, OBSERVATION)

    if any_lane(episode.is_over):
        if not is_reset:
            _save_final_state(state, outputs, block.index, episode.is_over, obs_rows)
        reset_episode(episode, config, static_data)
        for team in teams:
            spawn_team(team, episode, config, static_data)
        _write_observations(teams, episode, config, heights, outputs, env_slice, obs_rows)
        record_cycles(prefetch, RESET)
