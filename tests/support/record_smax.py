"""Records tests/data/smax.npz from unmodified JaxMARL 0.2.0. Run it where that is installed.

Each episode has a style, which is red's policy: SMAX's heuristic ("script"), random legal actions
("random"), always west ("flee") or always stop ("stop"). Blue uses the heuristic, except that it
also stops in a "stop" episode.
"""

from pathlib import Path

import jax
import numpy as np
from jaxmarl import make
from jaxmarl.environments.smax import map_name_to_scenario, register_scenario
from jaxmarl.environments.smax.heuristic_enemy import (
    create_heuristic_policy,
    get_heuristic_policy_initial_state,
)
from jaxmarl.environments.smax.smax_env import Scenario

OUTPUT_PATH = Path(__file__).parents[1] / "data" / "smax.npz"
ALL_TYPES_MAP = "1m1marauder1h_vs_1s1z2zergling"
STYLES_BY_MAP = {
    "3m": ("script", "random", "flee", "stop"),
    "2s3z": ("script", "random"),
    "3s5z_vs_3s6z": ("script",),
    ALL_TYPES_MAP: ("script", "random", "script"),
}
STATE_FIELDS = ("unit_positions", "unit_health", "unit_weapon_cooldowns", "step")
WEST, STOP, ATTACK = 3, 4, 5


def build_action_mask(env, state):
    """Return `[agent, action]`, with the smaller team's attack actions padded with False."""
    mask = np.zeros((env.num_agents, ATTACK + max(env.num_allies, env.num_enemies)), bool)
    legal_actions = env.get_avail_actions(state)
    for agent_index, agent in enumerate(env.agents):
        mask[agent_index, : len(legal_actions[agent])] = legal_actions[agent]
    return mask


def record_episode(env, heuristics, seed, style):
    """Yield the transitions of one episode. `heuristics` holds one policy for each team."""
    key = jax.random.PRNGKey(seed)
    rng = np.random.default_rng(seed)
    obs, state = env.reset(key)
    policy_states = [get_heuristic_policy_initial_state()] * env.num_agents
    is_done = False
    while not is_done:
        mask = build_action_mask(env, state)
        actions = []
        for agent_index, agent in enumerate(env.agents):
            team = int(agent_index >= env.num_allies)
            key, policy_key = jax.random.split(key)
            heuristic_action, policy_states[agent_index] = heuristics[team](
                policy_key, policy_states[agent_index], obs[agent]
            )
            action_by_style = {
                "script": heuristic_action,
                "random": rng.choice(np.flatnonzero(mask[agent_index])),
                "flee": WEST,
                "stop": STOP,
            }
            action = action_by_style[style if team == 0 or style == "stop" else "script"]
            actions.append(int(action) if mask[agent_index, action] else STOP)

        transition = {name: getattr(state, name) for name in STATE_FIELDS}
        transition["obs"] = [obs[agent] for agent in env.agents]
        transition["mask"] = mask
        transition["actions"] = actions
        key, step_key = jax.random.split(key)
        actions_by_agent = dict(zip(env.agents, actions, strict=True))
        obs, state, rewards, dones, _ = env.step_env(step_key, state, actions_by_agent)
        is_done = dones["__all__"]
        transition |= {f"next_{name}": getattr(state, name) for name in STATE_FIELDS}
        transition["next_obs"] = [obs[agent] for agent in env.agents]
        transition["done"] = is_done
        transition["reward"] = [rewards[agent] for agent in env.agents]
        transition["style"] = style
        yield transition


def main():
    unit_types = np.array([0, 1, 5, 2, 3, 4, 4], np.uint8)
    register_scenario(ALL_TYPES_MAP, Scenario(unit_types, 3, 4, False, False))
    arrays = {}
    for map_name, styles in STYLES_BY_MAP.items():
        scenario = map_name_to_scenario(map_name)
        scenario = scenario.replace(unit_types=jax.numpy.array(scenario.unit_types))
        env = make("SMAX", scenario=scenario)
        heuristics = [jax.jit(create_heuristic_policy(env, team)) for team in (0, 1)]
        transitions = []
        for seed, style in enumerate(styles):
            transitions.extend(record_episode(env, heuristics, seed, style))
        for key in transitions[0]:
            arrays[f"{map_name}/{key}"] = np.array([transition[key] for transition in transitions])
    np.savez_compressed(OUTPUT_PATH, **arrays)


if __name__ == "__main__":
    main()
