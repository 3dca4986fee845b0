"""Loads a policy by name: a scripted or pretrained policy, a run, a saved policy or a file."""

from functools import partial
from os import PathLike, fspath
from pathlib import Path
from typing import NamedTuple

import numpy as np

from .common.errors import UserError, match_choice, normalize_name
from .common.files import expand_path
from .common.validation import Seed, validate_value
from .envs.base import Layout, is_external_game
from .game import Options
from .policies.base import Policy, RandomPolicy, is_same_game
from .policies.layout_dispatch import LayoutDispatchPolicy
from .policies.neural import NeuralPolicy, build_policy
from .registry import BUILTIN_GAMES, find_game, list_games
from .storage.policy_file import PolicyHeader, read_policy_file
from .storage.run_directory import (
    POLICY_FILE,
    find_named_path,
    find_saved_policy,
    format_explicit_path,
    is_policy_path,
    list_runs,
    list_saved_policy_names,
    read_config,
    split_run_name,
)

DEFAULT_GAME = "air"  # of a policy name without a `GAME/` prefix


class PolicyInfo(NamedTuple):
    """One row of `furball list models`."""

    name: str
    is_usable: bool
    detail: str  # a summary, or the reason why the policy is not usable

    def to_json(self) -> dict[str, str | bool]:
        return {"name": self.name, "usable": self.is_usable, "detail": self.detail}


class _GamePolicyName(NamedTuple):
    """A scripted or pretrained policy, which belongs to a game."""

    game: str
    name: str


def load_policy(name: str | PathLike[str], seed: int = 0, game: str | None = None) -> Policy:
    """Load a policy that samples its actions with `seed`.

    `name` is `GAME/POLICY`, a policy file, a run, or one of a run's saved policies as `RUN@STEP` or
    `RUN@stage3`. If `game` is given, a policy for another game is refused. A name without a prefix
    is looked up in `game`, by default air.

    A name that is both a game's policy and a user's run is refused, unless `game` is given. Then
    it is the game's policy, as where a scenario or a league names it; see `check_policy_name`.
    """
    if game is None:
        check_policy_name(name)
    source = _find_policy_source(name, game)
    if isinstance(source, Path):
        policy, _ = load_policy_file(source, game)
    else:
        game_spec = find_game(source.game)
        create_policy = partial(_create_game_policy, game_spec.name, source.name)
        policy = LayoutDispatchPolicy(create_policy, game_spec.layouts)
        if len(game_spec.layouts) == 1:
            policy = policy.fitted(game_spec.layouts[0])
    policy.rng = np.random.default_rng(validate_value(seed, Seed, "seed"))
    return policy


def load_policy_file(path: Path, game: str | None = None) -> tuple[NeuralPolicy, PolicyHeader]:
    """Load a policy for the current version of its game, which must be `game` if that is given."""
    try:
        header, arrays = read_policy_file(path)
        layout = header.layout
        _check_layout(layout, game)
        turn_based = find_game(layout.game).turn_based if layout.game in BUILTIN_GAMES else None
        if turn_based:
            return turn_based.build_policy(layout, header.layers, arrays), header
        return build_policy(layout, header.layers, arrays, header.roles, header.is_greedy), header
    except UserError as error:
        raise UserError(f"cannot use {path}: {error}") from None


def _check_layout(layout: Layout, game: str | None) -> None:
    """Raise unless `layout`, which was read from a file, is valid for `game` as it is now."""
    expected_game = find_game(game).name if game else layout.game
    if not is_same_game(layout.game, expected_game):
        raise UserError(f"it plays {layout.game!r}, not {expected_game}")
    game_layouts = find_game(layout.game).layouts if layout.game in list_games() else ()
    if not game_layouts:
        return
    default_layout = game_layouts[0]
    is_default = layout.features == default_layout.features and layout.heads == default_layout.heads
    if len(game_layouts) == 1 and not is_default:
        raise UserError(
            f"it was trained on another observation layout ({layout.description}); train it again"
        )
    if layout.version != default_layout.version:
        raise UserError(
            f"it plays version {layout.version} of {layout.game}, not {default_layout.version}; "
            "train it again"
        )


