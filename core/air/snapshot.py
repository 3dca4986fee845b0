"""`env.snapshot()`: one env as named arrays. Replay files store the keys, so they are fixed.

A snapshot holds everything that the viewer draws, including constants of the rules, so that a
replay is drawn correctly after the rules change.
"""

import numpy as np

from ...kernels.air import rules
from ...kernels.air.state import State
from ...kernels.records import LANES
from ..common.errors import UserError
from ..envs.base import Snapshot
from .compiled_scenario import CompiledScenario
from .frame import FIELD_BY_FRAME_KEY, decode_booleans, get_field
from .terrain import get_terrain_snapshot

NO_UNIT_ID = -1

_FIELD_BY_KEY = FIELD_BY_FRAME_KEY | {
    "afterburner": "afterburner_usage",
    "threat_time": "threat_time",
    "threat_x": "threat_x",
    "threat_y": "threat_y",
    "missile_range": "spec.missile_range",
    "all_round": "spec.off_beam_range_fraction",
    "relays": "spec.is_relay",
    "missile_fuel": "rails.fuel",
    "missile_x": "rails.x",
    "missile_y": "rails.y",
    "missile_dx": "rails.dx",
    "missile_dy": "rails.dy",
    "lock_x": "lock_estimate.x",
    "lock_y": "lock_estimate.y",
}
_RULE_CONSTANTS = {
    "decision": rules.STEP_DURATION,
    "extent": rules.MAP_HALF_SIZE,
    "turn_back": rules.TURN_BACK_DISTANCE,
    "beam": np.arccos(rules.BEAM_COSINE),
    "launch_cone": np.arccos(rules.LAUNCH_CONE_COSINE),
    "bomb_radius": rules.BOMB_BLAST_RADIUS,
}


def create_snapshot(
    state: State, compiled_scenario: CompiledScenario, env_index: int, is_final: bool
) -> Snapshot:
    """Return arrays `[unit id]`, arrays `missile_*[unit id, rail]` and the episode's scalars."""
    block_index, lane_index = divmod(env_index, LANES)
    episode = (state.final_episodes if is_final else state.episodes)[block_index]
    episode_count = episode["episode_count"][lane_index]
    if episode_count == 0:
        raise UserError(f"env {env_index} has not finished an episode yet")

    team_indices, slot_indices, is_aircraft = compiled_scenario.unit_slots
    all_units = state.final_units if is_final else state.units
    units = all_units[block_index, team_indices, slot_indices]
    unit_ids = np.full((rules.TEAM_COUNT, rules.NO_UNIT + 1), NO_UNIT_ID, np.int16)  # [team, slot]
    unit_ids[team_indices, slot_indices] = np.arange(len(team_indices))
    tracks = state.tracks[block_index]
    if is_final:
        tracks = np.zeros_like(tracks)  # the final state does not include them

    snapshot = {key: _read_lane(units, name, lane_index) for key, name in _FIELD_BY_KEY.items()}
    snapshot |= _read_enemy_references(units, lane_index, unit_ids[1 - team_indices])
    snapshot |= _read_tracks(tracks, lane_index, unit_ids)
    type_indices = snapshot["kind"]
    snapshot |= {
        "decoyed": snapshot["decoy_reload"] == rules.DECOY_COOLDOWN,
        "team": team_indices.copy(),
        "flies": is_aircraft.copy(),
        "type": np.array([*compiled_scenario.type_names, ""])[type_indices],  # NO_TYPE gives ""
        "outline": compiled_scenario.outlines[type_indices],
    }

    map_variant = compiled_scenario.map_variants[episode["variant_index"][lane_index]]
    scalars = _RULE_CONSTANTS | {
        "episode": episode_count - 1,
        "step": episode["step_count"][lane_index],
        "time_limit": compiled_scenario.scenario.time_limit,
        "over": is_final,
        "winner": episode["winner"][lane_index] if is_final else rules.NO_WINNER,
        "map": map_variant.name,
    }
    snapshot |= {key: np.array(value) for key, value in scalars.items()}
    return snapshot | get_terrain_snapshot(map_variant.spec, map_variant.variant)


def _read_lane(records: np.ndarray, dotted_name: str, lane_index: int) -> np.ndarray:
    return decode_booleans(get_field(records, dotted_name)[..., lane_index].copy())


def _read_enemy_references(units: np.ndarray, lane_index: int, enemy_ids: np.ndarray) -> Snapshot:
    """Return the fields that hold an enemy index, as unit ids. `enemy_ids` is `[unit, index]`."""

    def read_field(dotted_name: str) -> np.ndarray:
        return _read_lane(units, dotted_name, lane_index)

    unit_ids = np.arange(len(enemy_ids))
    missile_target_ids = enemy_ids[unit_ids[:, None], read_field("rails.target_index")]
    attacker_ids = enemy_ids[unit_ids, read_field("attacker_index")]
    return {
        "missile_target": np.where(read_field("rails.fuel") > 0, missile_target_ids, NO_UNIT_ID),
        "lock": enemy_ids[unit_ids, read_field("lock_index")],
        "shared": enemy_ids[unit_ids, read_field("action.shared_enemy_index")],
        "killer": np.where(read_field("events.is_destroyed"), attacker_ids, NO_UNIT_ID),
    }


def _read_tracks(tracks: np.ndarray, lane_index: int, unit_ids: np.ndarray) -> Snapshot:
    """Return what each unit knows about each enemy, as matrices `[unit id, enemy's unit id]`."""
    red_ids, blue_ids = (team_ids[team_ids != NO_UNIT_ID] for team_ids in unit_ids)
    unit_count = len(red_ids) + len(blue_ids)

    def read_matrix(dotted_name: str) -> np.ndarray:
        red_values, blue_values = _read_lane(tracks, dotted_name, lane_index)
        matrix = np.zeros((unit_count, unit_count), red_values.dtype)
        matrix[red_ids[:, None], blue_ids] = red_values.reshape(len(red_ids), len(blue_ids))
        matrix[blue_ids[:, None], red_ids] = blue_values.reshape(len(blue_ids), len(red_ids))
        return matrix

    freshness = read_matrix("estimate.time_to_live") / rules.TRACK_LIFETIME
    return {
        "known_x": read_matrix("estimate.x") * (freshness > 0),
        "known_y": read_matrix("estimate.y") * (freshness > 0),
        "known": freshness,
        "in_sight": read_matrix("has_line_of_sight"),
    }
