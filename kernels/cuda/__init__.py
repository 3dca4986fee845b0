"""The CUDA backend: compiles block kernels to PTX, and launches them on torch tensors."""
