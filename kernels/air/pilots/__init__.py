"""The scripted pilots: stateless kernels that map an observation to an action."""

PILOT_NAMES = ("rookie", "veteran", "ace", "evader")
