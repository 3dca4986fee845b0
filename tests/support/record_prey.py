"""Records tests/data/prey.npz from unmodified ma-gym 0.0.14. Run it where that is installed."""

from pathlib import Path

import gym
import numpy as np

OUTPUT_PATH = Path(__file__).parents[1] / "data" / "prey.npz"
STEP_COUNTS = {"5x5-v0": 3000, "5x5-v1": 300, "5x5-v2": 300, "7x7-v0": 1500, "7x7-v3": 200}
ACTION_COUNT = 5


def list_entities(env):
    """Return `[row, column, is_alive]` for each predator, and then for each prey."""
    entities = [[*position, 1] for position in env.agent_pos.values()]
    for position, is_alive in zip(env.prey_pos.values(), env._prey_alive, strict=True):
        entities.append([*position, is_alive])
    return entities


def record_transitions(variant, step_count):
    """Yield `step_count` transitions of uniform random actions."""
    env = gym.make(f"ma_gym:PredatorPrey{variant}").unwrapped
    rng = np.random.default_rng(0)
    env.seed(0)
    env.reset()
    for _ in range(step_count):
        actions = rng.integers(0, ACTION_COUNT, env.n_agents)
        transition = {"pieces": list_entities(env), "step": env._step_count, "actions": actions}
        obs, reward, dones, _ = env.step(actions)
        yield transition | {
            "next": list_entities(env),
            "obs": np.float32(obs),
            "reward": reward,
            "done": dones[0],
        }
        if dones[0]:
            env.reset()


def main():
    arrays = {}
    for variant, step_count in STEP_COUNTS.items():
        transitions = list(record_transitions(variant, step_count))
        for key in transitions[0]:
            arrays[f"{variant}/{key}"] = np.array([transition[key] for transition in transitions])
    np.savez_compressed(OUTPUT_PATH, **arrays)


if __name__ == "__main__":
    main()
