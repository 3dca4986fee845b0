"""The interface through which objects save their state to a checkpoint and restore it."""

from collections.abc import Mapping
from typing import Any, Protocol

import numpy as np

from .errors import UserError

Arrays = dict[str, np.ndarray]
StateDict = dict[str, Any]  # nested dicts and lists of arrays and JSON values


class Stateful(Protocol):
    """An object whose state a checkpoint holds, under named keys."""

    def state_dict(self) -> StateDict: ...

    def load_state_dict(self, state: StateDict) -> None: ...


def copy_arrays(destinations: Mapping[str, np.ndarray], sources: Mapping[str, np.ndarray]) -> None:
    """Overwrite each array of `destinations` with the checkpoint's array of the same name."""
    for name, destination in destinations.items():
        if name not in sources or sources[name].shape != destination.shape:
            raise UserError(
                f"the checkpoint has no array {name} of shape {destination.shape}; "
                "were the run's files edited?"
            )
        destination[...] = sources[name]
