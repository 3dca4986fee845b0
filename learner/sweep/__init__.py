"""Hyperparameter sweeps: the search space, the scheduling of trials, and one trial."""
