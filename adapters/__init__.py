"""Furball's games behind the PettingZoo and Gymnasium APIs, and Dou Dizhu behind HTTP."""

from .aec import aec_env
from .gym import GymEnv, VectorEnv, gym_env, vector_env
from .parallel import ParallelEnv, parallel_env

__all__ = ["GymEnv", "ParallelEnv", "VectorEnv", "aec_env", "gym_env", "parallel_env", "vector_env"]
