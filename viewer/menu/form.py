"""The base class of the menu's screens: a title, widgets with a focus, and a submit button."""

from abc import abstractmethod
from typing import TypeVar

import pygame
from pygame import FRect

from ..graphics import colors
from ..graphics.ui_painter import LAYOUT_HEIGHT, LAYOUT_WIDTH, Point, UiPainter
from ..window import Screen
from .widgets import Button, TextField, Widget

# The two-column layout, in layout units.
MARGIN = 60
CONTENT_TOP = 130
FOOTER_TOP = LAYOUT_HEIGHT - 110
FOOTER_BUTTON_HEIGHT = 52
ROW_PITCH = 54
WIDGET_HEIGHT = 46
LIST_HEIGHT = FOOTER_TOP - CONTENT_TOP - 40  # of a list box that fills a column
COLUMN_GAP = 40
COLUMN_WIDTH = (LAYOUT_WIDTH - 2 * MARGIN - COLUMN_GAP) / 2
RIGHT_COLUMN_LEFT = MARGIN + COLUMN_WIDTH + COLUMN_GAP

FOCUS_OFFSETS_BY_KEY = {"tab": 1, "down": 1, "right": 1, "shift tab": -1, "up": -1, "left": -1}
NAVIGATION_HINT = "Arrows and Tab move   Enter confirms   Esc goes back"

WidgetT = TypeVar("WidgetT", bound=Widget)


def get_cell_rect(column: int, row: float, height: float = WIDGET_HEIGHT) -> FRect:
    """Return the rectangle of a widget in column 0 or 1. `row` may be fractional."""
    left = MARGIN + column * (COLUMN_WIDTH + COLUMN_GAP)
    return FRect(left, CONTENT_TOP + row * ROW_PITCH, COLUMN_WIDTH, height)


class Form(Screen):
    """A subclass sets the attributes that `create_widgets` needs before it calls `__init__`."""

    title = ""
    subtitle = ""
    submit_label = "Start"  # if empty, the form has no submit button and no Back button

    def __init__(self) -> None:
        self.widgets: list[Widget] = []
        self.focus_index = 0
        self._painter = UiPainter(pygame.Surface((1, 1)), scale=1)  # replaced by `draw`
        self._pointer: Point = (0, 0)
        submit_rect = FRect(LAYOUT_WIDTH - MARGIN - 220, FOOTER_TOP, 220, FOOTER_BUTTON_HEIGHT)
        self.submit_button = Button(
            self.submit_label, submit_rect, self.submit_form, is_primary=True
        )
        self.create_widgets()
        if self.submit_label:
            back_rect = FRect(MARGIN, FOOTER_TOP, 140, FOOTER_BUTTON_HEIGHT)
            self.add_widget(self.submit_button)
            self.add_widget(Button("Back", back_rect, self.leave_form))

    @abstractmethod
    def create_widgets(self) -> None:
        """Call `add_widget` for each widget, in focus order."""

    def submit_form(self) -> None:
        """Handle the submit button or Enter. It is called only without a validation error."""

    def get_validation_error(self) -> str:
        """Return why the form cannot be submitted, or "" if it can."""
        return ""

    def draw_preview(self, painter: UiPainter) -> None:
        """Draw the content that is not a widget, below the title and the widgets."""

    def add_widget(self, widget: WidgetT) -> WidgetT:
        self.widgets.append(widget)
        return widget

    def leave_form(self) -> None:
        self.window.pop_screen()

    def handle_key(self, key: str) -> None:
        self._validate_form()
        if self.widgets[self.focus_index].handle_key(key):
            return
        if key in FOCUS_OFFSETS_BY_KEY:
            self.focus_index = (self.focus_index + FOCUS_OFFSETS_BY_KEY[key]) % len(self.widgets)
        elif key == "return":
            self.submit_button.handle_key(key)
        elif key == "escape":
            self.leave_form()

    def handle_event(self, event: pygame.Event) -> None:
        super().handle_event(event)
        if hasattr(event, "pos"):
            self._pointer = self._painter.to_layout_point(event.pos)
        for widget_index, widget in enumerate(self.widgets):
            if widget.rect.collidepoint(self._pointer):
                self._handle_mouse_event(event, widget_index)
                break
        focused_widget = self.widgets[self.focus_index]
        self.is_editing_text = isinstance(focused_widget, TextField)
        if isinstance(focused_widget, TextField) and event.type == pygame.TEXTINPUT:
            focused_widget.append_text(event.text)

    def _handle_mouse_event(self, event: pygame.Event, hovered_index: int) -> None:
        widget = self.widgets[hovered_index]
        if event.type == pygame.MOUSEBUTTONDOWN and event.button == pygame.BUTTON_LEFT:
            self.focus_index = hovered_index
            self._validate_form()
            widget.handle_click(self._pointer)
        elif event.type == pygame.MOUSEWHEEL:
            widget.handle_scroll(-event.y)
        elif event.type == pygame.MOUSEMOTION and not self.is_editing_text:
            self.focus_index = hovered_index

    def _validate_form(self) -> str:
        """Enable or disable the submit button, and return the validation error."""
        error = self.get_validation_error()
        self.submit_button.is_enabled = not error
        return error

    def draw(self, painter: UiPainter) -> None:
        painter = painter.center_layout()
        self._painter = painter
        self.draw_preview(painter)
        painter.draw_text(self.title, (MARGIN, 56), 34, is_bold=True)
        painter.draw_text(
            self.subtitle, (MARGIN, 96), 15, colors.LIGHT_GRAY, max_width=LAYOUT_WIDTH - 2 * MARGIN
        )
        error = self._validate_form()
        if error:
            position = (MARGIN + 170, FOOTER_TOP + FOOTER_BUTTON_HEIGHT / 2)
            painter.draw_text(
                f"⚠ {error}", position, 15, colors.GOLD, max_width=740, is_wrapped=True
            )
        for widget_index, widget in enumerate(self.widgets):
            widget.draw(painter, is_focused=widget_index == self.focus_index)
        painter.draw_text(NAVIGATION_HINT, (MARGIN, LAYOUT_HEIGHT - 28), 12, colors.DARK_GRAY)
