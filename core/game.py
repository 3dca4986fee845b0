"""`Game` and its optional specs: the data through which a game describes itself."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import MISSING, dataclass, field, fields
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Generic, Protocol, TypeVar

import numpy as np
from pydantic import BaseModel

from .common.errors import normalize_name
from .common.state import Arrays
from .envs.base import MAX_ENV_COUNT, BatchedEnv, Layout, Snapshot
from .envs.episode_stats import EpisodeStats
from .envs.specs import EntityGroup, MirrorSymmetry
from .policies.base import Policy
from .policies.neural import NeuralPolicy
from .policies.numpy_network import Layer

Options = dict[str, Any]  # keyword arguments of `make`, by the field names of `Game.options`

# Receives `(env_indices, outcomes, returns)` of the episodes that ended in one step.
RecordEpisodesFn = Callable[[np.ndarray, np.ndarray, np.ndarray], None]

EnvT = TypeVar("EnvT", bound=BatchedEnv)
PolicyT = TypeVar("PolicyT", bound=Policy)


@dataclass(frozen=True)
class Task:
    """One scenario of a curriculum.

    Attributes:
        name: The task's name in metrics and reports.
        options: The game options of its envs.
        sampling_weight: Its relative frequency after the last stage is passed.
        promotion_threshold: The win rate that passes it, if it is a stage. Stages come first in
            the list of tasks, and the other tasks become active after the last stage.
    """

    name: str
    options: Options
    sampling_weight: float = 1.0
    promotion_threshold: float | None = None


@dataclass(frozen=True)
class Teacher:
    """The scripted policy, and the one action head of it, that behavior cloning imitates."""

    policy_name: str
    head_index: int


@dataclass(frozen=True, kw_only=True)
class TrainingSpec:
    """What the learner uses beyond the env and the default settings.

    Attributes:
        tasks: Returns the curriculum for the user's options; empty to train on those options only.
        league_opponents: The names of the scripted policies in the league.
        teacher: The target of behavior cloning.
        mirror: Given if the game is invariant under swapping left and right.
        default_options: Game options that training applies unless the user sets them.
        off_policy_settings: Default training settings for DDPG and MADDPG.
        noop_logits: The initial bias of choice 0 of each head.
        has_pooled_critic_state: Whether a centralized critic sees means over entities, whose size
            does not depend on the number of agents.
        has_truncation: Whether `Step.truncated` can be set. A rollout on a GPU then computes the
            value of `final_obs` in every step.
    """

    tasks: Callable[[Options], list[Task]] = lambda options: []
    league_opponents: tuple[str, ...] = ("random",)
    teacher: Teacher | None = None
    mirror: MirrorSymmetry | None = None
    default_options: Options = field(default_factory=dict)
    off_policy_settings: dict[str, Any] = field(default_factory=dict)
    noop_logits: tuple[float, ...] = ()
    has_pooled_critic_state: bool = False
    has_truncation: bool = True


@dataclass(frozen=True, kw_only=True)
class AssetSpec:
    """For a game whose options name assets, such as scenarios and maps, that may be users' files.

    Attributes:
        resolve_paths: Returns the options with absolute paths. Relative paths start from the given
            directory, or from the working directory if that is None.
        list_files: Returns the user's files that the options refer to, directly or indirectly.
        list_policies: Returns the policies that those files name, such as a scenario's opponent.
        topics: For each topic of `furball list`, a function that returns the rows of its table.
    """

    resolve_paths: Callable[[Options, Path | None], Options]
    list_files: Callable[[Options], list[Path]]
    list_policies: Callable[[Options], list[str]] = lambda options: []
    topics: Mapping[str, Callable[[], list[dict[str, Any]]]] = field(default_factory=dict)


class Inspector(Protocol):
    """Computes the actions of a live session, and describes them for the viewer.

    `step` is whatever the env's `reset` and `step` return.
    """

    actions: np.ndarray  # the argument of the next `env.step`
    labels: Snapshot  # constant arrays that are added to every frame

    def compute_actions(self, step: Any, /) -> None:
        """Write the policies' actions for `step` to `actions`."""
        ...

    def describe_choices(self, step: Any, env_index: int, /) -> Snapshot:
        """Return the arrays that show the available and the chosen actions in one env."""
        ...


