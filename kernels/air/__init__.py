"""Kernels of the air game. `step.py` runs the phases in order; docs/air.md states the rules."""
