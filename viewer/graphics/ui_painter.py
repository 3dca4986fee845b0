"""Draws panels and text in resolution-independent layout units."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import pygame
from pygame import FRect
from pygame.typing import RectLike

from . import colors
from .colors import Color
from .text import render_text

# Sizes in layout units. One unit is one pixel in a window of LAYOUT_WIDTH x LAYOUT_HEIGHT.
LAYOUT_WIDTH = 1280
LAYOUT_HEIGHT = 800
PANEL_CONTENT_WIDTH = 288  # the side panel without its margins

MIN_SCALE = 0.01

Point = tuple[float, float]


@dataclass(frozen=True)
class UiPainter:
    """Draws on `surface`. Positions and sizes are in layout units unless they are named pixels."""

    surface: pygame.Surface
    scale: float  # pixels per layout unit
    origin: Point = (0, 0)  # in pixels

    @classmethod
    def fit_surface(cls, surface: pygame.Surface) -> Self:
        """Create a painter at the largest scale at which the whole layout fits `surface`."""
        scale = min(surface.width / LAYOUT_WIDTH, surface.height / LAYOUT_HEIGHT)
        return cls(surface, max(scale, MIN_SCALE))

    @property
    def bounds(self) -> FRect:
        """The size of the whole surface, in layout units."""
        return FRect(0, 0, self.surface.width / self.scale, self.surface.height / self.scale)

    def center_layout(self) -> "UiPainter":
        """Return a painter that draws the layout in the center of the surface."""
        x = (self.bounds.width - LAYOUT_WIDTH) / 2
        y = (self.bounds.height - LAYOUT_HEIGHT) / 2
        return self.translate_origin(x, y)

    def translate_origin(self, x: float, y: float) -> "UiPainter":
        """Return a painter whose origin is this painter's point (x, y)."""
        return UiPainter(self.surface, self.scale, self.to_pixel((x, y)))

    def to_pixel(self, point: Point) -> Point:
        return self.origin[0] + point[0] * self.scale, self.origin[1] + point[1] * self.scale

    def to_layout_point(self, pixel: Point) -> Point:
        return (pixel[0] - self.origin[0]) / self.scale, (pixel[1] - self.origin[1]) / self.scale

    def to_pixel_rect(self, rect: RectLike) -> pygame.Rect:
        rect = FRect(rect)
        left, top = map(round, self.to_pixel(rect.topleft))
        right, bottom = map(round, self.to_pixel(rect.bottomright))
        return pygame.Rect(left, top, right - left, bottom - top)

    def get_subsurface(self, rect: RectLike) -> pygame.Surface:
        """Return the part of the surface under `rect`, moved and clipped to lie inside it."""
        surface_rect = self.surface.get_rect()
        pixel_rect = self.to_pixel_rect(rect).clamp(surface_rect).clip(surface_rect)
        return self.surface.subsurface(pixel_rect)

    def draw_box(
        self, rect: RectLike, color: Color, *, border_width: float = 0, radius: float = 6
    ) -> None:
        """Draw a rounded rectangle, which is filled if `border_width` is 0."""
        line_width = max(round(border_width * self.scale), 1) if border_width else 0
        pixel_rect = self.to_pixel_rect(rect)
        pygame.draw.rect(self.surface, color, pixel_rect, line_width, round(radius * self.scale))

    def draw_divider(self, x: float, y: float, width: float) -> None:
        self.draw_box((x, y, width, 1), colors.BORDER, radius=0)

    def darken_rect(self, rect: RectLike, opacity: float = 0.7) -> None:
        pixel_rect = self.to_pixel_rect(rect)
        overlay = pygame.Surface(pixel_rect.size)
        overlay.fill(colors.BACKGROUND)
        overlay.set_alpha(round(255 * opacity))
        self.surface.blit(overlay, pixel_rect)

    def draw_progress_bar(self, rect: RectLike, fraction: float, color: Color) -> None:
        x, y, width, height = FRect(rect)
        filled_width = width * min(max(float(fraction), 0), 1)
        self.draw_box(rect, colors.RAISED_PANEL, radius=2)
        self.draw_box((x, y, filled_width, height), color, radius=2)

    def draw_polyline(self, points: Sequence[Point], color: Color) -> None:
        if len(points) > 1:
            draw_antialiased_polyline(self.surface, color, list(map(self.to_pixel, points)))

    def draw_image(self, image: pygame.Surface, center: Point) -> None:
        """Draw `image` without scaling it."""
        self.surface.blit(image, image.get_rect(center=self.to_pixel(center)))

    def draw_text(
        self,
        text: str,
        position: Point,
        size: float = 16,
        color: Color = colors.WHITE,
        *,
        anchor: str = "midleft",
        is_bold: bool = False,
        max_width: float = 0,
        is_wrapped: bool = False,
    ) -> FRect:
        """Draw `text` and return its bounding box.

        `anchor` is the attribute of `pygame.Rect` that is set to `position`. See `render_text`
        for `max_width` and `is_wrapped`.
        """
        image = render_text(
            text,
            round(size * self.scale),
            color,
            is_bold=is_bold,
            max_width=round(max_width * self.scale),
            is_wrapped=is_wrapped,
        )
        pixel_rect = image.get_rect(**{anchor: self.to_pixel(position)})
        self.surface.blit(image, pixel_rect)
        layout_size = (pixel_rect.width / self.scale, pixel_rect.height / self.scale)
        return FRect(self.to_layout_point(pixel_rect.topleft), layout_size)

    def draw_paragraph(
        self, text: str, top_left: Point, width: float, size: float, color: Color = colors.WHITE
    ) -> FRect:
        """Draw `text` wrapped to `width`, and return its bounding box."""
        return self.draw_text(
            text, top_left, size, color, anchor="topleft", max_width=width, is_wrapped=True
        )


def draw_antialiased_polyline(
    surface: pygame.Surface, color: Sequence[int], pixels: Sequence[Sequence[float]]
) -> None:
    # Given two points, `aalines` reads a third out of bounds, which makes the line's end random.
    if len(pixels) == 2:
        pygame.draw.aaline(surface, color, pixels[0], pixels[1])
    else:
        pygame.draw.aalines(surface, color, False, pixels)
