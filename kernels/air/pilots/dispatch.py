"""Runs a scripted pilot on one block of observation rows."""

from ...backend import Block, BlockKernel
from ...blocks import get_env_slice
from ...jit import jit_inline
from ...lanes import create_scratch_allocator, gather_flags, load_rows, store_column, where
from ...records import Array
from ..features import Observation
from ..heads import HEAD_OFFSETS
from . import PILOT_NAMES
from .ace import run_ace
from .evader import run_evader
from .maneuvers import Controls
from .rookie import run_rookie
from .tactics import Tactics
from .veteran import run_veteran

_ROOKIE = PILOT_NAMES.index("rookie")
_VETERAN = PILOT_NAMES.index("veteran")
_ACE = PILOT_NAMES.index("ace")
_EVADER = PILOT_NAMES.index("evader")

_allocate_observation = create_scratch_allocator(Observation, is_zeroed=False)
_allocate_controls = create_scratch_allocator(Controls)


@jit_inline
def _store_controls(controls: Controls, mask_rows: Array, action_rows: Array) -> None:
    """A choice that the mask forbids is stored as the no-op."""
    choices = (
        controls.look,
        controls.fire,
        controls.throttle,
        controls.turn,
        controls.target,
        controls.share,
    )
    for head_index, choice in enumerate(choices):
        is_legal = gather_flags(mask_rows, HEAD_OFFSETS[head_index] + choice)
        store_column(where(is_legal, choice, 0), action_rows[:, head_index])


@BlockKernel
def compute_pilot_actions(
    block: Block, pilot_index: int, tactics: Tactics, obs: Array, mask: Array, actions: Array
) -> None:
    """Fill `actions[row, head]` from `obs[row, feature]`, for `PILOT_NAMES[pilot_index]`."""
    row_slice = get_env_slice(block.index)
    observation = _allocate_observation()
    controls = _allocate_controls()
    load_rows(observation, obs[row_slice])
    if pilot_index == _ROOKIE:
        run_rookie(observation, controls)
    elif pilot_index == _VETERAN:
        run_veteran(observation, controls)
    elif pilot_index == _ACE:
        run_ace(observation, controls, tactics)
    elif pilot_index == _EVADER:
        run_evader(observation, controls)
    _store_controls(controls, mask[row_slice], actions[row_slice])
