"""The window, its stack of screens, and the event loop."""

import os
import signal
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial

import pygame

from ..core.common.errors import UserError
from ..core.common.runtime import limit_blas_threads
from .graphics import colors
from .graphics.ui_painter import LAYOUT_HEIGHT, LAYOUT_WIDTH, UiPainter

FRAME_RATE = 60
MAX_FRAME_SECONDS = 0.1  # a slower frame advances the game by only this much
MESSAGE_SECONDS = 5.0
MIN_WIDTH, MIN_HEIGHT = 480, 300  # pixels
MAX_DESKTOP_WIDTH_FRACTION = 0.95
MAX_DESKTOP_HEIGHT_FRACTION = 0.88
KEY_REPEAT_DELAY_MS = 350
KEY_REPEAT_INTERVAL_MS = 50
REPEATABLE_KEYS = {"up", "down", "left", "right", "page up", "page down", "backspace", *".,nb[]"}
DISPLAY_VARIABLES = ("DISPLAY", "WAYLAND_DISPLAY", "SDL_VIDEODRIVER")


class Screen(ABC):
    """One page of the window. Only the top of the stack is drawn and receives events."""

    window: "Window"  # set by `Window.push_screen`
    is_editing_text = False  # if true, an input method may intercept the keys

    @abstractmethod
    def draw(self, painter: UiPainter) -> None: ...

    @abstractmethod
    def handle_key(self, key: str) -> None:
        """Handle a key press. `key` is a name from `get_key_name`."""

    def handle_event(self, event: pygame.Event) -> None:
        if event.type == pygame.KEYDOWN:
            self.handle_key(get_key_name(event))

    def update(self, elapsed_seconds: float) -> None:  # noqa: B027
        """Advance the screen's state. It is called once for each frame, before `draw`."""

    def close(self) -> None:  # noqa: B027
        """Release the screen's resources. It is called when the screen leaves the stack."""


