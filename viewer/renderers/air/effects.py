"""Draws transient effects: trails, smoke, tracers, missiles, bombs, decoys and explosions."""

import numpy as np

from ...graphics import colors
from ...graphics.canvas import Canvas
from ...graphics.colors import blend_colors
from ...graphics.scene import Scene, get_points, get_unit_point
from .units import LOW_HEALTH_FRACTION
from .visibility import FOG_OVERLAY

# Durations in env steps.
TRAIL_STEPS = 42
DAMAGE_SMOKE_STEPS = 8
MISSILE_SMOKE_STEPS = 12
DECOY_STEPS = 9
EXPLOSION_STEPS = 12

# A trail fades in segments of constant alpha.
TRAIL_SEGMENT_COUNT = 7
THUMBNAIL_TRAIL_SEGMENT_COUNT = 2
TRACER_LENGTH = 30  # meters
TRACER_SPACING = 90  # meters
MAX_GUN_DAMAGE = 15  # hit points in one step; a larger hit is drawn as an explosion
FIRE_COLOR = (255, 140, 40)
SMOKE_COLOR = (30, 28, 28)
DECOY_DIRECTIONS = np.array([-0.3 + 1j, -1, -0.3 - 1j])  # relative to the aircraft's heading
# Nine sparks of increasing length, spaced by the golden angle.
SPARK_OFFSETS = np.exp(2j * np.pi * np.arange(9) * 0.382) * np.linspace(0.6, 1.3, 9)


def draw_trails(canvas: Canvas, scene: Scene, unit_alphas: np.ndarray) -> None:
    frame = scene.frame
    trails = scene.get_point_history(TRAIL_STEPS)
    trails[-1] = scene.interpolate_points()
    if FOG_OVERLAY in scene.overlays:
        _truncate_undetected_trails(scene, trails)
    trail_pixels = canvas.to_pixels(trails[::-1].T)  # [unit][age]
    segment_count = THUMBNAIL_TRAIL_SEGMENT_COUNT if canvas.is_thumbnail else TRAIL_SEGMENT_COUNT
    segment_steps = TRAIL_STEPS // segment_count
    was_alive = scene.get_history("alive", TRAIL_STEPS)[0]
    is_damaged = frame["alive"] & (frame["health"] < LOW_HEALTH_FRACTION * frame["hit_points"])
    for unit_index in np.flatnonzero(frame["flies"] & was_alive & (unit_alphas > 0)):
        color = colors.TEAM_COLORS[frame["team"][unit_index]]
        pixels = trail_pixels[unit_index]
        for age in range(0, TRAIL_STEPS, segment_steps):
            alpha = 0.75 * unit_alphas[unit_index] * (1 - age / TRAIL_STEPS)
            segment = pixels[age : age + segment_steps + 1]
            canvas.draw_path(segment, color, alpha, is_bold=age < TRAIL_STEPS / 2)
        if is_damaged[unit_index]:
            for age, pixel in enumerate(pixels[1 : 1 + DAMAGE_SMOKE_STEPS]):
                radius = (4 + age) * canvas.symbol_scale
                canvas.draw_glow(pixel, radius, SMOKE_COLOR, alpha=0.6 - age / 15)
    if not canvas.is_thumbnail:
        _draw_missile_smoke(canvas, scene, unit_alphas)


def _truncate_undetected_trails(scene: Scene, trails: np.ndarray) -> None:
    """Edit `trails` in place, so that an enemy's trail starts where its current track began."""
    observer_index = scene.selected_index
    teams = scene.frame["team"]
    is_enemy = (teams != teams[observer_index]) & scene.frame["alive"][observer_index]
    is_tracked = scene.get_history("known", TRAIL_STEPS)[:, observer_index].astype(bool)
    is_hidden = ~is_tracked & is_enemy
    for index in reversed(range(len(trails) - 1)):
        is_hidden[index] |= is_hidden[index + 1]
        trails[index] = np.where(is_hidden[index], trails[index + 1], trails[index])


