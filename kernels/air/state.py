"""The records that change during an episode, and the arrays that hold them.

Distances are in meters, speeds in m/s and timers in steps. Headings are unit vectors. A team's
units are its aircraft followed by its ground units, and an enemy index refers to that order.
Checkpoints store the fields by their dotted names, so renaming one requires a migration.
"""

from typing import Annotated, NamedTuple

from ..records import Array, Bools, Floats, Ints, Table
from .rules import MAX_AIRCRAFT_CONTACTS, MAX_GROUND_CONTACTS, RAIL_COUNT
from .static_data import RewardTerms, UnitSpec


class PositionEstimate:
    """What one unit knows about an enemy."""

    x: Floats
    y: Floats
    vx: Floats
    vy: Floats
    health: Floats
    time_to_live: Floats  # TRACK_LIFETIME on detection, then counts down; 0 if unknown


class Track:
    """The state of one (unit, enemy) pair."""

    estimate: PositionEstimate
    has_line_of_sight: Bools
    sort_key: Ints  # see `tracking.make_sort_key`
    has_been_detected: Bools
    has_been_locked: Bools


class ContactEntry:
    """One entry of a list of known enemies, which is sorted by estimated distance."""

    sort_key: Ints


class Missile:
    fuel: Floats  # steps of flight left; 0 if the rail has no missile in flight
    x: Floats
    y: Floats
    dx: Floats
    dy: Floats
    target_index: Ints  # NO_UNIT once the seeker has lost the target


class DecodedAction:
    """A unit's choices for the current step, after the action mask."""

    fire: Ints
    throttle: Ints
    turn: Ints
    target: Ints
    shared_enemy_index: Ints  # the enemy to report over the data link, or NO_UNIT


class Events:
    """What happened to a unit in the current step."""

    has_fired: Bools
    aim_x: Floats  # direction of the gun burst
    aim_y: Floats
    has_launched: Bools
    has_bombed: Bools
    hit_count: Floats
    damage_dealt: Floats
    damage_taken: Floats
    is_destroyed: Bools
    kill_value: Floats  # total value of the enemies that it destroyed
    new_detection_count: Floats  # enemies detected for the first time
    new_lock_count: Floats  # enemies locked for the first time


class Unit:
    is_alive: Bools
    is_present: Bools  # the slot was filled at the start of the episode
    type_index: Ints  # into `StaticData.unit_specs`
    is_objective: Bools
    x: Floats
    y: Floats
    dx: Floats
    dy: Floats
    speed: Floats
    health: Floats
    afterburner_usage: Floats  # steps of use; negative during the cooldown
    airbrake_usage: Floats
    is_afterburning: Bools
    strain: Floats  # in [0, 1]
    look_ahead: Floats  # sensor direction, in the body frame
    look_left: Floats
    round_count: Floats
    missile_count: Floats
    bomb_count: Floats
    decoy_count: Floats
    reload_timer: Floats
    decoy_timer: Floats  # the decoy burns during the first DECOY_DURATION steps
    bomb_timer: Floats  # steps until the falling bomb lands
    bomb_x: Floats
    bomb_y: Floats
    attacker_index: Ints  # the enemy that hit it last
    threat_time: Floats  # seconds until the first incoming missile arrives; 0 if there is none
    threat_x: Floats
    threat_y: Floats
    lock_index: Ints  # the locked enemy, or NO_UNIT
    has_ground_lock: Bools
    lock_estimate: PositionEstimate  # a copy of the locked enemy's estimate
    # The enemy that each choice of the target head would lock, or NO_UNIT.
    nearest_aircraft_index: Ints
    nearest_ground_index: Ints
    next_contact_index: Ints
    has_gun_target: Bools  # a known enemy is near the gun's envelope
    action_mask: Ints  # one bit per choice
    potential: Floats  # of the approach reward
    reward: Floats
    action: DecodedAction
    events: Events
    spec: UnitSpec
    rails: Annotated[Table[Missile], RAIL_COUNT]
    aircraft_contacts: Annotated[Table[ContactEntry], MAX_AIRCRAFT_CONTACTS]
    ground_contacts: Annotated[Table[ContactEntry], MAX_GROUND_CONTACTS]


class EpisodeTotals:
    """Sums over a team's aircraft and over the episode. Ground units do not contribute."""

    agent_count: Floats  # aircraft at the start
    kill_count: Floats
    assist_count: Floats  # other aircraft that had a lock on the destroyed enemy
    death_count: Floats
    damage_dealt: Floats
    damage_taken: Floats
    shot_count: Floats  # gun bursts, missiles and bombs
    hit_count: Floats
    missile_count: Floats
    reward: RewardTerms


class EpisodeSummary:
    """A team's statistics of a finished episode: one row of `StepOutputs.episode_totals`."""

    totals: EpisodeTotals
    teamwork: Floats  # assists per kill


class Team:
    home_x: Floats  # an intact airfield, or else the start position
    home_y: Floats
    can_rearm: Bools
    task: Floats  # the feature `own.task`
    aggression: Floats
    totals: EpisodeTotals


class Episode:
    env_key: Ints  # random key of (seed, env)
    episode_count: Ints  # episodes started, including this one
    key: Ints  # random key of (seed, env, episode)
    step_count: Ints
    variant_index: Ints  # into the map variants of `StaticData`
    goal: Ints
    is_over: Bools
    winner: Ints  # a team index, or NO_WINNER


class State(NamedTuple):
    """Arrays of lane records. Each record holds one block of envs."""

    episodes: Array  # Episode [block]
    teams: Array  # Team [block, team]
    units: Array  # Unit [block, team, unit]
    tracks: Array  # Track [block, team, unit * enemy]
    # Copies from the end of each env's previous episode.
    final_episodes: Array  # Episode [block]
    final_units: Array  # Unit [block, team, unit]
    final_summaries: Array  # EpisodeSummary [block, team]


class StepOutputs(NamedTuple):
    """Env-major arrays that the step writes, besides `obs`. See `core.envs.base.Step`."""

    mask: Array
    reward: Array
    alive: Array
    terminated: Array
    first: Array
    final_obs: Array
    winner: Array
    episode_totals: Array  # float32 [env, team, field of EpisodeSummary]


class TeamView(NamedTuple):
    """One team of one block, as the phases receive it."""

    team_index: int
    first_agent_index: int
    state: Team
    units: Table[Unit]
    aircraft: Table[Unit]
    ground_units: Table[Unit]
    tracks: Table[Track]