def _create_game_policy(game_name: str, name: str, layout: Layout) -> Policy:
    """Create a game's scripted or pretrained policy `name`, for an env with `layout`."""
    game = find_game(game_name)  # by name, because a `Game` cannot be pickled
    pretrained_path = list_pretrained_policies(game.name).get(name)
    if pretrained_path:
        return _load_pretrained_policy(pretrained_path, layout)
    # An external env that wraps the game has numbered features, so prefer the game's own layout.
    compatible_layouts = filter(layout.is_compatible, game.layouts)
    policy_layout = next(compatible_layouts, layout)
    if policy_layout.game != game.name:
        raise UserError(f"a policy for {game.name} cannot play {layout.game}")
    return game.scripted_policies.get(name, RandomPolicy)(policy_layout)


def _load_pretrained_policy(default_path: Path, layout: Layout) -> Policy:
    variant_paths = default_path.parent.glob(f"{default_path.stem}.*.safetensors")
    for path in (default_path, *variant_paths):
        policy, _ = load_policy_file(path)
        if policy.layout.is_compatible(layout):
            return policy
    default_policy, _ = load_policy_file(default_path)
    return default_policy.fitted(layout)  # raises an error that states the difference


def list_scripted_policies(game: str) -> list[str]:
    return list(dict.fromkeys(["random", *find_game(game).scripted_policies]))


def list_pretrained_policies(game: str) -> dict[str, Path]:
    """Return, by name, the files for the game's default options: `models/NAME.safetensors`.

    A variant for other options is `models/NAME.VARIANT.safetensors`.
    """
    if game not in BUILTIN_GAMES:
        return {}
    paths = sorted((Path(__file__).parent / game / "models").glob("*.safetensors"))
    return {path.stem: path for path in paths if "." not in path.stem}


def _list_game_policies(game: str) -> list[str]:
    return [*list_scripted_policies(game), *list_pretrained_policies(game)]


def _list_run_names() -> list[str]:
    return [run_directory.as_posix() for run_directory in list_runs()]


def list_policies(game: str | None = None) -> list[PolicyInfo]:
    """Describe the scripted and pretrained policies of `game` or of all games, then all runs."""
    names = []
    for game_name in [game] if game else BUILTIN_GAMES:
        names += [f"{game_name}/{name}" for name in _list_game_policies(game_name)]
    return [describe_policy(name, game) for name in (*names, *_list_run_names())]


def describe_policy(name: str, game: str | None = None) -> PolicyInfo:
    """Summarize the policy `name`. A failure to load it is returned instead of raised."""
    try:
        path = find_policy_file(name, game)
        if path is None:
            return PolicyInfo(name, is_usable=True, detail="scripted")
        _, header = load_policy_file(path, game)
    except UserError as error:
        return PolicyInfo(name, is_usable=False, detail=str(error))
    detail = f"{header.layout.game}, {header.training.get('steps', 0) / 1e6:,.1f}M steps"
    saved_names = list_saved_policy_names(path.parent)
    if saved_names:
        detail += f"; checkpoints @{saved_names[0]} to @{saved_names[-1]}"
    return PolicyInfo(name, is_usable=True, detail=detail)


def find_policy_file(name: str | PathLike[str], game: str | None = None) -> Path | None:
    """Return the file of the policy `name`, or None if it is scripted."""
    source = _find_policy_source(name, game)
    if isinstance(source, Path):
        return source
    return list_pretrained_policies(source.game).get(source.name)


def get_short_name(name: str) -> str:
    """Return the last part of `name`, or for a run's policy file the name of the run."""
    path = Path(name)
    short_name = path.parent.name if path.name == POLICY_FILE else path.name
    return short_name or name


