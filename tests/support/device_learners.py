"""PPO learners with a `CudaCollector`. On the device `cpu`, the host runs the GPU's code."""

from furball.core.registry import find_game
from furball.learner.on_policy_factory import OnPolicyFactory
from support.training import resolve_small_config

SHORT_DUEL = {"stage": 4, "time_limit": 12}
_TEAMS = {"red": "2x standard", "blue": "2x standard", "time_limit": 12}
# Overrides that together cover every kind of network, opponent and action.
VARIANTS = {
    "scripted": {},
    "league_gru": {"opponent": "league", "rnn_hidden_size": 8},
    "mappo_teams": {"options": _TEAMS, "algo": "mappo", "opponent": "random"},
    "per_agent": {"options": _TEAMS, "parameter_sharing": "agent", "opponent": "league"},
    "curriculum": {"options": {"time_limit": 12}, "start_stage": 8, "rollout": 1024},
    "continuous": {"game": "spread", "options": {"continuous": True}, "algo": "mappo"},
    "asymmetric_self_play": {"game": "tag", "options": {}, "algo": "mappo", "critic": "global"},
    "scripted_with_state": {"game": "micro", "options": {}, "opponent": "script"},
}


def create_device_learner(device, **overrides):
    """Return PPO on short air duels with a network of width 32, changed by `overrides`."""
    settings = {"options": SHORT_DUEL, "width": 32, "threads": 1, "device": device} | overrides
    config = resolve_small_config(**settings)
    return OnPolicyFactory(config, find_game(config.game), is_device_resident=True).create_learner()
