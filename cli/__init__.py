"""The `furball` command line. Commands import torch, numba and pygame only when they run."""
