"""Measures the speed of the simulator, its phases and numpy inference."""
