"""Each unit's contact lists, sorted by distance, and its lock."""

from ..blocks import compute_squared_distance
from ..jit import jit_function, jit_inline
from ..lanes import copy_record, get_float_bits, mask_writes, slice_table, where
from ..records import Floats, Ints, Table
from . import heads, rules
from .geometry import compute_squared_length, transform_to_body
from .rules import NO_UNIT
from .state import ContactEntry, TeamView, Track, Unit
from .teams import get_tracks

UNIT_INDEX_MASK = NO_UNIT  # the low 6 bits of a sort key
EMPTY_SORT_KEY = 2**31 - 1  # sorts last, and its unit index is NO_UNIT
# An enemy can be locked while its estimate's `time_to_live` is above the threshold.
AIRCRAFT_LOCK_THRESHOLD = rules.TRACK_LIFETIME - rules.LOCK_GRACE_PERIOD
GROUND_LOCK_THRESHOLD = 0


@jit_inline
def make_sort_key(squared_distance: Floats, unit_index: int) -> Ints:
    """Return one integer that sorts by distance and holds `unit_index` in its low bits."""
    return (get_float_bits(squared_distance) & ~UNIT_INDEX_MASK) | unit_index


@jit_inline
def get_unit_index(sort_key: Ints) -> Ints:
    return sort_key & UNIT_INDEX_MASK


@jit_inline
def _sort_contacts(
    unit: Unit, tracks: Table[Track], first_enemy_index: int, contacts: Table[ContactEntry]
) -> None:
    """Insertion-sort the nearest `tracks` into `contacts`, and drop the rest unless locked."""
    for rank in range(min(len(tracks), len(contacts))):
        contacts[rank].sort_key = EMPTY_SORT_KEY
    for track_index, track in enumerate(tracks):
        squared_distance = compute_squared_distance(track.estimate, unit)
        sort_key = make_sort_key(squared_distance, first_enemy_index + track_index)
        sort_key = where(track.estimate.time_to_live > 0, sort_key, EMPTY_SORT_KEY)
        track.sort_key = sort_key
        for contact in slice_table(contacts, 0, min(track_index + 1, len(contacts))):
            previous_key = contact.sort_key
            contact.sort_key = min(previous_key, sort_key)
            sort_key = max(previous_key, sort_key)
    if len(tracks) > len(contacts):
        for track_index, track in enumerate(tracks):
            is_unlisted = track.sort_key > contacts[len(contacts) - 1].sort_key
            is_unlocked = unit.lock_index != first_enemy_index + track_index
            mask_writes(track.estimate, is_unlisted & is_unlocked).time_to_live = 0


@jit_inline
def _find_lock_candidates(
    unit: Unit, tracks: Table[Track], lock_threshold: int, lock_sort_key: Ints
) -> tuple[Ints, Ints]:
    """Return the index of the nearest lockable enemy, and of the next after `lock_sort_key`.

    After the farthest comes the nearest. Also sets `unit.has_gun_target` if one is near the gun.
    """
    nearest_key = EMPTY_SORT_KEY
    next_key = EMPTY_SORT_KEY
    trigger_range = unit.spec.gun_range * rules.GUN_MASK_RANGE_SCALE
    for track in tracks:
        is_lockable = track.estimate.time_to_live > lock_threshold
        sort_key = where(is_lockable, track.sort_key, EMPTY_SORT_KEY)
        nearest_key = min(nearest_key, sort_key)
        next_key = min(next_key, where(sort_key > lock_sort_key, sort_key, EMPTY_SORT_KEY))
        ahead, left = transform_to_body(unit, track.estimate.x, track.estimate.y)
        is_in_arc = (ahead > abs(left)) | (unit.spec.has_tail_gun & (ahead < 0))
        is_in_range = compute_squared_length(ahead, left) < trigger_range * trigger_range
        unit.has_gun_target |= is_lockable & is_in_arc & is_in_range
    next_key = where(next_key == EMPTY_SORT_KEY, nearest_key, next_key)
    return get_unit_index(nearest_key), get_unit_index(next_key)


@jit_function
def select_targets(team: TeamView) -> None:
    """Apply each unit's choice of the target head to its lock."""
    for unit in team.units:
        choice = unit.action.target
        index = unit.lock_index
        index = where(choice == heads.NEAREST_AIRCRAFT, unit.nearest_aircraft_index, index)
        index = where(choice == heads.NEXT_CONTACT, unit.next_contact_index, index)
        index = where(choice == heads.NEAREST_GROUND, unit.nearest_ground_index, index)
        unit.lock_index = where(choice == heads.UNLOCK, NO_UNIT, index)


@jit_inline
def _update_lock(unit: Unit, tracks: Table[Track], enemy_aircraft_count: int) -> Ints:
    """Release an expired lock. Return the locked enemy's sort key, or -1 without a lock."""
    lock_index = NO_UNIT
    lock_sort_key = -1
    for enemy_index, track in enumerate(tracks):
        is_aircraft = enemy_index < enemy_aircraft_count
        threshold = AIRCRAFT_LOCK_THRESHOLD if is_aircraft else GROUND_LOCK_THRESHOLD
        is_locked = (unit.lock_index == enemy_index) & (track.estimate.time_to_live > threshold)
        lock_index = where(is_locked, enemy_index, lock_index)
        lock_sort_key = where(is_locked, track.sort_key, lock_sort_key)
        copy_record(mask_writes(unit.lock_estimate, is_locked), track.estimate)
        unit.events.new_lock_count += is_locked & ~track.has_been_locked
        track.has_been_locked |= is_locked
    unit.lock_index = lock_index
    unit.has_ground_lock = (unit.lock_index >= enemy_aircraft_count) & (unit.lock_index != NO_UNIT)
    return lock_sort_key


@jit_function
def update_tracks(team: TeamView, enemy_team: TeamView) -> None:
    """Update each unit's contact lists, its lock, and the enemies that it could lock next."""
    enemy_aircraft_count = len(enemy_team.aircraft)
    for unit_index, unit in enumerate(team.units):
        tracks = get_tracks(team, unit_index, enemy_team)
        aircraft_tracks = slice_table(tracks, 0, enemy_aircraft_count)
        ground_tracks = slice_table(tracks, enemy_aircraft_count, len(enemy_team.ground_units))
        _sort_contacts(unit, aircraft_tracks, 0, unit.aircraft_contacts)
        _sort_contacts(unit, ground_tracks, enemy_aircraft_count, unit.ground_contacts)
        lock_sort_key = _update_lock(unit, tracks, enemy_aircraft_count)
        unit.has_gun_target = False
        unit.nearest_aircraft_index, next_aircraft_index = _find_lock_candidates(
            unit, aircraft_tracks, AIRCRAFT_LOCK_THRESHOLD, lock_sort_key
        )
        unit.nearest_ground_index, next_ground_index = _find_lock_candidates(
            unit, ground_tracks, GROUND_LOCK_THRESHOLD, lock_sort_key
        )
        unit.next_contact_index = where(
            unit.has_ground_lock, next_ground_index, next_aircraft_index
        )
