"""Finds a game by name: built in, registered, or imported from `package.module:attribute`."""

import sys
from importlib import import_module
from pathlib import Path
from typing import Any

from .common.errors import UserError, match_choice, normalize_name
from .envs.base import Env, is_external_game
from .game import Game, Options

BUILTIN_GAMES = ("air", "spread", "micro", "prey", "tag", "doudizhu", "drones")

_registered_games: dict[str, Game] = {}


def register(game: Game) -> Game:
    """Make a user's game available under `game.name`, and return it."""
    if game.name in BUILTIN_GAMES:
        raise UserError(f"{game.name} is a built-in game; give yours another name")
    _registered_games[game.name] = game
    return game


def list_games() -> list[str]:
    """Return the built-in and registered names, whose lookup imports no user code.

    A name that was read from a file must be in this list before it is passed to `find_game`.
    """
    return [*BUILTIN_GAMES, *_registered_games]


def find_game(name: str) -> Game:
    """Return the game `name`. A `module:attribute` name is imported and registered on first use."""
    if is_external_game(str(name)) and name not in _registered_games:
        _registered_games[name] = register(_import_game(name))
    if name not in _registered_games:
        name = match_choice(name, list_games(), "game")
    if name in _registered_games:
        return _registered_games[name]
    return import_module(f".{name}", __package__).GAME


def get_canonical_name(name: str) -> str:
    """Return the exact spelling of `name`. An external game keeps the name that imports it."""
    return name if is_external_game(name) else find_game(name).name


def _import_game(name: str) -> Game:
    """Import `module:attribute`, which is a `Game` or a factory of PettingZoo envs."""
    module_name, _, attribute_name = name.partition(":")
    working_directory = str(Path.cwd())
    if working_directory not in sys.path:
        # `python -m` also searches it, but appending it means that it shadows no package.
        sys.path.append(working_directory)
    try:
        attribute = getattr(import_module(module_name.strip()), attribute_name.strip())
    except (ImportError, AttributeError, ValueError, TypeError) as error:
        raise UserError(f"cannot import {name}: {error}") from None
    if isinstance(attribute, Game):
        return attribute
    from .external.game import create_external_game  # PettingZoo is slow to import

    return create_external_game(name, attribute)


def make(
    game: str,
    num_envs: int = 1,
    seed: int = 0,
    threads: int | None = None,
    *,
    device: Any = None,
    **options: Any,
) -> Any:
    """Create a batch of `num_envs` envs of `game`, which uses all cores unless `threads` is given.

    The result is an `Env`, or for Dou Dizhu a `DoudizhuEnv`. With `device="cuda"`, or a CUDA
    `torch.device`, it is a `DeviceEnv`, which takes and returns tensors on that GPU.
    """
    game_spec = find_game(game)
    options = game_spec.add_declared_defaults(options)
    if device is not None and is_external_game(game_spec.name):
        options["device"] = device  # an external factory has its own meaning for it
    elif device is not None and normalize_name(str(device)) != "cpu":
        return _make_cuda_env(game_spec, device, num_envs, seed, options)
    env = game_spec.make(num_envs, seed, threads, **options)
    if env.layout.game != game_spec.name:
        raise UserError(
            f"the game {game_spec.name} has a layout for {env.layout.game}; "
            "give the Game and the Layout the same name"
        )
    return env


def _make_cuda_env(game: Game, device: Any, num_envs: int, seed: int, options: Options) -> Env:
    if not game.has_cuda_kernels or game.list_simulators(options):
        raise UserError(f"this game of {game.name} runs only on the CPU; use the device cpu")
    from .common.cuda import resolve_cuda_device  # these import torch
    from .envs.device_env import create_device_env

    return create_device_env(game.make, resolve_cuda_device(device), num_envs, seed, **options)


def make_simultaneous(
    game: str, num_envs: int = 1, seed: int = 0, threads: int | None = None, **options: Any
) -> Env:
    """Call `make`, but refuse a turn-based game."""
    if find_game(game).turn_based:
        raise UserError(f"{game} is played in turns; use furball.adapters.aec_env")
    return make(game, num_envs, seed, threads, **options)