def is_self_play(opponent: str | None) -> bool:
    """Return whether `opponent` means the learner's current or past policies."""
    return normalize_name(opponent or "") in ("self", "league")


def resolve_policy_name(name: str, game: str) -> str:
    """Return a name for the same policy that is valid in any working directory."""
    if is_self_play(name):
        return normalize_name(name)
    source = _find_policy_source(name, game)
    if isinstance(source, Path):
        return str(source.absolute())
    if source.game == find_game(game).name:
        return source.name
    return f"{source.game}/{source.name}"


def check_policy_name(name: object, game: str | None = None) -> None:
    """Raise a `UserError` if a user's `name` is both a game's policy and a run or a file."""
    if not isinstance(name, str):
        return
    source = _index_game_policies(game).get(normalize_name(name))
    user_path = find_user_policy(name) if source else None
    if source and user_path:
        builtin_name = source.name if "/" in name else f"{source.game}/{source.name}"
        raise UserError(
            f"{name!r} is ambiguous; write {builtin_name} for the game's policy, or "
            f"{format_explicit_path(user_path)} for yours"
        )


def is_game_policy(name: str, game: str) -> bool:
    """Return whether `name` is a scripted or pretrained policy that may play `game`."""
    return normalize_name(name) in _index_game_policies(game)


def find_user_policy(name: str | Path) -> Path | None:
    """Return the run directory or the file that `name` is, also under `runs`."""
    return find_named_path(name, is_policy_path)


def _find_policy_source(name: str | PathLike[str], game: str | None) -> Path | _GamePolicyName:
    """Resolve `name` to one of a game's policies or, failing that, to a user's file.

    A path object is never one of a game's policies.
    """
    game_policies = _index_game_policies(game)
    if isinstance(name, str) and normalize_name(name) in game_policies:
        return game_policies[normalize_name(name)]
    user_path = find_user_policy(name if isinstance(name, str) else Path(name))
    if user_path:
        return user_path if user_path.is_file() else user_path / POLICY_FILE
    name = fspath(name)
    run_directory, saved_name = split_run_name(name)
    if run_directory and saved_name:
        return find_saved_policy(run_directory, saved_name)
    path = expand_path(name)
    if path.is_dir():
        raise UserError(f"{path} holds no {POLICY_FILE}; name a run directory or a policy file")
    if path.suffix:
        raise UserError(f"there is no file {path}; `furball list models` lists the policies")
    exact_name = match_choice(name, [*game_policies, *_list_run_names()], "policy")
    return _find_policy_source(exact_name, game)


def _index_game_policies(game: str | None) -> dict[str, _GamePolicyName]:
    """Map each `GAME/POLICY` that may play `game`, and each `POLICY` of `game`, to its parts."""
    default_game = find_game(game).name if game else DEFAULT_GAME
    accepts_any_game = not game or is_external_game(default_game)
    prefixed_names = {}
    bare_names = {}
    for game_name in list_games() if accepts_any_game else [default_game]:
        for policy_name in _list_game_policies(game_name):
            source = _GamePolicyName(game_name, policy_name)
            prefixed_names[normalize_name(f"{game_name}/{policy_name}")] = source
            if game_name == default_game:
                bare_names[policy_name] = source
    return prefixed_names | bare_names


def read_run_options(run_directory: Path) -> Options:
    """Return a run's game options, without training's defaults and any external simulator."""
    config = read_config(run_directory)
    if config["game"] not in list_games():
        raise UserError(
            f"{run_directory} plays {config['game']}, and a run's files never choose code to run; "
            f"name the game yourself, with --policy {run_directory}"
        )
    game = find_game(config["game"])
    options = game.remove_simulator_option(config["options"])
    defaults = game.training.default_options.items()
    return {name: value for name, value in options.items() if (name, value) not in defaults}
