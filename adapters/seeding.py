"""Chooses the seeds of an env that its user has not seeded."""

import secrets
from typing import Any

SEED_BITS = 63


class SeedTracker:
    """Makes unseeded envs play different episodes, even if they are copies of one env.

    SuperSuit, for one, pickles an env and resets each copy without a seed. So a copy of an
    unseeded env draws a new seed if it is reset before it steps. Any other copy continues exactly.
    """

    def __init__(self, seed: int | None) -> None:
        self.initial_seed = secrets.randbits(SEED_BITS) if seed is None else seed
        self._is_seeded = seed is not None
        self._needs_new_seed = not self._is_seeded  # `fork` copies it without `__getstate__`

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_needs_new_seed": not self._is_seeded}

    def resolve_reset_seed(self, seed: int | None) -> int | None:
        """Return the seed for the batched env, or None to continue its sequence of episodes."""
        if seed is not None:
            self._is_seeded = True
            self._needs_new_seed = False
        return secrets.randbits(SEED_BITS) if self._needs_new_seed else seed

    def record_step(self) -> None:
        self._needs_new_seed = False
