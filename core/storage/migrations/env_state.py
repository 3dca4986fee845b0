"""Converts the state of an env in a format-1 checkpoint to that of `Env.state_dict`.

Format 1 stores a built-in game's records as `[block, lane, ...]`, and format 2 as `[env, ...]`.
"""

import numpy as np

from ...common.state import Arrays
from .air_fields import RENAMED_AIR_FIELDS

# The arrays that every `SimpleEnv` has. An external PettingZoo env has only `episodes`.
RENAMED_EPISODE_FIELDS = {
    "step": "step_count",
    "earned": "episode_return",
    "winner": "winner",
    "keys": "rng_key",
    "episodes": "episode_count",
}
# By built-in game. A field that is not listed keeps its name.
RENAMED_ENTITY_FIELDS = {
    "spread": {"collisions": "collision_count"},
    "tag": {"collisions": "collision_count"},
    "prey": {
        "alive": "is_alive",
        "alarms": "failed_capture_count",
        "shaped": "shaping_return",
    },
    "micro": {
        "attack": "attack_action",
        "target": "target_index",
        "fired": "has_fired",
        "taken": "damage_taken",
        "wounds": "pending_damage",
        "attacks": "attack_count",
        "joint_attacks": "joint_attack_count",
    },
    "drones": {
        "wanted_x": "target_vx",
        "wanted_y": "target_vy",
        "wanted_z": "target_vz",
        "last_distance": "previous_distance",
        "holder": "covering_drone_index",
        "covering": "is_covering",
        "crashed": "has_crashed",
        "crashes": "crash_count",
        "shaped": "shaping_return",
    },
}


def migrate_env_state(arrays: Arrays, game_name: str, env_count: int) -> Arrays:
    state = {}
    for name, array in arrays.items():
        if game_name == "air":
            state[RENAMED_AIR_FIELDS.get(name, name)] = _merge_lanes(array, env_count)
        elif name in RENAMED_EPISODE_FIELDS:
            state[RENAMED_EPISODE_FIELDS[name]] = array
        elif game_name in RENAMED_ENTITY_FIELDS:
            field_name = RENAMED_ENTITY_FIELDS[game_name].get(name, name)
            state[f"entities.{field_name}"] = _merge_lanes(array, env_count)
        else:  # the `world` of a user's game
            state[f"world.{name}"] = array
    return state


def _merge_lanes(array: np.ndarray, env_count: int) -> np.ndarray:
    """Return `[block, lane, ...]` as `[env, ...]`, without the padding lanes of the last block."""
    block_count, lane_count, *field_shape = array.shape
    return array.reshape(block_count * lane_count, *field_shape)[:env_count]
