"""Renders Dou Dizhu: one row for each seat, with its hand and its last move."""

import pygame

from ...core.doudizhu import SEATS
from ..graphics import colors
from ..graphics.canvas import Canvas
from ..graphics.colors import Color, blend_colors
from ..graphics.scene import GameRenderer, Scene
from ..graphics.text import MULTIPLICATION_SIGN, format_label, render_text
from ..graphics.ui_painter import PANEL_CONTENT_WIDTH, UiPainter

TABLE_COLOR = (18, 50, 44)
# Sizes in world units. The table spans -1 to 1.
CARD_WIDTH, CARD_HEIGHT = 0.14, 0.2
CARD_SPACING = 0.083
ROW_LEFT = -0.86
# The lines of text on the cards that do not show only their letter: ten, and the two jokers.
CARD_FACES = {"T": ("10",), "B": ("★", "B"), "R": ("★", "R")}
RED_JOKER = "R"
UNIT_PANEL_HEIGHT = 320


def draw_scene(canvas: Canvas, scene: Scene) -> None:
    frame = scene.last_reached_frame  # moves are not animated
    canvas.surface.fill(TABLE_COLOR)
    for seat in range(len(SEATS)):
        _draw_seat(canvas, scene, seat)
    bottom_cards = str(frame["bottom"])
    if bottom_cards:
        _draw_label(canvas, "Extra cards", 0.43 + 0.8j, colors.LIGHT_GRAY)
        _draw_cards(canvas, bottom_cards, 0.74 + 0.8j, card_scale=0.6)
    if frame["bombs"]:
        multiplier = 2 ** int(frame["bombs"])
        _draw_label(canvas, f"Stakes {MULTIPLICATION_SIGN}{multiplier}", 0.62 - 0.88j, colors.GOLD)


def _draw_seat(canvas: Canvas, scene: Scene, seat: int) -> None:
    frame = scene.last_reached_frame
    y = float(frame["y"][seat])
    title = format_label(SEATS[seat])
    if seat == frame["seat"] and not frame["over"]:
        title += "  ◀"
    _draw_label(canvas, title, complex(ROW_LEFT, y + 0.2), colors.TEAM_COLORS[frame["team"][seat]])

    is_face_down = "hide" in scene.overlays and seat != scene.selected_index
    hand = str(frame["hands"][seat])
    _draw_cards(canvas, hand, complex(ROW_LEFT, y + 0.04), is_face_down=is_face_down)

    move = str(frame["moves"][seat])
    move_position = complex(ROW_LEFT, y - 0.16)
    if move == "pass":
        _draw_label(canvas, "passes", move_position, colors.LIGHT_GRAY)
    else:
        border_color = colors.GOLD if seat == frame["holder"] else colors.BORDER
        _draw_cards(canvas, move, move_position, card_scale=0.7, border_color=border_color)


def _draw_label(canvas: Canvas, text: str, mid_left: complex, color: Color) -> None:
    image = render_text(text, round(0.045 * canvas.scale), color, is_bold=True)
    canvas.surface.blit(image, image.get_rect(midleft=canvas.to_pixels(mid_left)))


def _draw_cards(
    canvas: Canvas,
    cards: str,
    mid_left: complex,
    *,
    card_scale: float = 1,
    is_face_down: bool = False,
    border_color: Color = colors.BORDER,
) -> None:
    """Draw overlapping cards from left to right, one for each letter of `cards`."""
    pixel_scale = card_scale * canvas.scale
    corner_radius = round(0.014 * pixel_scale)
    border_width = max(round(pixel_scale / 220), 1)
    fill_color = colors.RAISED_PANEL if is_face_down else colors.WHITE
    for card_index, letter in enumerate(cards):
        rect = pygame.Rect(0, 0, CARD_WIDTH * pixel_scale, CARD_HEIGHT * pixel_scale)
        rect.midleft = canvas.to_pixels(mid_left + card_index * CARD_SPACING * card_scale)
        pygame.draw.rect(canvas.surface, fill_color, rect, 0, corner_radius)
        pygame.draw.rect(canvas.surface, border_color, rect, border_width, corner_radius)
        if not is_face_down:
            _draw_card_face(canvas, letter, rect, pixel_scale)


def _draw_card_face(canvas: Canvas, letter: str, rect: pygame.Rect, pixel_scale: float) -> None:
    color = colors.BACKGROUND
    if letter == RED_JOKER:
        color = blend_colors(colors.RED_TEAM, colors.BACKGROUND, 0.2)
    x = rect.left + CARD_SPACING * pixel_scale / 2
    for line_index, text in enumerate(CARD_FACES.get(letter, (letter,))):
        y = rect.top + (0.045 + 0.065 * line_index) * pixel_scale
        image = render_text(text, round(0.052 * pixel_scale), color, is_bold=True)
        canvas.draw_sprite(image, (x, y))


def draw_unit_panel(painter: UiPainter, scene: Scene) -> float:
    """List the best moves of the seat whose turn it is, with their values in [-1, 1]."""
    frame = scene.last_reached_frame
    if "options" not in frame or not frame["options"][0]:
        return 0
    title = f"{format_label(SEATS[frame['seat']])}'s best moves"
    painter.draw_text(title, (0, 20), 13, colors.LIGHT_GRAY)
    for rank, (move, value) in enumerate(zip(frame["options"], frame["values"], strict=True)):
        if not move:
            continue
        y = 52 + 44 * rank
        bar_color = colors.GOLD if rank == 0 else colors.LIGHT_GRAY
        painter.draw_text(str(move), (0, y), 15, max_width=PANEL_CONTENT_WIDTH - 56)
        painter.draw_text(
            f"{value:+.2f}", (PANEL_CONTENT_WIDTH, y), 15, colors.LIGHT_GRAY, anchor="midright"
        )
        painter.draw_progress_bar((0, y + 14, PANEL_CONTENT_WIDTH, 4), (1 + value) / 2, bar_color)
    return UNIT_PANEL_HEIGHT


RENDERER = GameRenderer(
    draw_scene,
    overlay_descriptions={"hide": "hide all but the selected hand"},
    draw_unit_panel=draw_unit_panel,
    win_messages=("Landlord wins", "Peasants win"),
)
