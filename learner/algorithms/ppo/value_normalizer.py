"""Running statistics of the value targets, so that the critic's targets have unit variance."""

from dataclasses import asdict, replace

from ....core.common.state import StateDict
from ...common.statistics import Moments

MOMENT_DECAY = 0.98  # per rollout


class ValueNormalizer:
    """A return R has the normalized value `(R - mean) / std`.

    Until the first update, `mean` is 0 and `std` is `initial_std`. An `initial_std` of 0 ignores
    the untrained critic, whose output would otherwise swamp small rewards.
    Unless `is_centered`, `mean` stays 0 and `std` is the root mean square.
    """

    def __init__(self, initial_std: float = 1.0, is_centered: bool = True) -> None:
        self._is_centered = is_centered
        self._initial_std = initial_std
        self._moments = Moments()

    @property
    def mean(self) -> float:
        return self._moments.mean

    @property
    def std(self) -> float:
        return self._moments.std if self._moments.count else self._initial_std

    def update_moments(self, value_targets: Moments) -> None:
        self._moments = self._moments * MOMENT_DECAY + value_targets
        if not self._is_centered:
            self._moments = replace(self._moments, total=0.0)

    def state_dict(self) -> StateDict:
        return asdict(self._moments)

    def load_state_dict(self, state: StateDict) -> None:
        self._moments = Moments(**state)
