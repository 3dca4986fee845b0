"""The CPU backend: thread loops, prefetching, and the kernels that run only on the host."""
