"""Runs any PettingZoo `ParallelEnv` as a Furball game."""
