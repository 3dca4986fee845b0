"""Draws sensor state: radar, lines of sight, the data link and the selected aircraft's tracks."""

import numpy as np

from ...graphics import colors
from ...graphics.canvas import Canvas
from ...graphics.scene import Scene, get_points, get_unit_point
from ...graphics.text import render_text
from .visibility import (
    FOG_OVERLAY,
    KNOWLEDGE_OVERLAY,
    VISIBLE_TRACK_FRESHNESS,
    is_selected_unit_observing,
    is_visibility_limited,
)

OVERLAY_DESCRIPTIONS = {
    "radar": "radar cones",
    "sight": "blocked sight lines",
    "link": "the data link",
    KNOWLEDGE_OVERLAY: "what the selected aircraft knows",
}
MAX_SIGHT_LINE_AIRCRAFT = 8  # with more, only the selected unit's lines of sight are drawn
RADAR_ARC_POINT_COUNT = 13
THREAT_ARROW_VERTICES = np.array([52, 38 + 9j, 38 - 9j])  # pixels from the aircraft, facing east


def draw_overlays(canvas: Canvas, scene: Scene, unit_alphas: np.ndarray) -> None:
    positions = scene.interpolate_points()
    is_visible = scene.frame["alive"] & (unit_alphas > 0)
    if not scene.frame["over"]:
        if "radar" in scene.overlays:
            _draw_radar_coverage(canvas, scene, positions, is_visible)
        if "sight" in scene.overlays:
            _draw_blocked_sight_lines(canvas, scene, positions, is_visible)
        if "link" in scene.overlays:
            _draw_data_link(canvas, scene, positions, is_visible)
    if is_visibility_limited(scene):
        _draw_stale_tracks(canvas, scene, positions)
    if FOG_OVERLAY in scene.overlays:
        _draw_flight_aids(canvas, scene, positions)


def _compute_radar_arc(scene: Scene) -> np.ndarray:
    """Return unit vectors across the radar beam, relative to the look direction."""
    return np.exp(1j * scene.frame["beam"] * np.linspace(-1, 1, RADAR_ARC_POINT_COUNT))


def _draw_radar_coverage(
    canvas: Canvas, scene: Scene, positions: np.ndarray, is_visible: np.ndarray
) -> None:
    frame = scene.frame
    unit_colors = [colors.TEAM_COLORS[team_index] for team_index in frame["team"]]
    headings = scene.interpolate_points("d")
    look_directions = headings * (frame["look_ahead"] + 1j * frame["look_left"])
    arcs = look_directions[:, None] * _compute_radar_arc(scene) * frame["sensor_range"][:, None]
    cones = positions[:, None] + np.pad(arcs, ((0, 0), (1, 1)))  # the padding is the apex
    aircraft_indices = np.flatnonzero(is_visible & frame["flies"])
    for unit_index in aircraft_indices:
        canvas.fill_polygon(cones[unit_index], unit_colors[unit_index], alpha=0.1)
    for unit_index in aircraft_indices:
        canvas.draw_path(canvas.to_pixels(cones[unit_index]), unit_colors[unit_index], alpha=0.35)

    omnidirectional_radii = frame["sensor_range"] * frame["all_round"] * canvas.scale
    for unit_index in np.flatnonzero(is_visible & (omnidirectional_radii > 0)):
        if unit_index == scene.selected_index or not frame["flies"][unit_index]:
            radius = omnidirectional_radii[unit_index]
            canvas.draw_ring(positions[unit_index], radius, unit_colors[unit_index], alpha=0.35)


def _draw_blocked_sight_lines(
    canvas: Canvas, scene: Scene, positions: np.ndarray, is_visible: np.ndarray
) -> None:
    frame = scene.frame
    is_aircraft = is_visible & frame["flies"]
    is_selected = np.arange(len(is_aircraft)) == scene.selected_index
    # These three masks have the axes [observer, other unit].
    is_enemy = frame["team"] != frame["team"][:, None]
    is_blocked = ~frame["in_sight"] & is_enemy & is_visible[:, None]
    is_included = is_selected[:, None] & is_visible & (is_aircraft | is_aircraft[:, None])
    if is_aircraft.sum() <= MAX_SIGHT_LINE_AIRCRAFT:
        is_included |= np.triu(is_aircraft[:, None] & is_aircraft) & ~is_selected
    for observer_index, other_index in np.argwhere(is_included & is_blocked).tolist():
        start, end = positions[observer_index], positions[other_index]
        alpha = 0.8 if is_selected[observer_index] else 0.4
        canvas.draw_dashed_line(start, end, colors.WHITE, alpha)


