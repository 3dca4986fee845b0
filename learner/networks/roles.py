"""Parameter sharing: agents with the same role use the same parameters."""

import numpy as np

from ...core.envs.base import Env


def get_agent_roles(parameter_sharing: str, env: Env, controls_both_teams: bool) -> tuple[int, ...]:
    """Return each agent's role, or an empty tuple if all agents have the same one.

    `parameter_sharing` is "shared", "team" or "agent". A learner that controls one team at a time
    needs parameters for only one, so the two teams then have the same roles.
    """
    if parameter_sharing == "team":
        roles = _get_team_roles(env, controls_both_teams)
    elif parameter_sharing == "agent":
        roles = _get_individual_roles(env, controls_both_teams)
    else:
        return ()
    return tuple(roles.tolist()) if roles.any() else ()


def _get_team_roles(env: Env, controls_both_teams: bool) -> np.ndarray:
    if env.agent_types is not None:
        return env.agent_types
    return env.team if controls_both_teams else np.zeros_like(env.team)


def _get_individual_roles(env: Env, controls_both_teams: bool) -> np.ndarray:
    agent_indices = np.arange(len(env.team))
    if controls_both_teams:
        return agent_indices
    team_size = np.count_nonzero(env.team == 0)
    return (agent_indices - team_size * env.team) % team_size
