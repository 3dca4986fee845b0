"""Draws the air game's text: the selected unit's panel, and the kill feed."""

from typing import NamedTuple

import numpy as np

from ....core.air.manual_control import get_rejection_reason
from ....core.envs.base import Snapshot
from ...graphics import colors
from ...graphics.scene import Scene, get_points
from ...graphics.text import TEAM_NAMES, format_label
from ...graphics.ui_painter import PANEL_CONTENT_WIDTH, UiPainter
from .sprites import render_aircraft_sprite

GROUND_UNIT_PANEL_HEIGHT = 50
STATUS_ROW_HEIGHT = 23
KILL_FEED_STEPS = 70  # how long a kill stays in the feed
MAX_KILL_FEED_LINES = 6
# The snapshot array that holds the ammunition of each weapon command.
AMMUNITION_ARRAYS = {"gun": "rounds", "missile": "missiles", "bomb": "bombs", "decoy": "decoys"}
STATUS_COMMANDS = (*AMMUNITION_ARRAYS, "afterburner", "airbrake")


class StatusRow(NamedTuple):
    label: str
    ammunition: str
    status: str
    is_ready: bool
    max_status_width: float


def draw_unit_panel(painter: UiPainter, scene: Scene) -> float:
    frame = scene.frame
    unit_index = scene.selected_index
    if not frame["present"][unit_index]:
        return 0
    color = colors.TEAM_COLORS[frame["team"][unit_index]]
    health = frame["health"][unit_index]
    title = format_label(_format_call_sign(frame, unit_index))
    summary = f"{health:.0f} hp  {frame['speed'][unit_index]:.0f} m/s"
    painter.draw_text(title, (0, 12), 17, color, is_bold=True, max_width=PANEL_CONTENT_WIDTH - 50)
    painter.draw_progress_bar((0, 30, 130, 8), health / frame["hit_points"][unit_index], color)
    painter.draw_text(summary, (138, 34), 12, colors.LIGHT_GRAY)
    if not frame["flies"][unit_index]:
        return GROUND_UNIT_PANEL_HEIGHT

    outline = frame["outline"][unit_index]
    icon = render_aircraft_sprite(outline, color, 16 * painter.scale, heading=1j)
    painter.draw_image(icon, center=(PANEL_CONTENT_WIDTH - 18, 20))

    rows = [_get_lock_status(frame, unit_index)]
    rows += [_get_command_status(frame, unit_index, command) for command in STATUS_COMMANDS]
    for row_index, row in enumerate(rows):
        _draw_status_row(painter, row, y=62 + row_index * STATUS_ROW_HEIGHT)

    warning_y = 56 + len(rows) * STATUS_ROW_HEIGHT
    if frame["alive"][unit_index] and frame["threat_time"][unit_index] > 0:
        _draw_missile_warning(painter, frame, unit_index, warning_y)
    return warning_y + 34


def _format_call_sign(frame: Snapshot, unit_index: int) -> str:
    """Return an aircraft's team, number and type, or a ground unit's type."""
    type_name = str(frame["type"][unit_index]).replace("_", " ")
    if not frame["flies"][unit_index]:
        return type_name
    team_index = frame["team"][unit_index]
    number = np.count_nonzero(frame["team"][: unit_index + 1] == team_index)
    return f"{TEAM_NAMES[team_index]} {number} {type_name}"


def _get_lock_status(frame: Snapshot, unit_index: int) -> StatusRow:
    target_index = frame["lock"][unit_index]
    has_lock = bool(target_index >= 0 and frame["alive"][unit_index])
    status = "none"
    if has_lock:
        offset = get_points(frame, "lock_")[unit_index] - get_points(frame)[unit_index]
        distance = np.hypot(offset.real, offset.imag)
        status = f"{distance:,.0f} m  {_format_call_sign(frame, target_index)}"
    return StatusRow(
        label="Lock",
        ammunition="",
        status=status,
        is_ready=has_lock,
        max_status_width=PANEL_CONTENT_WIDTH - 40,
    )


def _get_command_status(frame: Snapshot, unit_index: int, command: str) -> StatusRow:
    rejection_reason = get_rejection_reason(command, frame, unit_index)
    array_name = AMMUNITION_ARRAYS.get(command)
    return StatusRow(
        label=format_label(command),
        ammunition=f"{frame[array_name][unit_index]:.0f}" if array_name else "",
        status=rejection_reason or "ready",
        is_ready=not rejection_reason,
        max_status_width=PANEL_CONTENT_WIDTH - 100,
    )


def _draw_status_row(painter: UiPainter, row: StatusRow, y: float) -> None:
    painter.draw_text(row.label, (0, y), 14, colors.LIGHT_GRAY)
    painter.draw_text(row.ammunition, (92, y), 14, anchor="midright")
    painter.draw_text(
        row.status,
        (PANEL_CONTENT_WIDTH, y),
        14,
        colors.GOLD if row.is_ready else colors.LIGHT_GRAY,
        anchor="midright",
        max_width=row.max_status_width,
    )


def _draw_missile_warning(painter: UiPainter, frame: Snapshot, unit_index: int, y: float) -> None:
    clock_position = _compute_threat_clock_position(frame, unit_index)
    text = f"MISSILE  {clock_position} o'clock  {frame['threat_time'][unit_index]:.1f} s"
    center = (PANEL_CONTENT_WIDTH / 2, y + 13)
    painter.draw_box((0, y, PANEL_CONTENT_WIDTH, 26), colors.GOLD)
    painter.draw_text(text, center, 15, colors.BACKGROUND, anchor="center", is_bold=True)


def _compute_threat_clock_position(frame: Snapshot, unit_index: int) -> int:
    """Return the bearing of the incoming missile from 1 to 12, where 12 is straight ahead."""
    offset = complex(get_points(frame, "threat_")[unit_index] - get_points(frame)[unit_index])
    heading = complex(get_points(frame, "d")[unit_index])
    bearing = np.angle(offset * heading.conjugate())  # counterclockwise, in radians
    return round(-bearing * 6 / np.pi) % 12 or 12


def draw_kill_feed(painter: UiPainter, scene: Scene) -> None:
    """List the recent kills in the bottom left corner, with the latest at the bottom."""
    frame = scene.frame
    killer_indices = scene.get_history("killer", KILL_FEED_STEPS)
    kills = scene.list_events(killer_indices >= 0)[::-1][:MAX_KILL_FEED_LINES]
    for line_index, kill in enumerate(kills):
        killer_index = killer_indices[kill.history_index, kill.unit_index]
        x, y = 14.0, painter.bounds.bottom - 52 - 22 * line_index
        for unit_index, suffix in ((killer_index, "  ▸  "), (kill.unit_index, "")):
            text = _format_call_sign(frame, unit_index) + suffix
            color = colors.TEAM_COLORS[frame["team"][unit_index]]
            painter.draw_text(text, (x + 1, y + 1), 14, colors.BACKGROUND, is_bold=True)  # shadow
            x = painter.draw_text(text, (x, y), 14, color, is_bold=True).right
