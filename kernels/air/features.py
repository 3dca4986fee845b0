"""The 115 observation features. `observe.py` writes them, and the scripted pilots read them.

Every vector is in the aircraft's body frame, (ahead, left), so red and blue observe alike. An
absent or unknown entity is all zeros. To add a feature, declare it here, write it in `observe.py`
and increase the version of `core.air.LAYOUT`.
"""

from collections.abc import Iterator
from typing import Annotated, Any, get_args, get_type_hints

from ..records import Floats, Table
from .rules import MAX_AIRCRAFT_CONTACTS, MAX_GROUND_CONTACTS

# The quantity that a feature value of 1 represents.
DISTANCE_SCALE = 1600.0  # meters
SPEED_SCALE = 400.0  # m/s
TURN_RATE_SCALE = 2.0  # rad/s
HEALTH_SCALE = 200.0  # hit points
ROUND_SCALE = 200.0  # gun bursts
MUNITION_SCALE = 8.0  # missiles, bombs or decoys
RELOAD_SCALE = 40.0  # steps
THREAT_TIME_SCALE = 3.0  # seconds

TERRAIN_PROBE_DISTANCE = 300.0  # meters
MIN_MISSILE_URGENCY = 0.05
FRIEND_COUNT = 2  # `observe._write_teammates` finds only the nearest two

# Policy files store the feature names, in which these fields have another spelling.
_STORED_FIELD_NAMES = {
    "situation": "picture",
    "center_ahead": "centre_ahead",
    "center_left": "centre_left",
    "position": "at",
    "freshness": "fresh",
}


def describe_feature(description: str) -> Any:
    """Return `description` as `Any`, so that it can be the class attribute of a typed field."""
    return description


class Ownship:
    speed: Floats = describe_feature("airspeed / 400 m/s")
    health: Floats = describe_feature("remaining hit points / 200")
    cruise: Floats = describe_feature("the type's cruise speed / 400 m/s")
    agility: Floats = describe_feature("turn rate at cruise after strain and damage / 2 rad/s")
    strain: Floats = describe_feature("0 after straight flight, approaching 1 in a long turn")
    gun_range: Floats = describe_feature("the type's gun range / 1,600 m")
    missile_range: Floats = describe_feature("the type's missile range / 1,600 m")
    tail_gun: Floats = describe_feature("1 if the type has a tail gun")
    rounds: Floats = describe_feature("remaining gun bursts / 200")
    missiles: Floats = describe_feature("remaining missiles / 8")
    bombs: Floats = describe_feature("remaining bombs / 8")
    decoys: Floats = describe_feature("remaining decoys / 8")
    reload: Floats = describe_feature("time until the next missile or bomb / 4 s")
    decoy_reload: Floats = describe_feature("remaining fraction of the decoy's cooldown")
    afterburner: Floats = describe_feature("used fraction of its duration; negative in cooldown")
    airbrake: Floats = describe_feature("used fraction of its duration; negative in cooldown")
    look_ahead: Floats = describe_feature("cosine of the sensor's bearing")
    look_left: Floats = describe_feature("sine of the sensor's bearing")
    task: Floats = describe_feature("0: destroy the aircraft, 1: strike objectives, -1: find one")
    time_left: Floats = describe_feature("remaining fraction of the time limit")


class PolarPosition:
    ahead: Floats = describe_feature("cosine of the bearing")
    left: Floats = describe_feature("sine of the bearing")
    distance: Floats = describe_feature("distance / 1,600 m")


class Situation:
    missile_ahead: Floats = describe_feature("cosine of the bearing of the first incoming missile")
    missile_left: Floats = describe_feature("sine of the bearing of the first incoming missile")
    missile_urgency: Floats = describe_feature("1 at impact, decreasing to 0.05 at 3 s or more")
    center_ahead: Floats = describe_feature("forward offset of the map's center / 1,600 m")
    center_left: Floats = describe_feature("leftward offset of the map's center / 1,600 m")
    edge: Floats = describe_feature("distance ahead to the turn-back boundary / 1,600 m, up to 1")
    terrain_ahead: Floats = describe_feature("terrain height 300 m ahead; the highest peak is 1")
    terrain_left: Floats = describe_feature("terrain height 300 m to the left")
    terrain_right: Floats = describe_feature("terrain height 300 m to the right")
    wingmen: Floats = describe_feature("living teammates / living aircraft of the team")
    friends: Annotated[Table[PolarPosition], FRIEND_COUNT]  # teammates, nearest first


class AircraftContact:
    position: PolarPosition
    speed_ahead: Floats = describe_feature("forward component of its velocity / 400 m/s")
    speed_left: Floats = describe_feature("leftward component of its velocity / 400 m/s")
    health: Floats = describe_feature("its hit points at the last detection / 200")
    freshness: Floats = describe_feature("1 if detected now, decreasing to 0 as the track expires")


class GroundContact:
    position: PolarPosition
    role: Floats = describe_feature("1 for an objective, -1 for another armed unit, else 0")


class Marker:
    ahead: Floats = describe_feature("forward offset / 1,600 m")
    left: Floats = describe_feature("leftward offset / 1,600 m")
    status: Floats = describe_feature(
        "airfield: 1 if it can rearm; lock: 1 for an aircraft, -1 for a ground unit"
    )


class Observation:
    own: Ownship
    situation: Situation
    contacts: Annotated[Table[AircraftContact], MAX_AIRCRAFT_CONTACTS]  # enemies, nearest first
    buildings: Annotated[Table[GroundContact], MAX_GROUND_CONTACTS]  # enemies, nearest first
    airfield: Marker
    lock: Marker
    aggression: Floats = describe_feature("0 doubles the penalty for damage taken; 1 removes it")


def _iterate_features(record: type, prefix: str = "") -> Iterator[tuple[str, str]]:
    """Yield the stored name and the description of each scalar field of `record`, in order."""
    for field_name, annotation in get_type_hints(record, include_extras=True).items():
        name = prefix + _STORED_FIELD_NAMES.get(field_name, field_name)
        match get_args(annotation):
            case (_, str()):
                yield name, getattr(record, field_name)
            case (table_type, int(row_count)):
                row_type = get_args(table_type)[0]
                for row_index in range(row_count):
                    yield from _iterate_features(row_type, f"{name}.{row_index}.")
            case _:
                yield from _iterate_features(annotation, f"{name}.")


FEATURES = dict(_iterate_features(Observation))  # name to description, in the order of `obs`
