"""Training on Ray. `connection.py` must be the first module to import it."""
