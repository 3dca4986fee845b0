"""Evaluates a `prey` policy in ma-gym's PredatorPrey5x5-v0. It needs Linux.

It installs ma-gym under .peers and reruns itself in that environment, which has neither numba
nor torch.
"""

import argparse
import subprocess
import sys
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from pathlib import Path

import numpy as np
from install_baselines import ensure_installed

REPOSITORY_ROOT = Path(__file__).parent.parent
EPISODE_COUNT = 5000
Z_95 = 1.96


def evaluate_policy(policy_name: str) -> None:
    import gym

    # Furball is not installed in ma-gym's environment, so import it from the source tree.
    package_spec = spec_from_file_location("furball", REPOSITORY_ROOT / "__init__.py")
    sys.modules["furball"] = module_from_spec(package_spec)
    from furball.core import load_policy

    policy = load_policy(policy_name)
    env = gym.make("ma_gym:PredatorPrey5x5-v0").unwrapped
    env.seed(0)
    episode_returns = np.zeros(EPISODE_COUNT)
    capture_count = 0
    for episode_index in range(EPISODE_COUNT):
        obs = env.reset()
        dones = [False]
        while not dones[0]:
            actions = policy.act([obs])[0, :, 0]  # from [env, agent, head]
            obs, rewards, dones, info = env.step(actions)
            episode_returns[episode_index] += rewards[0]
        if not any(info["prey_alive"]):
            capture_count += 1
    margin = Z_95 * episode_returns.std() / EPISODE_COUNT**0.5
    capture_rate = capture_count / EPISODE_COUNT
    print(f"return {episode_returns.mean():.2f} ± {margin:.2f}, {capture_rate:.1%} captured")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("policy", nargs="?", default="prey/champion", help="the policy to evaluate")
    arguments = parser.parse_args()
    if find_spec("ma_gym"):
        evaluate_policy(arguments.policy)
    else:
        sys.exit(subprocess.call([ensure_installed("ma_gym"), *sys.argv]))


if __name__ == "__main__":
    main()
