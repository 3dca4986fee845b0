"""MADDPG and independent DDPG, which differ only in the inputs of each agent's critic."""
