"""The constraints between settings, which are checked once the defaults have been applied."""

from collections.abc import Sequence

from ...core.common.errors import UserError, normalize_name
from ...core.game import Game, Task
from ...core.policy_loader import is_self_play
from .fields import PPO_ALGORITHMS
from .resolved import list_used_settings
from .sections import is_local_cluster
from .train_config import SETTING_FIELDS, TrainConfig


def check_constraints(config: TrainConfig, game: Game, tasks: Sequence[Task]) -> None:
    """Raise a `UserError` for the first combination of settings that cannot be trained."""
    _check_algorithm(config, game)
    _check_unused_settings(config)
    _check_opponent(config)
    _check_workers(config, game)
    if config.minutes and config.steps:
        raise UserError("give the budget as minutes or as steps, not both")
    _check_curriculum(config, tasks)
    _check_network(config, tasks)


def _check_algorithm(config: TrainConfig, game: Game) -> None:
    if game.turn_based is not None and config.algo != "dmc":
        raise UserError(f"{game.name} is trained only by dmc, not {config.algo}; remove --algo")
    if game.turn_based is None and config.algo == "dmc":
        raise UserError(f"dmc trains only doudizhu, not {game.name}; remove --algo")


def _check_unused_settings(config: TrainConfig) -> None:
    """Reject a setting that the algorithm would ignore, unless it has its default value."""
    used_names = list_used_settings(config.algo)
    unused_names = [
        name
        for name, field in SETTING_FIELDS.items()
        if name not in used_names and getattr(config, name) != field.default
    ]
    if config.network is not None and config.algo not in PPO_ALGORITHMS:
        unused_names.append("network")
    if config.rewards and config.algo == "dmc":
        unused_names.append("rewards")
    if unused_names:
        raise UserError(
            f"{config.algo} does not use {unused_names[0]}; remove it, or change --algo"
        )


def _check_opponent(config: TrainConfig) -> None:
    if config.is_off_policy and normalize_name(config.opponent or "") == "league":
        raise UserError(f"--opponent league requires ppo or mappo, not {config.algo}")
    if config.algo == "dmc" and is_self_play(config.opponent):
        raise UserError(
            "dmc always trains by self-play, and --opponent names its evaluation opponent; "
            f"remove --opponent {config.opponent}"
        )
    if not sum(config.league):
        raise UserError("the three values of league cannot all be 0")


def _check_workers(config: TrainConfig, game: Game) -> None:
    if not is_local_cluster(config.ray_address) and not config.workers:
        raise UserError("--ray-address requires --workers")
    simulators = game.list_simulators(config.options)
    required_count = max(config.workers, 1)
    has_duplicates = len(set(simulators)) < len(simulators)
    if simulators and (has_duplicates or len(simulators) != required_count):
        raise UserError(
            f"each worker needs a separate simulator; list {required_count}, "
            f"not {', '.join(simulators)}"
        )


def _check_curriculum(config: TrainConfig, tasks: Sequence[Task]) -> None:
    stage_count = sum(task.promotion_threshold is not None for task in tasks)
    has_default_stage_budget = config.stage_budget == SETTING_FIELDS["stage_budget"].default
    if stage_count == 0 and (config.start_stage or not has_default_stage_budget):
        raise UserError(
            "--start-stage and --stage-budget apply only to the curriculum; remove them, or "
            "give no scenario or opponent"
        )
    if config.start_stage > stage_count:
        raise UserError(f"start_stage must be from 0 to {stage_count}, not {config.start_stage}")


def _check_network(config: TrainConfig, tasks: Sequence[Task]) -> None:
    architecture_sources = [
        name for name in ("init", "rnn_hidden_size", "network") if getattr(config, name)
    ]
    if config.algo != "dmc" and len(architecture_sources) > 1:
        raise UserError(
            f"{' and '.join(architecture_sources)} each determine the architecture; give only one"
        )
    if config.parameter_sharing != "shared" and (config.network or len(tasks) > 1):
        raise UserError(
            f"parameter_sharing {config.parameter_sharing} requires a single scenario and the "
            "built-in network"
        )
    # With PPO, only a custom actor has a separate critic.
    has_unused_critic_rate = config.critic_learning_rate is not None and config.network is None
    if config.algo == "ppo" and (config.critic != "agent" or has_unused_critic_rate):
        raise UserError(
            "--critic and --critic-learning-rate require a separate critic; add --algo mappo"
        )
