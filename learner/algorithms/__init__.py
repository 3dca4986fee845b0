"""The learning algorithms: PPO and MAPPO, DDPG and MADDPG, and Deep Monte Carlo."""
