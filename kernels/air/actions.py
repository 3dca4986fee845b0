"""Decodes the agents' actions, chooses those of the ground units, and computes action masks."""

import math

from ..actions import unpack_action
from ..jit import jit_function, jit_inline
from ..lanes import clear_record, gather_values, get_lane_indices, mask_writes, where
from ..records import LANES, Array, Bools, Floats, Ints
from . import heads
from .geometry import normalize_vector
from .heads import FIRE, HEAD_OFFSETS, HEAD_SIZES, LOOK, SHARE, TARGET, THROTTLE, TURN
from .rules import NO_UNIT
from .state import TeamView, Unit
from .tracking import get_unit_index
from .weapons import can_drop_bomb, can_launch_missile

_LOOK_AND_TURN_BITS = sum(
    (2 ** HEAD_SIZES[head_index] - 1) << HEAD_OFFSETS[head_index] for head_index in (LOOK, TURN)
)
_NOOP_BITS = sum(1 << offset for offset in HEAD_OFFSETS)
_DIAGONAL_COSINE = math.sqrt(0.5)
_SECTORS_PER_QUARTER_TURN = heads.SECTOR_COUNT // 4


@jit_inline
def _make_bit(is_legal: Bools, head_index: int, choice: int) -> Ints:
    return where(is_legal, 1 << (HEAD_OFFSETS[head_index] + choice), 0)


@jit_inline
def compute_action_mask(aircraft: Unit, has_teammates: Bools) -> Ints:
    """Return one bit per legal choice. It depends only on what `aircraft` has perceived."""
    has_lock = aircraft.lock_index != NO_UNIT
    can_release_decoy = (
        (aircraft.threat_time > 0) & (aircraft.decoy_count > 0) & (aircraft.decoy_timer == 0)
    )
    bits = (
        _LOOK_AND_TURN_BITS
        | _make_bit(aircraft.has_gun_target & (aircraft.round_count > 0), FIRE, heads.GUN)
        | _make_bit(can_drop_bomb(aircraft) | can_launch_missile(aircraft), FIRE, heads.RELEASE)
        | _make_bit(can_release_decoy, FIRE, heads.DECOY)
        | _make_bit(aircraft.afterburner_usage >= 0, THROTTLE, heads.AFTERBURNER)
        | _make_bit(aircraft.airbrake_usage >= 0, THROTTLE, heads.AIRBRAKE)
        | _make_bit(aircraft.nearest_aircraft_index != NO_UNIT, TARGET, heads.NEAREST_AIRCRAFT)
        | _make_bit(aircraft.next_contact_index != NO_UNIT, TARGET, heads.NEXT_CONTACT)
        | _make_bit(aircraft.nearest_ground_index != NO_UNIT, TARGET, heads.NEAREST_GROUND)
        | _make_bit(has_lock, TARGET, heads.UNLOCK)
        | _make_bit(has_lock & has_teammates, SHARE, heads.SHARE_LOCK)
    )
    for rank in range(heads.SHAREABLE_CONTACT_COUNT):
        is_known = get_unit_index(aircraft.aircraft_contacts[rank].sort_key) != NO_UNIT
        bits |= _make_bit(is_known & has_teammates, SHARE, heads.SHARE_CONTACT + rank)
    return where(aircraft.is_alive, bits, 0) | _NOOP_BITS


@jit_inline
def _decode_choice(aircraft: Unit, packed_action: Ints, head_index: int) -> Ints:
    choice = unpack_action(packed_action, head_index)
    is_legal = ((aircraft.action_mask >> (HEAD_OFFSETS[head_index] + choice)) & 1) == 1
    return where(is_legal, choice, 0)


@jit_inline
def _get_sector_cosine(sector: Ints) -> Floats:
    """Return the cosine of `sector` times 45°."""
    sector &= heads.SECTOR_MASK
    is_diagonal = (sector & 1) == 1
    is_on_axis = (sector & 3) == 0
    is_behind = (sector >= 3) & (sector <= 5)
    magnitude = where(is_diagonal, _DIAGONAL_COSINE, where(is_on_axis, 1.0, 0.0))
    return where(is_behind, -magnitude, magnitude)


@jit_inline
def _decode_aircraft_action(aircraft: Unit, packed_action: Ints) -> None:
    sector = _decode_choice(aircraft, packed_action, LOOK)
    aircraft.look_ahead = _get_sector_cosine(sector)
    aircraft.look_left = _get_sector_cosine(sector - _SECTORS_PER_QUARTER_TURN)
    action = aircraft.action
    action.fire = _decode_choice(aircraft, packed_action, FIRE)
    action.throttle = _decode_choice(aircraft, packed_action, THROTTLE)
    action.turn = _decode_choice(aircraft, packed_action, TURN)
    action.target = _decode_choice(aircraft, packed_action, TARGET)
    share_choice = _decode_choice(aircraft, packed_action, SHARE)
    action.shared_enemy_index = where(
        share_choice == heads.SHARE_LOCK, aircraft.lock_index, NO_UNIT
    )
    for rank in range(heads.SHAREABLE_CONTACT_COUNT):
        sharing_action = mask_writes(action, share_choice == heads.SHARE_CONTACT + rank)
        contact = aircraft.aircraft_contacts[rank]
        sharing_action.shared_enemy_index = get_unit_index(contact.sort_key)


@jit_inline
def _choose_ground_action(unit: Unit) -> None:
    """A fixed unit faces the nearest aircraft and fires when in range. A vehicle circles."""
    target = unit.lock_estimate
    direction_x, direction_y, distance = normalize_vector(target.x - unit.x, target.y - unit.y)
    is_aiming = unit.is_alive & (unit.lock_index != NO_UNIT) & (unit.speed == 0) & (distance > 1)
    aiming_unit = mask_writes(unit, is_aiming)
    aiming_unit.dx, aiming_unit.dy = direction_x, direction_y
    can_fire_gun = is_aiming & (distance < unit.spec.gun_range) & (unit.round_count > 0)
    gun_choice = where(can_fire_gun, heads.GUN, heads.HOLD)
    unit.action.fire = where(is_aiming & can_launch_missile(unit), heads.RELEASE, gun_choice)
    unit.action.turn = heads.LEFT
    unit.action.target = heads.NEAREST_AIRCRAFT
    unit.action.shared_enemy_index = NO_UNIT


@jit_function
def decode_actions(team: TeamView, packed_actions: Array) -> None:
    """Set each unit's action, and clear the previous step's events.

    `packed_actions` is `[agent, lane]`. A choice that the mask forbids becomes the no-op.
    """
    for aircraft_index, aircraft in enumerate(team.aircraft):
        offsets = (team.first_agent_index + aircraft_index) * LANES + get_lane_indices()
        _decode_aircraft_action(aircraft, gather_values(packed_actions, offsets))
    for unit in team.ground_units:
        _choose_ground_action(unit)
    for unit in team.units:
        clear_record(unit.events)
        unit.threat_time = 0
