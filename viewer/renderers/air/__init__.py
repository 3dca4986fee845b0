"""Renders the air game."""

from ...graphics.canvas import Canvas
from ...graphics.scene import GameRenderer, Scene
from . import effects, overlays, units
from .instruments import draw_kill_feed, draw_unit_panel
from .terrain import render_terrain
from .visibility import compute_unit_alphas


def draw_scene(canvas: Canvas, scene: Scene) -> None:
    unit_alphas = compute_unit_alphas(scene)
    canvas.draw_background(render_terrain(scene.frame, is_thumbnail=canvas.is_thumbnail))
    overlays.draw_overlays(canvas, scene, unit_alphas)
    canvas.composite_overlay()
    units.draw_wrecks(canvas, scene)
    units.draw_ground_units(canvas, scene, unit_alphas)
    effects.draw_trails(canvas, scene, unit_alphas)
    canvas.composite_overlay()
    units.draw_aircraft(canvas, scene, unit_alphas)
    effects.draw_weapons(canvas, scene, unit_alphas)
    effects.draw_explosions(canvas, scene, unit_alphas)
    if not canvas.is_thumbnail:
        units.draw_unit_markers(canvas, scene, unit_alphas)
        canvas.composite_overlay()
        draw_kill_feed(canvas.painter, scene)


RENDERER = GameRenderer(draw_scene, overlays.OVERLAY_DESCRIPTIONS, draw_unit_panel)
