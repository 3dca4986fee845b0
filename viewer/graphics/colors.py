"""The viewer's color palette."""

import pygame

Color = tuple[int, int, int]

# Vermilion and sky blue are distinguishable with color blindness. No picture relies on the
# difference between red and green.
RED_TEAM: Color = (255, 112, 66)
BLUE_TEAM: Color = (96, 196, 255)
TEAM_COLORS = (RED_TEAM, BLUE_TEAM)

BACKGROUND: Color = (13, 16, 22)
PANEL: Color = (21, 26, 34)
RAISED_PANEL: Color = (34, 41, 53)
BORDER: Color = (62, 72, 88)

WHITE: Color = (238, 241, 245)
LIGHT_GRAY: Color = (152, 163, 178)
DARK_GRAY: Color = (96, 106, 121)
GOLD: Color = (255, 214, 90)


def blend_colors(start: Color, end: Color, fraction: float) -> Color:
    """Interpolate from `start` to `end`. `fraction` is clamped to [0, 1]."""
    red, green, blue, _ = pygame.Color(start).lerp(end, min(max(fraction, 0), 1))
    return red, green, blue