@dataclass(frozen=True, kw_only=True)
class TurnBasedSpec(Generic[EnvT, PolicyT]):
    """The functions that replace the generic ones for a turn-based game, whose env is no `Env`.

    Attributes:
        build_policy: `(layout, layers, arrays)` builds the policy that a file holds.
        play_episodes: `(env, policies, team, episode_count, record_episodes)` plays `policies[0]`
            as `team`.
        compute_metrics: `(stats_by_team)` returns the game's own evaluation metrics.
        create_inspector: `(env, policies, seed, is_human_controlled)`, for a live session.
        create_action_fn: `(env, policy, pool_size)` returns a function from a turn to its actions,
            for benchmarks. Without a policy, it cycles through `pool_size` random draws.
    """

    build_policy: Callable[[Layout, tuple[Layer, ...], Arrays], NeuralPolicy]
    play_episodes: Callable[[EnvT, Sequence[PolicyT], int, int, RecordEpisodesFn], EpisodeStats]
    compute_metrics: Callable[[Sequence[EpisodeStats]], dict[str, float | None]]
    create_inspector: Callable[[EnvT, Sequence[PolicyT], int, bool], Inspector]
    create_action_fn: Callable[[EnvT, PolicyT | None, int], Callable[[Any], np.ndarray]]


@dataclass(frozen=True)
class NoOptions:
    """The options of a game that has none."""


