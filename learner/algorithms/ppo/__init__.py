"""Proximal policy optimization (PPO), and MAPPO, which is PPO with a centralized critic."""
