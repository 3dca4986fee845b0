"""`furball compile`: fills the kernel cache ahead of time."""

from pathlib import Path
from typing import Literal

from ...core.common.console import print_progress
from ...core.common.errors import UserError
from ...core.common.files import expand_path, write_atomically
from ...core.game import Game
from ...core.registry import BUILTIN_GAMES, find_game
from ..common import JsonFlag, print_json


def compile_kernels(
    game: str | None = None,
    /,
    *,
    device: Literal["cpu", "cuda"] = "cpu",
    out: Path | None = None,
    as_json: JsonFlag = False,
) -> None:
    """Compile a game's kernels into the cache, so that later commands start without compiling.

    Parameters
    ----------
    game
        The game to compile. The default is every built-in game that runs on the device.
    device
        The device to compile for. cuda needs neither a GPU nor the CUDA toolkit.
    out
        With --device cuda, also write each kernel to a .ptx file in this directory.
    """
    from ...core.compilation import compile_cpu_kernels, compile_cuda_kernels

    if out is not None and device != "cuda":
        raise UserError("--out writes PTX files for a GPU; add --device cuda")
    if out is not None:
        expand_path(out).mkdir(parents=True, exist_ok=True)  # fails before the slow part
    games = _list_games(game, device)
    ptx_paths = []
    for game_spec in games:
        print_progress(f"Compiling {game_spec.name} for {device}")
        if device == "cpu":
            compile_cpu_kernels(game_spec)
            continue
        ptx_by_name = compile_cuda_kernels(game_spec)
        if out is not None:
            ptx_paths += _write_ptx_files(ptx_by_name, out)
    game_names = [game_spec.name for game_spec in games]
    ptx_paths = sorted(set(ptx_paths))  # games share some kernels
    if as_json:
        print_json({"games": game_names, "device": device, "files": ptx_paths})
        return
    print(f"Compiled {', '.join(game_names)} for {device}")
    if out is not None:
        print(f"Saved {len(ptx_paths)} PTX files in {out}")


def _list_games(name: str | None, device: str) -> list[Game]:
    games = [find_game(name)] if name else [find_game(name) for name in BUILTIN_GAMES]
    supported_games = [game for game in games if device == "cpu" or game.has_cuda_kernels]
    if not supported_games:
        raise UserError(f"{name} runs only on the CPU; omit --device cuda")
    return supported_games


def _write_ptx_files(ptx_by_name: dict[str, bytes], output_directory: Path) -> list[Path]:
    paths = []
    for name, ptx in ptx_by_name.items():
        paths.append(output_directory / f"{name}.ptx")
        with write_atomically(paths[-1]) as temporary_path:
            temporary_path.write_bytes(ptx)
    return paths