class Window:
    def __init__(self) -> None:
        require_display()
        desktop_width, desktop_height = pygame.display.get_desktop_sizes()[0]
        scale = min(
            MAX_DESKTOP_WIDTH_FRACTION * desktop_width / LAYOUT_WIDTH,
            MAX_DESKTOP_HEIGHT_FRACTION * desktop_height / LAYOUT_HEIGHT,
            1,
        )
        size = (round(LAYOUT_WIDTH * scale), round(LAYOUT_HEIGHT * scale))
        pygame.display.set_mode(size, pygame.RESIZABLE)
        pygame.display.set_caption("Furball")
        pygame.key.set_repeat(KEY_REPEAT_DELAY_MS, KEY_REPEAT_INTERVAL_MS)
        pygame.key.stop_text_input()
        self.screens: list[Screen] = []
        self.message = ""
        self._message_seconds_left = 0.0
        self._held_keys: set[str] = set()
        self._is_text_input_active = False

    def push_screen(self, screen: Screen) -> None:
        screen.window = self
        self.screens.append(screen)
        screen.draw(self._clear_display())  # computes its layout before its first event

    def pop_screen(self) -> None:
        self.screens.pop().close()

    def show_message(self, text: str) -> None:
        """Show `text` over the current screen for MESSAGE_SECONDS."""
        self.message = text
        self._message_seconds_left = MESSAGE_SECONDS

    def run(self, first_screen: Screen) -> None:
        """Run the event loop until the last screen or the window is closed."""
        clock = pygame.Clock()
        # Closing the terminal must also stop a training process that the menu started.
        if hasattr(signal, "SIGHUP"):
            signal.signal(signal.SIGHUP, lambda *_: pygame.event.post(pygame.Event(pygame.QUIT)))
        try:
            self.push_screen(first_screen)
            self.draw_screen(first_screen)
            with limit_blas_threads():
                while self.screens:
                    self.run_frame(min(clock.tick(FRAME_RATE) / 1000, MAX_FRAME_SECONDS))
        finally:
            self.close()

    def close(self) -> None:
        pygame.display.quit()
        while self.screens:
            self.pop_screen()

    def run_frame(self, elapsed_seconds: float) -> None:
        """Dispatch the pending events, then update and draw the top screen.

        A screen whose update fails is closed, and the screen below it shows the error. If there
        is none below it, the error is raised.
        """
        for event in pygame.event.get():
            if event.type == pygame.QUIT:
                self.close()
                return
            if self.screens and self._filter_key_repeat(event):
                self._try_call(partial(self.screens[-1].handle_event, event))
        if self.screens and not self._try_call(partial(self.screens[-1].update, elapsed_seconds)):
            self.pop_screen()
            if not self.screens:
                raise UserError(self.message)
        if self.screens:
            self._message_seconds_left -= elapsed_seconds
            self.draw_screen(self.screens[-1])

    def draw_screen(self, screen: Screen) -> None:
        self._set_text_input(screen.is_editing_text)
        painter = self._clear_display()
        if painter.surface.width >= MIN_WIDTH and painter.surface.height >= MIN_HEIGHT:
            screen.draw(painter)
        else:
            UiPainter(painter.surface, scale=1).draw_text("Enlarge the window", (8, 16), 14)
        if self._message_seconds_left > 0:
            self._draw_message(painter)
        pygame.display.flip()

    def _filter_key_repeat(self, event: pygame.Event) -> bool:
        """Track the held keys. Return False for an auto-repeat of a key that must act only once."""
        if event.type not in (pygame.KEYDOWN, pygame.KEYUP):
            return True
        key = get_key_name(event).removeprefix("shift ")
        if event.type == pygame.KEYUP:
            self._held_keys.discard(key)
            return True
        is_repeat = key in self._held_keys
        self._held_keys.add(key)
        return not is_repeat or key in REPEATABLE_KEYS

    def _try_call(self, callback: Callable[[], None]) -> bool:
        """Call `callback`. If it raises UserError or OSError, show the error and return False."""
        try:
            callback()
        except (UserError, OSError) as error:
            self.show_message(str(error))
            return False
        return True

    def _set_text_input(self, is_active: bool) -> None:
        if is_active == self._is_text_input_active:
            return
        self._is_text_input_active = is_active
        if is_active:
            pygame.key.start_text_input()
        else:
            pygame.key.stop_text_input()

    def _clear_display(self) -> UiPainter:
        surface = pygame.display.get_surface()
        assert surface is not None
        surface.fill(colors.BACKGROUND)
        return UiPainter.fit_surface(surface)

    def _draw_message(self, painter: UiPainter) -> None:
        draw_text = partial(
            painter.draw_text,
            self.message,
            (painter.bounds.centerx, painter.bounds.bottom - 96),
            16,
            colors.GOLD,
            anchor="midbottom",
            max_width=900,
            is_wrapped=True,
        )
        text_rect = draw_text()  # only measures the text; the box covers it
        painter.draw_box(text_rect.inflate(32, 20), colors.PANEL)
        draw_text()


def get_key_name(event: pygame.Event) -> str:
    """Return the label of the event's key.

    Under an input method or a non-Latin layout, a letter is named by its position on a US keyboard.
    """
    name = pygame.key.name(event.key)
    scancode = getattr(event, "scancode", 0)
    has_ascii_name = bool(name) and name.isascii()
    if not has_ascii_name and pygame.KSCAN_A <= scancode <= pygame.KSCAN_Z:
        return chr(ord("a") + scancode - pygame.KSCAN_A)
    if name == "tab" and getattr(event, "mod", 0) & pygame.KMOD_SHIFT:
        return "shift tab"
    return "return" if name == "enter" else name


def has_display() -> bool:
    # Without a display, SDL falls back to its offscreen driver and reports no error.
    if sys.platform == "linux" and not any(map(os.environ.get, DISPLAY_VARIABLES)):
        return False
    try:
        pygame.display.init()
    except pygame.error:
        return False
    return pygame.display.get_driver() != "offscreen" or bool(os.environ.get("SDL_VIDEODRIVER"))


def require_display() -> None:
    if not has_display():
        raise UserError(
            "there is no display; `furball watch` can write a file instead, with --out fight.gif"
        )
