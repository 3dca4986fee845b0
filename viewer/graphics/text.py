"""Fonts, text rendering and label formatting."""

import unicodedata
from functools import cache, lru_cache
from importlib.resources import files

import pygame

from .colors import Color

TEAM_NAMES = ("Red", "Blue")
MULTIPLICATION_SIGN = "\u00d7"

MIN_FONT_SIZE = 6
MAX_TEXT_LENGTH = 500
# DejaVu has no Chinese, Japanese or Korean glyphs, so such text uses one of these system fonts.
CJK_FONT_NAMES = "notosanscjksc,notosanscjkjp,microsoftyahei,pingfangsc,wenquanyimicrohei"


def format_label(name: object) -> str:
    """Format an identifier for display: `finger_four` becomes `Finger four`."""
    return str(name).replace("_", " ").capitalize()


@lru_cache(maxsize=2048)
def render_text(
    text: str,
    size: int,
    color: Color,
    *,
    is_bold: bool = False,
    max_width: int = 0,
    is_wrapped: bool = False,
) -> pygame.Surface:
    """Render `text` at a font size in pixels. The surface is cached; do not modify it.

    Text wider than `max_width` pixels is wrapped if `is_wrapped`, and otherwise truncated with an
    ellipsis. A `max_width` of 0 means no limit.
    """
    text = "".join(
        character if character.isprintable() else " " for character in text[:MAX_TEXT_LENGTH]
    )
    is_cjk = any(unicodedata.east_asian_width(character) == "W" for character in text)
    font = _load_font(max(size, MIN_FONT_SIZE), is_bold, is_cjk)
    if is_wrapped:
        return font.render(text, True, color, wraplength=max_width)
    while max_width and len(text) > 1 and font.size(text)[0] > max_width:
        text = text[:-2] + "…"
    return font.render(text, True, color)


@cache
def _load_font(size: int, is_bold: bool, is_cjk: bool) -> pygame.Font:
    pygame.font.init()
    # Another library may call pygame.quit(), which invalidates the cached fonts.
    pygame.register_quit(_load_font.cache_clear)
    file_name = "DejaVuSans-Bold.ttf" if is_bold else "DejaVuSans.ttf"
    default_font_path = str(files("matplotlib") / f"mpl-data/fonts/ttf/{file_name}")
    cjk_font_path = pygame.font.match_font(CJK_FONT_NAMES, is_bold) if is_cjk else None
    return pygame.Font(cjk_font_path or default_font_path, size)
