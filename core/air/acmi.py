"""Writes a replay in Tacview's ACMI 2.2 format. The game is 2D, so altitudes are cosmetic."""

import itertools
import math
import re
from collections.abc import Hashable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...kernels.air.rules import DECOY_DURATION
from ..common.files import write_atomically
from ..envs.base import Snapshot
from ..storage.replay import Replay

METERS_PER_DEGREE = 111_320  # the map is on the equator
FLIGHT_ALTITUDE = 600
NORTH = 1j
TEAM_COLORS = ("Red", "Blue")
AIRCRAFT_TAGS = "Air+FixedWing"
DEFAULT_GROUND_TAGS = "Ground+Static+Building"
GROUND_TAGS_BY_TYPE = {
    "gun_site": "Ground+AntiAircraft",
    "missile_site": "Ground+AntiAircraft",
    "vehicle": "Ground+Vehicle",
}


class AcmiObject(NamedTuple):
    """A unit or a weapon in one frame. Vectors are x + iy."""

    unit_id: int  # of the unit, or of the unit that released the weapon
    tags: str
    name: str
    position: complex
    heading: complex = NORTH
    altitude: float = FLIGHT_ALTITUDE


ObjectsByKey = dict[Hashable, AcmiObject]  # a key identifies an object across frames


def write_acmi(replay: Replay, path: Path) -> None:
    with (
        write_atomically(path) as temporary_path,
        temporary_path.open("w", encoding="utf-8", newline="\n") as file,
    ):
        file.writelines(f"{line}\n" for line in _generate_lines(replay))


def _generate_lines(replay: Replay) -> Iterator[str]:
    yield "FileType=text/acmi/tacview"
    yield "FileVersion=2.2"
    yield "0,ReferenceTime=2000-01-01T12:00:00Z"
    yield "0,DataSource=Furball"
    yield f"0,Title={_escape_text(' against '.join(replay.policy_names))}"
    object_ids: dict[Hashable, str] = {}
    id_counter = itertools.count(1)
    for frame_index in range(len(replay)):
        snapshot = replay[frame_index]
        yield f"#{snapshot['step'] * snapshot['decision']:.2f}"
        objects = _get_units(snapshot)
        objects |= _get_missiles(replay, snapshot, frame_index)
        objects |= _get_bombs(snapshot)
        objects |= _get_decoys(replay, frame_index)
        for key, acmi_object in objects.items():
            properties = _format_transform(acmi_object)
            if key not in object_ids:
                object_ids[key] = f"{next(id_counter):x}"
                properties += f",{_format_constant_properties(acmi_object, replay, snapshot)}"
            yield f"{object_ids[key]},{properties}"
        destroyed_unit_ids = np.flatnonzero(snapshot["destroyed"]).tolist()
        for unit_id in destroyed_unit_ids:
            yield f"0,Event=Destroyed|{object_ids[unit_id]}|"
        for key in list(object_ids):
            if key not in objects or key in destroyed_unit_ids:
                yield f"-{object_ids.pop(key)}"


def _get_vector(snapshot: Snapshot, prefix: str, *index: int) -> complex:
    return complex(snapshot[f"{prefix}x"][index], snapshot[f"{prefix}y"][index])


def _get_units(snapshot: Snapshot) -> ObjectsByKey:
    objects: ObjectsByKey = {}
    for unit_id in np.flatnonzero(snapshot["alive"] | snapshot["destroyed"]).tolist():
        type_name = str(snapshot["type"][unit_id])
        is_aircraft = snapshot["flies"][unit_id]
        ground_tags = GROUND_TAGS_BY_TYPE.get(type_name, DEFAULT_GROUND_TAGS)
        objects[unit_id] = AcmiObject(
            unit_id=unit_id,
            tags=AIRCRAFT_TAGS if is_aircraft else ground_tags,
            name=type_name,
            position=_get_vector(snapshot, "", unit_id),
            heading=_get_vector(snapshot, "d", unit_id),
            altitude=FLIGHT_ALTITUDE if is_aircraft else 0,
        )
    return objects


def _get_missiles(replay: Replay, snapshot: Snapshot, frame_index: int) -> ObjectsByKey:
    """The key includes the rail's launch count, so that its next missile is a new object."""
    objects: ObjectsByKey = {}
    fuel_history = replay.get_column("missile_fuel")[: frame_index + 1]
    for unit_id, rail_index in np.argwhere(snapshot["missile_fuel"] > 0).tolist():
        launch_count = np.count_nonzero(np.diff(fuel_history[:, unit_id, rail_index]) > 0)
        objects["missile", unit_id, rail_index, launch_count] = AcmiObject(
            unit_id=unit_id,
            tags="Weapon+Missile",
            name="missile",
            position=_get_vector(snapshot, "missile_", unit_id, rail_index),
            heading=_get_vector(snapshot, "missile_d", unit_id, rail_index),
        )
    return objects


def _get_bombs(snapshot: Snapshot) -> ObjectsByKey:
    objects: ObjectsByKey = {}
    for unit_id in np.flatnonzero(snapshot["bomb_fall"]).tolist():
        objects["bomb", unit_id] = AcmiObject(
            unit_id=unit_id,
            tags="Weapon+Bomb",
            name="bomb",
            position=_get_vector(snapshot, "bomb_", unit_id),
            altitude=FLIGHT_ALTITUDE * (1 - 1 / snapshot["bomb_fall"][unit_id]),
        )
    return objects


def _get_decoys(replay: Replay, frame_index: int) -> ObjectsByKey:
    """A decoy stays at the position of its release while it burns."""
    objects: ObjectsByKey = {}
    first_frame_index = max(frame_index - DECOY_DURATION, 0)
    recent_releases = replay.get_column("decoyed")[first_frame_index : frame_index + 1]
    for frame_offset, unit_id in np.argwhere(recent_releases).tolist():
        release_frame_index = first_frame_index + frame_offset
        objects["decoy", unit_id, release_frame_index] = AcmiObject(
            unit_id=unit_id,
            tags="Misc+Decoy+Flare",
            name="decoy",
            position=_get_vector(replay[release_frame_index], "", unit_id),
        )
    return objects


def _format_transform(acmi_object: AcmiObject) -> str:
    """Return `T=longitude|latitude|altitude|roll|pitch|yaw|x|y|heading`."""
    x, y = acmi_object.position.real, acmi_object.position.imag
    yaw = math.degrees(math.atan2(acmi_object.heading.real, acmi_object.heading.imag)) % 360
    longitude, latitude = x / METERS_PER_DEGREE, y / METERS_PER_DEGREE
    coordinates = f"{longitude:.7f}|{latitude:.7f}|{acmi_object.altitude:.0f}"
    return f"T={coordinates}|0|0|{yaw:.1f}|{x:.1f}|{y:.1f}|{yaw:.1f}"


def _format_constant_properties(acmi_object: AcmiObject, replay: Replay, snapshot: Snapshot) -> str:
    team_index = snapshot["team"][acmi_object.unit_id]
    properties = [
        f"Type={acmi_object.tags}",
        f"Name={_escape_text(acmi_object.name)}",
        f"Color={TEAM_COLORS[team_index]}",
        f"Coalition={TEAM_COLORS[team_index]}",
    ]
    if acmi_object.tags == AIRCRAFT_TAGS:
        properties.append(f"Pilot={_escape_text(replay.policy_names[team_index])}")
    return ",".join(properties)


def _escape_text(text: str) -> str:
    return re.sub(r"[|\\\s]+", " ", text).replace(",", "\\,")
