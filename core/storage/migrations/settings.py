"""Converts format-1 setting names, in run configs, sweeps, TOML files and benchmark results."""

from collections.abc import Mapping
from typing import Any

from ...common.errors import UserError, normalize_name

RUN_CONFIG_FORMAT = 2

RENAMED_SETTINGS = {
    "rate": "learning_rate",
    "muon_rate": "muon_learning_rate",
    "critic_rate": "critic_learning_rate",
    "entropy": "ent_coef",
    "final_entropy": "final_ent_coef",
    "value_weight": "vf_coef",
    "policy_clip": "clip_range",
    "final_policy_clip": "final_clip_range",
    "value_clip": "clip_range_vf",
    "max_gradient": "max_grad_norm",
    "optimiser": "optimizer",
    "memory": "rnn_hidden_size",
    "capacity": "buffer_size",
    "prioritise": "prioritized_replay_alpha",
    "noise_decay": "exploration_fraction",
    "restraint": "actor_feature_reg",
    "coaching": "bc_coef",
    "weights": "parameter_sharing",
    "priority": "pfsp_exponent",
    "fade": "shaping_anneal_fraction",
    "patience": "early_stop_fraction",
}
_FORMAT1_SETTING_NAMES = {new_name: old_name for old_name, new_name in RENAMED_SETTINGS.items()}

# A format-1 run config lists every setting. These are the ones that only some algorithms use.
_FORMAT1_SETTINGS_BY_ALGORITHMS = {
    ("ppo", "mappo"): (
        "critic",
        "start_stage",
        "stage_budget",
        "fade",
        "coaching",
        "league",
        "snapshots",
        "priority",
        "team_reward",
        "final_team_reward",
        "credit",
        "symmetry",
        "horizon",
        "policy_clip",
        "final_policy_clip",
        "value_scale",
        "value_clip",
        "value_weight",
        "entropy",
        "final_entropy",
    ),
    ("maddpg", "ddpg"): (
        "tau",
        "noise_decay",
        "optimism",
        "restraint",
        "reward_scale",
        "capacity",
        "prioritise",
    ),
    ("dmc",): ("objective", "teammate", "epsilon", "queue"),
    ("ppo", "mappo", "dmc"): (
        "init",
        "memory",
        "gae_lambda",
        "optimiser",
        "muon_rate",
        "weight_decay",
    ),
    ("maddpg", "ddpg", "dmc"): ("noise", "final_noise"),
    ("ppo", "mappo", "maddpg", "ddpg"): ("weights", "activation", "gamma", "critic_rate"),
}


def migrate_setting_name(name: str) -> str:
    """Return the current name of a format-1 setting, in any spelling; else `name` itself."""
    return RENAMED_SETTINGS.get(normalize_name(name), name)


def get_format1_setting_name(name: str) -> str:
    """Return the inverse of `migrate_setting_name`, to locate a format-1 trial directory."""
    return _FORMAT1_SETTING_NAMES.get(name, name)


def migrate_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Return a copy of the flat mapping `settings` with the current names as its keys."""
    return {migrate_setting_name(name): value for name, value in settings.items()}


def reject_renamed_setting(name: str, as_flag: bool = False) -> None:
    """Raise a `UserError` that gives the current name, if `name` is a format-1 setting."""
    old_name = normalize_name(name)
    if old_name not in RENAMED_SETTINGS:
        return
    new_name = RENAMED_SETTINGS[old_name]
    if as_flag:
        old_name = "--" + old_name.replace("_", "-")
        new_name = "--" + new_name.replace("_", "-")
    raise UserError(f"{old_name} has been renamed; use {new_name}")


def migrate_run_config(config: dict[str, Any]) -> dict[str, Any]:
    """Return the contents of a run's `config.json` in format `RUN_CONFIG_FORMAT`."""
    format_version = config.get("format", 1)
    if format_version == RUN_CONFIG_FORMAT:
        return config
    if format_version != 1:
        raise UserError(
            f"config.json has format {format_version!r}, and this Furball reads formats up to "
            f"{RUN_CONFIG_FORMAT}; upgrade Furball"
        )
    unused_names: set[str] = set()
    for algorithms, names in _FORMAT1_SETTINGS_BY_ALGORITHMS.items():
        if config.get("algo", "ppo") not in algorithms:
            unused_names.update(names)
    settings = {name: value for name, value in config.items() if name not in unused_names}
    # Format 1 normalizes nothing, whereas today's default depends on the game.
    if config.get("algo") != "dmc":
        settings["obs_normalization"] = "none"
    if config.get("algo") in ("maddpg", "ddpg"):
        settings["reward_normalization"] = "none"
    return {"format": RUN_CONFIG_FORMAT} | migrate_settings(settings)
