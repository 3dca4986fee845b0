"""Applies the defaults to a `TrainConfig`: section < algorithm < game < the user's settings."""

from typing import Any

from ...core.common.errors import UserError
from ...core.common.validation import validate_fields
from ...core.game import Game, Options, Task
from ...core.policy_loader import load_policy
from ...core.registry import BUILTIN_GAMES, find_game, get_canonical_name
from ...core.storage.migrations import reject_renamed_setting
from .constraints import check_constraints
from .fields import OFF_POLICY_ALGORITHMS, AlgorithmName
from .resolved import ResolvedConfig, get_resolved_config_type
from .sections import DMC_SHAPE_SETTINGS
from .train_config import SETTING_FIELDS, TrainConfig

DEFAULT_MINUTES = 10.0
OFF_POLICY_DEFAULTS = {
    "parameter_sharing": "agent",
    "width": 64,
    "rollout": 1024,
    "minibatch": 1024,
    "gamma": 0.95,
    "learning_rate": 0.001,
    "critic_learning_rate": 0.003,
}
# The observations and rewards of a game that is not built in may have any offset and scale.
USER_GAME_DEFAULTS = {"obs_normalization": "running"}
USER_GAME_OFF_POLICY_DEFAULTS = {"obs_normalization": "running", "reward_normalization": "running"}
# The rest of `Game.settings` is tuned for on-policy training, so DDPG and MADDPG ignore it.
ALGORITHM_INDEPENDENT_SETTINGS = ("algo", "minutes", "opponent")
MIN_DEFAULT_QUEUE = 2
MAX_DEFAULT_QUEUE = 8


def resolve_config(config: TrainConfig, game: Game | None = None) -> ResolvedConfig:
    """Return the complete settings of a run, or raise a `UserError` if they conflict.

    `game` defaults to the registered game that `config` names.
    """
    config = config.replace_settings()  # validates what `model_copy` may have changed
    game = game or find_game(config.game)
    options = game.add_declared_defaults(config.options)
    explicit_settings = config.get_explicit_settings()
    defaults = get_game_defaults(game, options, explicit_settings.get("algo"))
    if config.steps:
        del defaults["minutes"]
    if config.network:
        defaults.pop("parameter_sharing", None)
    if defaults["algo"] == "dmc":
        defaults |= _get_dmc_defaults(config)

    settings = defaults | explicit_settings
    settings["game"] = get_canonical_name(config.game)
    settings["options"] = game.add_declared_defaults(game.training.default_options | config.options)
    merged_config = TrainConfig(**settings)
    tasks = _select_tasks(merged_config, game)
    check_constraints(merged_config, game, tasks)
    return _split_into_sections(merged_config, tasks)


def get_game_defaults(
    game: Game, options: Options, algorithm: AlgorithmName | None
) -> dict[str, Any]:
    """Return the defaults that replace the sections', always with `algo` and `minutes`.

    If `algorithm` is None, they are those of the game's default algorithm.
    """
    defaults = {"algo": SETTING_FIELDS["algo"].default, "minutes": DEFAULT_MINUTES}
    is_user_game = game.name not in BUILTIN_GAMES
    if is_user_game:
        defaults |= USER_GAME_DEFAULTS
    defaults |= _validate_game_settings(game, game.settings(options))
    if algorithm is not None:
        defaults["algo"] = algorithm
    if defaults["algo"] not in OFF_POLICY_ALGORITHMS:
        return defaults
    defaults = {name: defaults[name] for name in ALGORITHM_INDEPENDENT_SETTINGS if name in defaults}
    if is_user_game:
        defaults |= USER_GAME_OFF_POLICY_DEFAULTS
    off_policy_settings = _validate_game_settings(game, game.training.off_policy_settings)
    return defaults | OFF_POLICY_DEFAULTS | off_policy_settings


def _validate_game_settings(game: Game, settings: dict[str, Any]) -> dict[str, Any]:
    try:
        for name in settings:
            reject_renamed_setting(name)
        return validate_fields(settings, TrainConfig)
    except UserError as error:
        raise UserError(f"Game.settings of {game.name}: {error}") from None


def _get_dmc_defaults(config: TrainConfig) -> dict[str, Any]:
    """Return the queue length for this machine, and the architecture of the `init` policy."""
    from ...kernels.cpu.threads import clamp_thread_count  # imports numba

    thread_count = 1 if config.workers else clamp_thread_count(config.threads)
    defaults = {"queue": min(max(thread_count // 2, MIN_DEFAULT_QUEUE), MAX_DEFAULT_QUEUE)}
    if config.init and not config.model_fields_set.issuperset(DMC_SHAPE_SETTINGS):
        initial_policy = load_policy(config.init, game=config.game)
        architecture = getattr(initial_policy, "architecture", None)  # a scripted policy has none
        if architecture is not None:
            defaults |= {name: getattr(architecture, name) for name in DMC_SHAPE_SETTINGS}
    return defaults


def _select_tasks(config: TrainConfig, game: Game) -> tuple[Task, ...]:
    """Return the game's curriculum, or the single scenario that the options describe."""
    if not config.opponent and not config.is_off_policy:
        curriculum_tasks = game.training.tasks(config.options)
        if curriculum_tasks:
            return tuple(curriculum_tasks)
    return (Task("scenario", config.options),)


def _split_into_sections(config: TrainConfig, tasks: tuple[Task, ...]) -> ResolvedConfig:
    config_type = get_resolved_config_type(config.algo)
    attributes: dict[str, Any] = {}
    for attribute, section_type in config_type.get_section_types().items():
        values = {name: getattr(config, name) for name in section_type.model_fields}
        attributes[attribute] = section_type.model_construct(**values)
    if config.network is not None:  # `check_constraints` allows it only with PPO
        attributes["network_factory"] = config.network
    return config_type(
        game=config.game, options=config.options, tasks=tasks, rewards=config.rewards, **attributes
    )