@dataclass(frozen=True, kw_only=True)
class Game:
    """Everything that Furball knows about a game. A built-in game's package exports it as `GAME`.

    Attributes:
        name: The same name as in the env's `Layout`.
        make: `(num_envs, seed, threads, **options)` creates a batch of envs.
        description: One line for `furball list`.
        options: A dataclass or a pydantic model, whose fields become command-line flags.
        settings: Returns the default training settings for the given options.
        layouts: The layouts of the most common options, with the default first.
        has_cuda_kernels: Whether `make` gives a `KernelEnv`, and takes its `create_backend`.
        max_env_count: The largest batch that training and evaluation create.
        scripted_policies: The constructor of each scripted policy, by name.
        baseline_policies: The scripted policies against which a report rates runs.
        reward_options: The options that change only the reward, which runs are compared without.
        scenario_options: The options of which each one selects a whole scenario.
        default_scenario: The options that apply if none of `scenario_options` is given, where the
            `options` class does not declare them.
        simulator_option: The option that lists external simulators, each of which runs one env.
        get_team_size_options: Returns the options for that many agents per team, if there are any.
        get_entity_groups: Returns the entity structure of a layout's observation.
        training: The curriculum, the league and other inputs of the learner.
        assets: Given if options may name files.
        turn_based: Given if the agents act in turns.
    """

    name: str
    make: Callable[..., Any]
    description: str = ""
    options: type = NoOptions
    settings: Callable[[Options], dict[str, Any]] = lambda options: {}
    layouts: tuple[Layout, ...] = ()
    has_cuda_kernels: bool = False
    max_env_count: int = MAX_ENV_COUNT
    scripted_policies: dict[str, Callable[[Layout], Policy]] = field(default_factory=dict)
    baseline_policies: tuple[str, ...] = ()
    reward_options: tuple[str, ...] = ()
    scenario_options: tuple[str, ...] = ()
    default_scenario: Options = field(default_factory=dict)
    simulator_option: str = ""
    get_team_size_options: Callable[[int], Options] = lambda team_size: {}
    get_entity_groups: Callable[[Layout], tuple[EntityGroup, ...]] | None = None
    training: TrainingSpec = field(default_factory=TrainingSpec)
    assets: AssetSpec | None = None
    turn_based: TurnBasedSpec[Any, Any] | None = None

    def resolve_paths(self, options: Options, base_directory: Path | None = None) -> Options:
        """Return `options` with absolute paths, so that they are valid in any working directory."""
        return self.assets.resolve_paths(options, base_directory) if self.assets else options

    def list_files(self, options: Options) -> list[Path]:
        """Return the user's files that `options` refer to."""
        return self.assets.list_files(options) if self.assets else []

    def list_policies(self, options: Options) -> list[str]:
        """Return the policies that the user's files in `options` name."""
        return self.assets.list_policies(options) if self.assets else []

    def add_declared_defaults(self, options: Options) -> Options:
        """Add the defaults of a dataclass of options, which its env need not repeat."""
        if issubclass(self.options, BaseModel):
            return options
        defaults = _get_field_defaults(self.options)
        return {name: value for name, value in defaults.items() if value is not None} | options

    def describe_scenario(self, options: Options) -> str:
        """Name the scenario of `options` with the game's defaults, as in `stage 4, map urban`."""
        defaults = self.remove_reward_options(_get_field_defaults(self.options))
        if not any(options.get(name) is not None for name in self.scenario_options):
            defaults |= self.default_scenario
        has_simulator = bool(self.list_simulators(options))
        descriptions = []
        for name, value in merge_options(defaults, options).items():
            is_simulator_option = self.simulator_option and name.startswith(self.simulator_option)
            if value is None or (is_simulator_option and not has_simulator):
                continue
            if isinstance(value, dict):
                descriptions += [f"{name}.{key} {entry}" for key, entry in value.items()]
            elif value is True:
                descriptions.append(name)
            elif value is not False or defaults.get(name):
                descriptions.append(f"{name} {value}")
        return ", ".join(descriptions) or "default options"

    def list_simulators(self, options: Options) -> list[str]:
        """Return the addresses of the external simulators in `options`."""
        addresses = options.get(self.simulator_option)
        if addresses is None:
            return []
        return [address.strip() for address in str(addresses).split(",")]

    def remove_simulator_option(self, options: Options) -> Options:
        return {name: value for name, value in options.items() if name != self.simulator_option}

    def remove_reward_options(self, options: Options) -> Options:
        return {name: value for name, value in options.items() if name not in self.reward_options}

    def list_stages(self, options: Options) -> list[Task]:
        """Return the tasks of the curriculum that have a promotion threshold."""
        tasks = self.training.tasks(options)
        return [task for task in tasks if task.promotion_threshold is not None]

    def get_max_env_count(self, options: Options) -> int:
        return 1 if self.list_simulators(options) else self.max_env_count


def merge_options(defaults: Options, overrides: Options) -> Options:
    """Return `defaults` with `overrides`. Tables are merged by key, and None overrides nothing."""
    merged_options = dict(defaults)
    for name, value in overrides.items():
        default = defaults.get(name)
        if isinstance(default, dict) and isinstance(value, dict):
            overridden_keys = {normalize_name(key): key for key in default}
            merged_options[name] = default | {
                overridden_keys.get(normalize_name(key), key): entry for key, entry in value.items()
            }
        elif value is not None:
            merged_options[name] = value
    return merged_options


def _get_field_defaults(options_type: Any) -> Options:
    """Return the default of each field of a model or a dataclass, or None if it has none."""
    if issubclass(options_type, BaseModel):
        return {
            name: None if model_field.is_required() else model_field.get_default()
            for name, model_field in options_type.model_fields.items()
        }
    defaults = {}
    for option in fields(options_type):
        default = option.default if option.default_factory is MISSING else option.default_factory()
        defaults[option.name] = None if default is MISSING or not option.init else default
    return defaults


def import_lazily(path: str) -> Callable[..., Any]:
    """Return a proxy for the callable `module:name`, which imports the module when it is called.

    A `Game` refers to its kernels this way, so that loading a trained policy does not import numba.
    """

    def call_target(*arguments: Any, **keywords: Any) -> Any:
        return resolve_name(path)(*arguments, **keywords)

    return call_target
