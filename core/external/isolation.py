"""Detects a factory whose envs share state, so that a batch of them would step a single game."""

import random
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from ..common.errors import UserError
from ..envs.base import Env
from .instance import iterate_nested_envs

PROBE_ENV_COUNT = 2
PROBE_STEP_COUNT = 4
# An env that ignores its seed reproduces a difference this often with a probability below 1e-9.
CONFIRMATION_COUNT = 16


def check_distinct_instances(game: str, envs: Sequence[object]) -> None:
    """Raise a `UserError` if two of `envs` are, or wrap, the same object."""
    instance_ids: set[int] = set()
    for env in envs:
        for instance in iterate_nested_envs(env):
            if id(instance) in instance_ids:
                raise UserError(
                    f"{game} returns envs that share the same {type(instance).__name__} instance; "
                    "the factory must create a new one on each call"
                )
            instance_ids.add(id(instance))


def check_independent_envs(game: str, create_batch: Callable[[int], Env]) -> None:
    """Raise a `UserError` if the actions in one env change the results of another.

    This finds state in globals and class attributes. `create_batch(num_envs)` makes a temporary
    batch, so that the caller's envs play no extra episodes.
    """
    try:
        with _preserve_global_rngs():
            has_interference = _detect_interference(create_batch(PROBE_ENV_COUNT))
    except Exception:  # the user's code; the caller's batch raises the error when it steps
        return
    if has_interference:
        raise UserError(
            f"{game} returns envs that share state: the actions in one change the results of "
            "another; keep the state in the instance, not in a global or a class attribute"
        )


def _detect_interference(batch: Env) -> bool:
    reference_trace = _trace_first_env(batch, has_high_actions=False)
    if _trace_first_env(batch, has_high_actions=True) == reference_trace:
        return False
    repetitions = range(CONFIRMATION_COUNT)
    is_deterministic = all(
        _trace_first_env(batch, has_high_actions=False) == reference_trace for _ in repetitions
    )
    return is_deterministic and all(
        _trace_first_env(batch, has_high_actions=True) != reference_trace for _ in repetitions
    )


def _trace_first_env(batch: Env, has_high_actions: bool) -> list[bytes]:
    """Return the results of env 0, while env 1 takes low or high actions."""
    layout = batch.layout
    if layout.is_continuous:
        low, high = layout.scale_actions(np.array([[-0.5], [0.5]]))
    else:
        high = np.array(layout.heads) - 1
        low = np.zeros_like(high)
    actions = np.tile(low, (PROBE_ENV_COUNT, len(batch.team), 1))
    if has_high_actions:
        actions[1] = high
    _seed_global_rngs(0)
    batch.reset(seed=0)
    trace = []
    for step_index in range(PROBE_STEP_COUNT):
        _seed_global_rngs(step_index)  # envs may share these generators without harm
        step = batch.step(actions)
        obs = step.final_obs if step.first[0] else step.obs
        trace.append(obs[0].tobytes() + step.reward[0].tobytes())
        if step.first[0]:
            break
    return trace


def _seed_global_rngs(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002


@contextmanager
def _preserve_global_rngs() -> Iterator[None]:
    python_state = random.getstate()
    numpy_state = np.random.get_state()  # noqa: NPY002
    try:
        yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)  # noqa: NPY002