def _interpolate_missile_positions(scene: Scene) -> np.ndarray:
    """Return `[unit, missile]` positions. A missile launched in this step starts at its unit."""
    launch_positions = get_points(scene.previous_frame)[:, None]
    end_positions = get_points(scene.frame, "missile_")
    is_new = scene.frame["missile_fuel"] > scene.previous_frame["missile_fuel"]
    new_positions = launch_positions + (end_positions - launch_positions) * scene.blend_fraction
    return np.where(is_new, new_positions, scene.interpolate_points("missile_"))


def _draw_missile_smoke(canvas: Canvas, scene: Scene, unit_alphas: np.ndarray) -> None:
    fuel = scene.get_history("missile_fuel", MISSILE_SMOKE_STEPS)
    trails = scene.get_point_history(MISSILE_SMOKE_STEPS, "missile_")
    trails[-1] = _interpolate_missile_positions(scene)
    # The axes are [step, unit, missile].
    has_smoke = (fuel[1:] > 0) & (fuel[1:] < fuel[:-1]) & (unit_alphas > 0)[:, None]
    segments = canvas.to_pixels(np.stack([trails[:-1][has_smoke], trails[1:][has_smoke]], axis=1))
    step_indices = has_smoke.nonzero()[0]
    ages = scene.time - scene.frame_index + len(has_smoke) - 1 - step_indices
    for segment, age in zip(segments, ages.tolist(), strict=True):
        alpha = 0.6 * (1 - age / MISSILE_SMOKE_STEPS)
        canvas.draw_path(segment, colors.WHITE, alpha, is_bold=age < MISSILE_SMOKE_STEPS / 2)


def draw_weapons(canvas: Canvas, scene: Scene, unit_alphas: np.ndarray) -> None:
    """Draw the weapons of the visible units, and any missile that targets the selected unit."""
    is_visible = unit_alphas > 0
    if not scene.is_after_last_frame:
        _draw_tracers(canvas, scene, is_visible)
        _draw_missiles(canvas, scene, is_visible)
        _draw_falling_bombs(canvas, scene, is_visible)
    _draw_decoys(canvas, scene, is_visible)


def _draw_tracers(canvas: Canvas, scene: Scene, is_visible: np.ndarray) -> None:
    frame = scene.frame
    positions = scene.interpolate_points()
    for unit_index in np.flatnonzero(np.logical_and(frame["fired"], is_visible)).tolist():
        aim_direction = get_unit_point(frame, unit_index, "aim_")
        # The tracers move outward over time, with a different phase for each unit.
        first_distance = 25 + (scene.time * 37 + unit_index * 20) % TRACER_SPACING
        max_distance = float(frame["gun_range"][unit_index]) - TRACER_LENGTH
        start_distances = np.arange(first_distance, max_distance, TRACER_SPACING)
        offsets = aim_direction * (start_distances[:, None] + [0, TRACER_LENGTH])
        for tracer in canvas.to_pixels(positions[unit_index] + offsets):
            canvas.draw_path(tracer, colors.GOLD, is_bold=True)


def _draw_missiles(canvas: Canvas, scene: Scene, is_visible: np.ndarray) -> None:
    frame = scene.frame
    is_incoming = frame["missile_target"] == scene.selected_index
    is_drawn = (frame["missile_fuel"] > 0) & (is_visible[:, None] | is_incoming)
    headings = get_points(frame, "missile_d")[is_drawn]
    length = 8 * canvas.symbol_scale / canvas.scale
    noses = _interpolate_missile_positions(scene)[is_drawn, None]
    bodies = canvas.to_pixels(noses - headings[:, None] * [0, length])
    for (nose, tail), target_index in zip(bodies, frame["missile_target"][is_drawn], strict=True):
        has_target = target_index >= 0
        color = colors.WHITE if has_target else colors.LIGHT_GRAY
        canvas.draw_path([nose, tail], color, is_bold=True)
        canvas.draw_glow(tail, 4 * canvas.symbol_scale, colors.GOLD, alpha=1 if has_target else 0.3)