def _draw_data_link(
    canvas: Canvas, scene: Scene, positions: np.ndarray, is_visible: np.ndarray
) -> None:
    """Draw a solid line to each receiver of a report, and a dashed line to the reported unit."""
    frame = scene.frame
    # These three masks have the axes [sender, reported unit].
    is_shared = frame["shared"][:, None] == np.arange(len(positions))
    is_relayed = frame["relays"][:, None] & (frame["known"] == 1)
    is_reported = (is_shared | is_relayed) & is_visible[:, None]
    for sender_index in np.flatnonzero(is_reported.any(axis=1)):
        team_index = frame["team"][sender_index]
        color = colors.TEAM_COLORS[team_index]
        sender_position = positions[sender_index]
        is_receiver = is_visible & frame["flies"] & (frame["team"] == team_index)
        for position in positions[is_receiver]:
            canvas.draw_path(canvas.to_pixels([sender_position, position]), color, alpha=0.4)
        for position in positions[is_reported[sender_index] & is_visible]:
            canvas.draw_dashed_line(sender_position, position, color, alpha=0.7)


def _draw_stale_tracks(canvas: Canvas, scene: Scene, positions: np.ndarray) -> None:
    """Mark the selected unit's position estimate of each aircraft that it no longer detects."""
    frame = scene.frame
    observer_index = scene.selected_index
    freshness = frame["known"][observer_index]
    # A new track has no previous position to interpolate from.
    estimates = np.where(
        scene.previous_frame["known"][observer_index] > 0,
        scene.interpolate_points("known_")[observer_index],
        get_points(frame, "known_")[observer_index],
    )
    is_stale = (freshness > 0) & (freshness <= VISIBLE_TRACK_FRESHNESS) & frame["flies"]
    for unit_index in np.flatnonzero(is_stale):
        estimate = estimates[unit_index]
        alpha = 0.3 + 0.7 * freshness[unit_index]
        canvas.draw_ring(estimate, 13 * canvas.symbol_scale, colors.WHITE, alpha)
        label = render_text("?", round(15 * canvas.symbol_scale), colors.WHITE, is_bold=True)
        canvas.draw_sprite(label, canvas.to_pixels(estimate))
        if KNOWLEDGE_OVERLAY in scene.overlays:
            canvas.draw_dashed_line(estimate, positions[unit_index], colors.WHITE, alpha=0.7)


def _draw_flight_aids(canvas: Canvas, scene: Scene, positions: np.ndarray) -> None:
    """For manual control, draw the map boundary, radar cone, gun sight and missile warning."""
    frame = scene.frame
    unit_index = scene.selected_index
    boundary = frame["turn_back"] * (1 + 1j) * 1j ** np.arange(5)
    canvas.draw_path(canvas.to_pixels(boundary), colors.WHITE, alpha=0.2)
    if not is_selected_unit_observing(scene):
        return

    position = positions[unit_index]
    heading = scene.interpolate_points("d")[unit_index]
    look_rotation = complex(frame["look_ahead"][unit_index], frame["look_left"][unit_index])
    arc = heading * look_rotation * _compute_radar_arc(scene) * frame["sensor_range"][unit_index]
    canvas.fill_polygon(np.append(position + arc, position), colors.WHITE, alpha=0.06)

    gun_sight = position + heading * frame["gun_range"][unit_index]
    canvas.draw_ring(gun_sight, 4 * canvas.symbol_scale, colors.WHITE, alpha=0.8)

    if frame["threat_time"][unit_index] > 0:
        threat_offset = get_unit_point(frame, unit_index, "threat_") - position
        arrow = THREAT_ARROW_VERTICES * threat_offset / max(abs(threat_offset), 1)
        vertices = position + arrow * canvas.symbol_scale / canvas.scale
        canvas.fill_polygon(vertices, colors.GOLD, alpha=1)
