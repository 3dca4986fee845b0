"""Buttons, selectors, list boxes and text fields, for the keyboard and the mouse."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from pygame import FRect

from ..graphics import colors
from ..graphics.colors import Color
from ..graphics.text import format_label
from ..graphics.ui_painter import Point, UiPainter

LIST_ROW_HEIGHT = 50
LIST_PADDING = 6
MAX_TEXT_FIELD_LENGTH = 60

ValueT = TypeVar("ValueT")


@dataclass(eq=False)
class Widget:
    label: str
    rect: FRect  # in layout units, like every point that a widget receives

    def draw(self, painter: UiPainter, is_focused: bool) -> None:
        painter.draw_box(self.rect, colors.RAISED_PANEL if is_focused else colors.PANEL)
        if is_focused:
            painter.draw_box(self.rect, colors.GOLD, border_width=2)

    def handle_key(self, key: str) -> bool:
        """Return whether the widget consumed the key."""
        return False

    def handle_click(self, point: Point) -> None:
        pass

    def handle_scroll(self, offset: int) -> None:
        pass


@dataclass(eq=False)
class Button(Widget):
    callback: Callable[[], object]
    hint: str = ""
    is_enabled: bool = True
    is_primary: bool = False

    def draw(self, painter: UiPainter, is_focused: bool) -> None:
        super().draw(painter, is_focused)
        rect = self.rect
        color = colors.WHITE if self.is_enabled else colors.DARK_GRAY
        if self.is_primary and self.is_enabled:
            painter.draw_box(rect.inflate(-10, -10) if is_focused else rect, colors.GOLD, radius=4)
            color = colors.BACKGROUND
        if self.hint:
            painter.draw_text(self.label, (rect.left + 20, rect.top + 20), 19, color, is_bold=True)
            painter.draw_text(self.hint, (rect.left + 20, rect.bottom - 17), 13, colors.LIGHT_GRAY)
        else:
            painter.draw_text(self.label, rect.center, 18, color, anchor="center", is_bold=True)

    def handle_key(self, key: str) -> bool:
        if key not in ("return", "space"):
            return False
        self.handle_click(self.rect.center)
        return True

    def handle_click(self, point: Point) -> None:
        if self.is_enabled:
            self.callback()


@dataclass(eq=False)
class Selector(Widget, Generic[ValueT]):
    """Shows one of `options` between two arrows. A label "Group: Name" is shown as "Name"."""

    options: Sequence[ValueT]
    value: ValueT
    format_value: Callable[[ValueT], str] = format_label

    @property
    def _value_center_x(self) -> float:
        return self.rect.left + 0.66 * self.rect.width

    def draw(self, painter: UiPainter, is_focused: bool) -> None:
        super().draw(painter, is_focused)
        x, y = self._value_center_x, self.rect.centery
        arrow_offset = self.rect.right - 22 - x
        arrow_color = colors.GOLD if is_focused else colors.DARK_GRAY
        visible_label = self.label.rpartition(": ")[2]
        value_text = self.format_value(self.value)
        painter.draw_text(visible_label, (self.rect.left + 16, y), 16, colors.LIGHT_GRAY)
        painter.draw_text(value_text, (x, y), 17, anchor="center", max_width=2 * arrow_offset - 30)
        painter.draw_text("◀", (x - arrow_offset, y - 1), 14, arrow_color, anchor="center")
        painter.draw_text("▶", (x + arrow_offset, y - 1), 14, arrow_color, anchor="center")

    def handle_key(self, key: str) -> bool:
        if key not in ("left", "right"):
            return False
        self._cycle_value(1 if key == "right" else -1)
        return True

    def handle_click(self, point: Point) -> None:
        label_right = 2 * self._value_center_x - self.rect.right
        if point[0] > label_right:
            self._cycle_value(1 if point[0] > self._value_center_x else -1)

    def handle_scroll(self, offset: int) -> None:
        self._cycle_value(offset)

    def _cycle_value(self, offset: int) -> None:
        index = self.options.index(self.value) if self.value in self.options else 0
        self.value = self.options[(index + offset) % len(self.options)]


@dataclass(frozen=True)
class ListItem:
    value: str
    title: str
    detail: str = ""  # a description, or the error of an invalid item
    is_valid: bool = True


@dataclass(eq=False)
class ListBox(Widget):
    """A scrolling list. If `value` matches no item, the first item is selected."""

    items: Sequence[ListItem]
    value: str = ""
    selection_color: Color = colors.GOLD
    starred_value: str | None = None
    _first_visible_index: int = field(default=0, init=False)

    def __post_init__(self) -> None:
        self._move_selection(0)

    @property
    def selected_index(self) -> int:
        values = [item.value for item in self.items]
        return values.index(self.value) if self.value in values else 0

    @property
    def selected_item(self) -> ListItem:
        return self.items[self.selected_index]

    @property
    def _visible_row_count(self) -> int:
        return int(self.rect.height - 2 * LIST_PADDING) // LIST_ROW_HEIGHT

    @property
    def _visible_items(self) -> Sequence[ListItem]:
        start_index = self._first_visible_index
        return self.items[start_index : start_index + self._visible_row_count]

    def draw(self, painter: UiPainter, is_focused: bool) -> None:
        painter.draw_box(self.rect, colors.PANEL)
        if is_focused:
            painter.draw_box(self.rect, colors.GOLD, border_width=2)
        else:
            painter.draw_box(self.rect, colors.BORDER, border_width=1)
        for row_index, item in enumerate(self._visible_items):
            top = self.rect.top + LIST_PADDING + row_index * LIST_ROW_HEIGHT
            row = FRect(self.rect.left + LIST_PADDING, top, self.rect.width - 22, LIST_ROW_HEIGHT)
            self._draw_item(painter, item, row)
        if len(self.items) > self._visible_row_count:
            self._draw_scrollbar(painter)

    def _draw_item(self, painter: UiPainter, item: ListItem, row: FRect) -> None:
        if item.value == self.value:
            painter.draw_box(row, colors.RAISED_PANEL, radius=4)
            painter.draw_box((row.left, row.top, 4, row.height), self.selection_color, radius=2)
        title_color = colors.WHITE if item.is_valid else colors.DARK_GRAY
        detail_color = colors.LIGHT_GRAY if item.is_valid else colors.GOLD
        detail = item.detail if item.is_valid else f"⚠ {item.detail}"
        x = row.left + 16
        max_width = row.width - 56
        painter.draw_text(item.title, (x, row.top + 17), 16, title_color, max_width=max_width)
        painter.draw_text(detail, (x, row.top + 37), 12, detail_color, max_width=max_width)
        if item.value == self.starred_value:
            painter.draw_text("★", (row.right - 22, row.centery), 20, colors.GOLD, anchor="center")

    def _draw_scrollbar(self, painter: UiPainter) -> None:
        height_per_item = (self.rect.height - 2 * LIST_PADDING) / len(self.items)
        top = self.rect.top + LIST_PADDING + self._first_visible_index * height_per_item
        height = max(self._visible_row_count * height_per_item, 8)
        painter.draw_box((self.rect.right - 11, top, 5, height), colors.DARK_GRAY, radius=2)

    def handle_key(self, key: str) -> bool:
        offsets_by_key = {
            "up": -1,
            "down": 1,
            "page up": -self._visible_row_count,
            "page down": self._visible_row_count,
            "home": -len(self.items),
            "end": len(self.items),
        }
        offset = offsets_by_key.get(key, 0)
        if offset == 0:
            return False
        self._move_selection(offset)
        return True

    def handle_click(self, point: Point) -> None:
        row_index = int(point[1] - self.rect.top - LIST_PADDING) // LIST_ROW_HEIGHT
        if 0 <= row_index < len(self._visible_items):
            self.value = self._visible_items[row_index].value

    def handle_scroll(self, offset: int) -> None:
        max_index = len(self.items) - self._visible_row_count
        self._first_visible_index = max(min(self._first_visible_index + offset, max_index), 0)

    def _move_selection(self, offset: int) -> None:
        """Move the selection by `offset` items, and scroll it into view."""
        if not self.items:
            return
        index = min(max(self.selected_index + offset, 0), len(self.items) - 1)
        self.value = self.items[index].value
        min_first_index = index - self._visible_row_count + 1
        self._first_visible_index = min(max(self._first_visible_index, min_first_index), index)


@dataclass(eq=False)
class TextField(Widget):
    value: str

    def draw(self, painter: UiPainter, is_focused: bool) -> None:
        super().draw(painter, is_focused)
        x, y = self.rect.left + 0.34 * self.rect.width, self.rect.centery
        painter.draw_text(self.label, (self.rect.left + 16, y), 16, colors.LIGHT_GRAY)
        text_rect = painter.draw_text(self.value, (x, y), 17, max_width=self.rect.right - x - 20)
        if is_focused:
            cursor = (text_rect.right + 1, y - 11, 2, 22)
            painter.draw_box(cursor, colors.GOLD, radius=0)

    def handle_key(self, key: str) -> bool:
        if key != "backspace":
            return False
        self.value = self.value[:-1]
        return True

    def append_text(self, text: str) -> None:
        self.value = (self.value + text)[:MAX_TEXT_FIELD_LENGTH]