def _draw_falling_bombs(canvas: Canvas, scene: Scene, is_visible: np.ndarray) -> None:
    """Draw a ring around each impact point, which shrinks as the bomb falls."""
    frame = scene.frame
    for unit_index in np.flatnonzero(np.logical_and(frame["bomb_fall"], is_visible)).tolist():
        remaining_steps = frame["bomb_fall"][unit_index] + 1 - scene.blend_fraction
        impact_point = get_unit_point(frame, unit_index, "bomb_")
        canvas.draw_ring(impact_point, 6 * canvas.symbol_scale * remaining_steps, colors.GOLD)


def _draw_decoys(canvas: Canvas, scene: Scene, is_visible: np.ndarray) -> None:
    positions = scene.get_point_history(DECOY_STEPS)
    headings = scene.get_point_history(DECOY_STEPS, "d")
    releases = np.logical_and(scene.get_history("decoyed", DECOY_STEPS), is_visible)
    for age, history_index, unit_index in scene.list_events(releases):
        offsets = DECOY_DIRECTIONS * headings[history_index, unit_index] * 16 * age**0.6
        brightness = 1 - age / DECOY_STEPS
        for pixel in canvas.to_pixels(positions[history_index, unit_index] + offsets):
            canvas.draw_glow(pixel, 8 * canvas.symbol_scale, colors.GOLD, alpha=0.7 * brightness)
            canvas.draw_glow(pixel, 3 * canvas.symbol_scale, colors.WHITE, alpha=2 * brightness)


def draw_explosions(canvas: Canvas, scene: Scene, unit_alphas: np.ndarray) -> None:
    """Draw an explosion for each heavy hit, destroyed unit and bomb impact."""
    positions = scene.get_point_history(EXPLOSION_STEPS)
    heavy_hits = (scene.get_history("taken", EXPLOSION_STEPS) > MAX_GUN_DAMAGE) & (unit_alphas > 0)
    _draw_explosion_events(canvas, scene, heavy_hits, positions, 17 * canvas.symbol_scale)

    kills = scene.get_history("destroyed", EXPLOSION_STEPS)
    _draw_explosion_events(canvas, scene, kills, positions, 34 * canvas.symbol_scale)

    fall_steps = scene.get_history("bomb_fall", EXPLOSION_STEPS)
    impacts = np.concatenate([np.zeros_like(fall_steps[:1], bool), fall_steps[:-1] == 1])
    impact_points = scene.get_point_history(EXPLOSION_STEPS, "bomb_")
    blast_radius = float(scene.frame["bomb_radius"] * canvas.scale)
    _draw_explosion_events(canvas, scene, impacts, impact_points, blast_radius)


def _draw_explosion_events(
    canvas: Canvas, scene: Scene, event_history: np.ndarray, points: np.ndarray, pixel_radius: float
) -> None:
    for event in scene.list_events(event_history):
        if event.age < EXPLOSION_STEPS:
            center = points[event.history_index, event.unit_index]
            _draw_explosion(canvas, center, pixel_radius, event.age / EXPLOSION_STEPS)


def _draw_explosion(canvas: Canvas, center: complex, pixel_radius: float, progress: float) -> None:
    """Draw smoke, fire, a flash and sparks. `progress` goes from 0 to 1 as the explosion fades."""
    pixel = canvas.to_pixels(center)
    fire_radius = pixel_radius * (0.4 + 0.6 * progress**0.4)
    flash_color = blend_colors(colors.GOLD, colors.WHITE, 0.6)
    canvas.draw_glow(pixel, 1.2 * fire_radius, colors.BACKGROUND, alpha=0.6 * (1 - progress))
    canvas.draw_glow(pixel, fire_radius, FIRE_COLOR, alpha=1.3 - 1.8 * progress)
    canvas.draw_glow(pixel, 0.6 * fire_radius, flash_color, alpha=1.5 - 3.5 * progress)
    sparks = SPARK_OFFSETS[:, None] * [1, 1.2] * (0.3 + progress**0.6) * pixel_radius / canvas.scale
    for spark in canvas.to_pixels(center + sparks):
        canvas.draw_path(spark, colors.GOLD, alpha=1 - progress)
