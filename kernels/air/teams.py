"""Views of one team's records in one block of envs."""

from ..jit import jit_inline
from ..lanes import slice_table, view_table
from ..records import Table
from .rules import RED
from .state import State, TeamView, Track
from .static_data import StaticData


@jit_inline
def view_team(state: State, static_data: StaticData, block_index: int, team_index: int) -> TeamView:
    aircraft_count = static_data.aircraft_counts[team_index]
    unit_count = static_data.unit_counts[team_index]
    units = slice_table(view_table(state.units[block_index, team_index]), 0, unit_count)
    return TeamView(
        team_index=team_index,
        first_agent_index=team_index * static_data.aircraft_counts[RED],
        state=view_table(state.teams[block_index])[team_index],
        units=units,
        aircraft=slice_table(units, 0, aircraft_count),
        ground_units=slice_table(units, aircraft_count, unit_count - aircraft_count),
        tracks=view_table(state.tracks[block_index, team_index]),
    )


@jit_inline
def get_tracks(team: TeamView, unit_index: int, enemy_team: TeamView) -> Table[Track]:
    """Return the tracks of `team.units[unit_index]`, in the order of `enemy_team.units`."""
    enemy_count = len(enemy_team.units)
    return slice_table(team.tracks, unit_index * enemy_count, enemy_count)
