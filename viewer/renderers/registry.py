"""Finds a game's renderer, and renders a scene with it."""

from functools import cache
from importlib import import_module
from importlib.util import find_spec

import pygame

from ...core.common.errors import UserError
from ...core.registry import BUILTIN_GAMES
from ..graphics.canvas import Camera, Canvas
from ..graphics.scene import GameRenderer, Scene

DEFAULT_RENDERER_MODULE = "particles"


@cache
def get_renderer(game: str) -> GameRenderer:
    """Return `RENDERER` from the module named after `game`, or else the particle renderer."""
    # `game` may come from a replay file, so only a built-in name may select a module.
    has_renderer = game in BUILTIN_GAMES and find_spec(f".{game}", __package__) is not None
    module_name = game if has_renderer else DEFAULT_RENDERER_MODULE
    return import_module(f".{module_name}", __package__).RENDERER


def render_scene(surface: pygame.Surface, scene: Scene, camera: Camera | None = None) -> Canvas:
    """Draw `scene` on `surface`, and return the canvas. The default camera shows the whole map."""
    game = scene.replay.game
    try:
        canvas = Canvas(surface, float(scene.frame["extent"]), camera or Camera())
        get_renderer(game).draw_scene(canvas, scene)
    except KeyError as error:
        raise UserError(f"cannot render {game}: its snapshot has no array {error}") from None
    canvas.composite_overlay()
    return canvas
