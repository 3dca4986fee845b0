"""Termination, the reward terms, and each team's episode totals."""

from ..blocks import compute_squared_distance
from ..jit import jit_function, jit_inline
from ..lanes import where
from ..records import Bools, Floats, Table
from . import rules
from .features import DISTANCE_SCALE
from .geometry import normalize_vector, transform_to_body
from .rules import BLUE, NO_UNIT, NO_WINNER, RED
from .state import Episode, EpisodeTotals, Events, Team, TeamView, Track, Unit
from .static_data import EpisodeConfig, RewardTerms
from .teams import get_tracks
from .tracking import get_unit_index


@jit_inline
def _has_lost(team: TeamView, enemy_team: TeamView, episode: Episode) -> Bools:
    has_living_aircraft = False
    for aircraft in team.aircraft:
        has_living_aircraft |= aircraft.is_alive
    has_objective = False
    has_intact_objective = False
    is_objective_found = False
    for ground_index, unit in enumerate(team.ground_units):
        has_objective |= unit.is_objective
        has_intact_objective |= unit.is_objective & unit.is_alive
        for enemy in enemy_team.aircraft:
            is_overhead = compute_squared_distance(enemy, unit) < rules.BOMB_RELEASE_RANGE**2
            is_locked = enemy.lock_index == len(team.aircraft) + ground_index
            is_objective_found |= unit.is_objective & is_overhead & is_locked
    # `a > b` is `a & ~b`, and is also defined while `b` is still a scalar.
    has_lost_aircraft = (team.state.totals.agent_count > 0) > has_living_aircraft
    has_lost_objectives = has_objective > has_intact_objective
    return (
        has_lost_aircraft
        | ((episode.goal != rules.DESTROY) & has_lost_objectives)
        | ((episode.goal == rules.FIND) & is_objective_found)
    )


@jit_function
def check_termination(
    red: TeamView, blue: TeamView, episode: Episode, config: EpisodeConfig
) -> None:
    """Count the step, and set `episode.is_over` and `episode.winner`."""
    episode.step_count += 1
    has_red_lost = _has_lost(red, blue, episode)
    has_blue_lost = _has_lost(blue, red, episode)
    episode.is_over = has_red_lost | has_blue_lost | (episode.step_count >= config.time_limit)
    tie_winner = where(episode.is_over & ~has_red_lost, config.timeout_winner, NO_WINNER)
    episode.winner = where(
        has_red_lost == has_blue_lost, tie_winner, where(has_red_lost, BLUE, RED)
    )


@jit_inline
def _compute_potential(aircraft: Unit, tracks: Table[Track]) -> Floats:
    """Return a value in [0, 1] that is highest with the nearest known enemy close ahead."""
    nearest_key = min(aircraft.aircraft_contacts[0].sort_key, aircraft.ground_contacts[0].sort_key)
    enemy_index = get_unit_index(nearest_key)
    estimate = tracks[enemy_index].estimate
    ahead, left = transform_to_body(aircraft, estimate.x, estimate.y)
    bearing_cosine, _, distance = normalize_vector(ahead, left)
    proximity = max(1 - distance * (1 / DISTANCE_SCALE), 0)
    return where(enemy_index != NO_UNIT, proximity * (2 + bearing_cosine) * (1 / 3), 0.0)


@jit_inline
def _compute_aircraft_reward(
    aircraft: Unit, potential: Floats, outcome: Floats, team_state: Team, coefs: RewardTerms
) -> None:
    events = aircraft.events
    damage_penalty = 2 * (1 - team_state.aggression) * events.damage_taken
    damage_reward = coefs.damage * (events.damage_dealt - damage_penalty)
    kill_reward = coefs.kill * events.kill_value
    detection_reward = coefs.detection * events.new_detection_count
    has_lock = aircraft.lock_index != NO_UNIT
    lock_reward = coefs.lock * (events.new_lock_count + rules.LOCK_HOLD_REWARD * has_lock)
    approach_reward = coefs.approach * (potential - aircraft.potential)
    outcome_reward = where(aircraft.is_present, coefs.outcome * outcome, 0.0)
    aircraft.potential = potential
    aircraft.reward = (
        damage_reward
        + kill_reward
        + detection_reward
        + lock_reward
        + approach_reward
        + outcome_reward
    )
    reward_sums = team_state.totals.reward
    reward_sums.damage += damage_reward
    reward_sums.kill += kill_reward
    reward_sums.detection += detection_reward
    reward_sums.lock += lock_reward
    reward_sums.approach += approach_reward
    reward_sums.outcome += outcome_reward


@jit_inline
def _accumulate_events(totals: EpisodeTotals, events: Events) -> None:
    totals.damage_dealt += events.damage_dealt
    totals.damage_taken += events.damage_taken
    totals.shot_count += events.has_fired | events.has_launched | events.has_bombed
    totals.hit_count += events.hit_count
    totals.missile_count += events.has_launched


@jit_function
def compute_rewards(
    team: TeamView, enemy_team: TeamView, episode: Episode, config: EpisodeConfig
) -> None:
    """Dead aircraft also receive the outcome reward, so dying does not avoid a loss's penalty."""
    non_win_outcome = where(episode.winner < 0, rules.DRAW_REWARD, -1.0)
    final_outcome = where(episode.winner == team.team_index, 1.0, non_win_outcome)
    outcome = where(episode.is_over, final_outcome, 0.0)
    for aircraft_index, aircraft in enumerate(team.aircraft):
        tracks = get_tracks(team, aircraft_index, enemy_team)
        potential = where(episode.is_over, 0.0, _compute_potential(aircraft, tracks))
        _compute_aircraft_reward(aircraft, potential, outcome, team.state, config.reward_coefs)
        _accumulate_events(team.state.totals, aircraft.events)
