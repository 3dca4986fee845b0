"""The screen that selects the map and its variant for the other modes."""

from dataclasses import dataclass
from functools import partial

from pygame import FRect

from ...core.air.assets import is_file_path
from ...core.air.maps import MAPS
from ...core.air.scenario import ANY, MAX_VARIANTS
from ..graphics import colors
from ..graphics.text import format_label
from ..graphics.ui_painter import UiPainter
from .assets import format_asset_name, get_map_error, list_user_assets
from .form import CONTENT_TOP, MARGIN, WIDGET_HEIGHT, Form
from .preferences import Preferences
from .previews import draw_map_preview
from .widgets import Button, Selector

CARD_COLUMN_COUNT = 4
CARD_SIZE = 212
CARD_PITCH = 222
CARD_LABEL_HEIGHT = 32
SELECTOR_TOP = CONTENT_TOP + 2 * CARD_PITCH + 20
DETAILS_LEFT = MARGIN + CARD_COLUMN_COUNT * CARD_PITCH + 14
# The two values of the map selector that do not name a map.
SPECIAL_MAP_TITLES = {None: "Default", ANY: "Any"}
SPECIAL_MAP_DESCRIPTIONS = {
    None: "each mode and stage has its own",
    ANY: "a random map for every round",
}


@dataclass(eq=False, kw_only=True)
class MapCard(Button):
    map_name: str
    variant: int = 0

    def draw(self, painter: UiPainter, is_focused: bool) -> None:
        rect = self.rect
        label_rect = FRect(rect.left, rect.bottom - CARD_LABEL_HEIGHT, CARD_SIZE, CARD_LABEL_HEIGHT)
        draw_map_preview(painter, rect, MAPS[self.map_name], self.variant)
        painter.darken_rect(label_rect)
        painter.draw_text(self.label, (rect.left + 10, label_rect.centery), 15, is_bold=True)
        if is_focused:
            painter.draw_box(rect, colors.GOLD, border_width=3, radius=0)

    def draw_check_mark(self, painter: UiPainter) -> None:
        badge = FRect(self.rect.right - 36, self.rect.top + 8, 28, 28)
        painter.draw_box(badge, colors.GOLD, radius=14)
        painter.draw_text("✓", badge.center, 18, colors.BACKGROUND, anchor="center", is_bold=True)


class MapsScreen(Form):
    title = "Maps"
    subtitle = "The choice applies to Deploy, Spectate, Fly and Train. Yours go in the folder maps."
    submit_label = "Done"

    def __init__(self, preferences: Preferences) -> None:
        self.preferences = preferences
        user_map_paths = list_user_assets("maps")
        if preferences.map and is_file_path(preferences.map):
            user_map_paths.append(preferences.map)
        self.user_map_errors = {path: get_map_error(path) for path in user_map_paths}
        self.map_specs = {
            name: MAPS[name]
            for name in (*MAPS.list_names(), *user_map_paths)
            if not self.user_map_errors.get(name)
        }
        super().__init__()

    @property
    def _preview_variant(self) -> int:
        return self.variant_selector.value or 0

    @property
    def _is_card_focused(self) -> bool:
        return self.focus_index < len(self.cards)  # the cards are the first widgets

    def create_widgets(self) -> None:
        self.cards: list[MapCard] = []
        for card_index, name in enumerate(MAPS.list_names()):
            row, column = divmod(card_index, CARD_COLUMN_COUNT)
            top_left = (MARGIN + column * CARD_PITCH, CONTENT_TOP + row * CARD_PITCH)
            rect = FRect(top_left, (CARD_SIZE, CARD_SIZE))
            card = MapCard(format_label(name), rect, partial(self._select_map, name), map_name=name)
            self.cards.append(self.add_widget(card))

        left_rect = FRect(MARGIN, SELECTOR_TOP, CARD_PITCH + CARD_SIZE, WIDGET_HEIGHT)
        self.map_selector = self.add_widget(
            Selector(
                "Map",
                left_rect,
                options=[*SPECIAL_MAP_TITLES, *MAPS.list_names(), *self.user_map_errors],
                value=self.preferences.map,
                format_value=_format_map_name,
            )
        )
        self.variant_selector = self.add_widget(
            Selector(
                "Variant",
                left_rect.move(2 * CARD_PITCH, 0),
                options=[None, *range(MAX_VARIANTS)],
                value=self.preferences.variant,
                format_value=_format_variant,
            )
        )

    def _select_map(self, name: str) -> None:
        self.map_selector.value = name

    def handle_key(self, key: str) -> None:
        if self._is_card_focused and key in ("up", "down"):
            offset = CARD_COLUMN_COUNT if key == "down" else -CARD_COLUMN_COUNT
            self.focus_index = min(max(self.focus_index + offset, 0), len(self.cards))
        else:
            super().handle_key(key)

    def get_validation_error(self) -> str:
        return self.user_map_errors.get(self.map_selector.value or "", "")

    def submit_form(self) -> None:
        self.leave_form()

    def close(self) -> None:
        """Save a valid selection, whichever way the screen is left."""
        if not self.get_validation_error():
            self.preferences.map = self.map_selector.value
            self.preferences.variant = self.variant_selector.value
            self.preferences.save()

    def update(self, elapsed_seconds: float) -> None:
        """Update one card's variant in each frame, because generating a terrain is slow."""
        stale_cards = [card for card in self.cards if card.variant != self._preview_variant]
        selected_cards = [card for card in stale_cards if card.map_name == self.map_selector.value]
        if stale_cards:
            next_card = (selected_cards or stale_cards)[0]
            next_card.variant = self._preview_variant

    def draw(self, painter: UiPainter) -> None:
        super().draw(painter)
        painter = painter.center_layout()
        for card in self.cards:
            if self.map_selector.value in (card.map_name, ANY):
                card.draw_check_mark(painter)
        if self._is_card_focused:
            self._draw_map_details(painter, self.cards[self.focus_index].map_name)
        else:
            self._draw_map_details(painter, self.map_selector.value)

    def _draw_map_details(self, painter: UiPainter, name: str | None) -> None:
        map_spec = self.map_specs.get(name or "")
        description = map_spec.description if map_spec else SPECIAL_MAP_DESCRIPTIONS.get(name, "")
        x, y = DETAILS_LEFT, CONTENT_TOP
        painter.draw_text(_format_map_name(name), (x, y + 14), 22, is_bold=True, max_width=280)
        painter.draw_paragraph(format_label(description), (x, y + 40), 260, 15, colors.LIGHT_GRAY)
        if map_spec and name in self.user_map_errors:  # a user's map has no card
            rect = FRect(x, y + CARD_PITCH, CARD_SIZE, CARD_SIZE)
            draw_map_preview(painter, rect, map_spec, self._preview_variant)


def _format_map_name(name: str | None) -> str:
    return SPECIAL_MAP_TITLES.get(name) or format_asset_name(str(name))


def _format_variant(variant: int | None) -> str:
    return "The first four" if variant is None else str(variant)
