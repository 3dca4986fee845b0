"""Batched multi-agent games, and learners that master them on a laptop CPU."""
