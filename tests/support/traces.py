"""Transitions recorded from reference implementations, and helpers that replay them in our envs."""

from pathlib import Path

import numpy as np

DATA_DIRECTORY = Path(__file__).parents[1] / "data"


def load_traces(file_name):
    """Return `{case: {column: array}}`, where each array has one row for each transition."""
    traces = {}
    with np.load(DATA_DIRECTORY / file_name) as archive:
        for key in archive:
            case_name, _, column_name = key.partition("/")
            traces.setdefault(case_name, {})[column_name] = archive[key]
    return traces


def set_entity_fields(env, **fields):
    """Overwrite record fields of `env` with values that broadcast to `[env, entity]`."""
    state = env.state_dict()
    for name, values in fields.items():
        state[f"entities.{name}"][...] = values
    env.load_state_dict(state)


def set_step_counts(env, step_counts):
    state = env.state_dict()
    state["step_count"][...] = step_counts
    env.load_state_dict(state)


def read_state_before_reset(env, step):
    """Return `env.read_state()` as `step` left it, before finished envs were reset."""
    state = env.read_state()
    final_state = env.read_state(step.first, final=True)
    state = {name: values.copy() for name, values in state.items()}
    for name, values in state.items():
        values[step.first] = final_state[name]
    return state


def get_obs_before_reset(step):
    return np.where(step.first[:, None, None], step.final_obs, step.obs)
