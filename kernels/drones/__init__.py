"""A swarm crosses a field of pillars to cover its goals. SI units; x is east, y north and z up."""
