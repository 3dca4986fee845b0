"""`env.frame()`: the agents' state and events by name, for custom reward functions."""

from collections.abc import Iterator, Mapping

import numpy as np

from ...kernels.air.state import State
from ..common.errors import match_choice
from .compiled_scenario import UnitSlots

# The field of `Unit` for each key. Users' reward functions and replay files depend on the keys.
FIELD_BY_FRAME_KEY = {
    "present": "is_present",
    "alive": "is_alive",
    "kind": "type_index",
    "objective": "is_objective",
    "x": "x",
    "y": "y",
    "dx": "dx",
    "dy": "dy",
    "speed": "speed",
    "health": "health",
    "burning": "is_afterburning",
    "airbrake": "airbrake_usage",
    "look_ahead": "look_ahead",
    "look_left": "look_left",
    "rounds": "round_count",
    "missiles": "missile_count",
    "bombs": "bomb_count",
    "decoys": "decoy_count",
    "reload": "reload_timer",
    "decoy_reload": "decoy_timer",
    "bomb_fall": "bomb_timer",
    "bomb_x": "bomb_x",
    "bomb_y": "bomb_y",
    "fired": "events.has_fired",
    "aim_x": "events.aim_x",
    "aim_y": "events.aim_y",
    "hits": "events.hit_count",
    "launched": "events.has_launched",
    "bombed": "events.has_bombed",
    "dealt": "events.damage_dealt",
    "taken": "events.damage_taken",
    "destroyed": "events.is_destroyed",
    "hit_points": "spec.hit_points",
    "gun_range": "spec.gun_range",
    "sensor_range": "spec.sensor_range",
}


def get_field(records: np.ndarray, dotted_name: str) -> np.ndarray:
    """Return a view `[..., lane]` of a nested field of `records`."""
    for name in dotted_name.split("."):
        records = records[name]
    return records


def decode_booleans(values: np.ndarray) -> np.ndarray:
    """Convert a `Bools` field, which is stored as uint32, to bool. Return any other unchanged."""
    return values != 0 if values.dtype == np.uint32 else values


def read_unit_field(
    units: np.ndarray, dotted_name: str, slots: UnitSlots, env_count: int
) -> np.ndarray:
    """Return a copy `[env, unit]` of a field of `units[block, team, slot]`, for `slots`."""
    values = get_field(units, dotted_name)[:, slots.team_indices, slots.slot_indices]
    env_major_values = values.transpose(0, 2, 1).reshape(-1, len(slots.team_indices))
    return decode_booleans(env_major_values[:env_count])


class Frame(Mapping[str, np.ndarray]):
    """Arrays `[env, agent]`, each read on access. An env in `has_ended` gives its final state."""

    def __init__(self, state: State, unit_slots: UnitSlots, has_ended: np.ndarray) -> None:
        self._state = state
        self._agent_slots = UnitSlots(*(array[unit_slots.is_aircraft] for array in unit_slots))
        self._has_ended = has_ended

    def __getitem__(self, key: str) -> np.ndarray:
        field_name = FIELD_BY_FRAME_KEY[match_choice(key, FIELD_BY_FRAME_KEY, "field")]
        env_count = len(self._has_ended)
        current = read_unit_field(self._state.units, field_name, self._agent_slots, env_count)
        final = read_unit_field(self._state.final_units, field_name, self._agent_slots, env_count)
        return np.where(self._has_ended[:, None], final, current)

    def __contains__(self, key: object) -> bool:
        return key in FIELD_BY_FRAME_KEY

    def __iter__(self) -> Iterator[str]:
        return iter(FIELD_BY_FRAME_KEY)

    def __len__(self) -> int:
        return len(FIELD_BY_FRAME_KEY)
