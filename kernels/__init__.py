"""Numba kernels and C primitives: arrays in, arrays out."""
