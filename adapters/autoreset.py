"""Gymnasium's NEXT_STEP auto-reset, for batched envs that reset in the step that ends an episode.

In that mode an env ignores the action that follows an episode's end. Kernels step the whole batch,
so such an env is saved before the step and restored after it.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode

from ..core.common.errors import UserError
from ..core.envs.base import Env, Step
from ..core.envs.kernel_env import preserve_lanes

SUPPORTED_MODES = (AutoresetMode.SAME_STEP, AutoresetMode.NEXT_STEP)


def resolve_autoreset_mode(mode: AutoresetMode | str, env: Env) -> AutoresetMode:
    """Return the mode that `mode` is, or is the name or value of, if `env` supports it."""
    matches = [option for option in SUPPORTED_MODES if mode in (option, option.name, option.value)]
    if not matches:
        raise UserError(f"autoreset_mode must be SAME_STEP or NEXT_STEP, not {mode!r}")
    if matches[0] is AutoresetMode.NEXT_STEP and env.num_envs > 1 and not env.is_restorable:
        raise UserError(
            f"autoreset_mode NEXT_STEP needs a restorable env, and {env.layout.game} is not; "
            "use gymnasium.vector.SyncVectorEnv over gym_env"
        )
    return matches[0]


def step_except_envs(env: Env, last_step: Step, actions: Any, env_indices: np.ndarray) -> Step:
    """Step `env`, but leave the state of `env_indices`, and their rows of the result, unchanged."""
    if len(env_indices) == 0:
        return env.step(actions)
    if len(env_indices) == env.num_envs:
        return last_step
    saved_rows = [array[env_indices] for array in last_step]
    if env.laned_state:
        preserve_state = preserve_lanes(env.laned_state, env_indices)
    else:
        preserve_state = _preserve_state_dict_rows(env, env_indices)
    with preserve_state:
        step = env.step(actions)
    for array, rows in zip(step, saved_rows, strict=True):
        array[env_indices] = rows
    return step


@contextmanager
def _preserve_state_dict_rows(env: Env, env_indices: np.ndarray) -> Iterator[None]:
    saved_state = env.state_dict()
    yield
    state = env.state_dict()
    for name, values in state.items():
        values[env_indices] = saved_state[name][env_indices]
    env.load_state_dict(state)
