import subprocess
import sys

import pygame

from furball.viewer.menu.home import MENU_MODES
from furball.viewer.window import Window

# Runs the menu until its demo has started, and prints before each frame whether numba is imported.
IMPORT_CHECK_SCRIPT = """
import sys

import pygame

sys.modules["torch"] = None  # makes any import of torch fail

from furball.cli.main import main
from furball.viewer.window import Window

draw_screen = Window.draw_screen


def report_then_draw_screen(window, screen):
    print("numba" in sys.modules)
    draw_screen(window, screen)
    if screen.clock and screen.clock.time > 1:
        pygame.event.post(pygame.Event(pygame.QUIT))


Window.draw_screen = report_then_draw_screen
main([])
"""


def test_keyboard_opens_every_mode(menu):
    for mode in MENU_MODES:
        menu.tap_keys("return")
        assert menu.screen.title == mode.label
        menu.tap_keys("escape", "down")


def test_mouse_opens_every_mode(menu):
    for mode in MENU_MODES:
        menu.click_widget(mode.label)
        assert menu.screen.title == mode.label
        menu.click_widget("Back")


def test_quit_button_closes_menu(menu):
    menu.click_widget("Quit")

    assert menu.window.screens == []


def test_menu_is_clickable_on_small_desktop(menu, monkeypatch):
    monkeypatch.setattr(pygame.display, "get_desktop_sizes", lambda: [(800, 480)])
    Window()  # resizes the display to fit the desktop
    menu.window.run_frame(0)

    menu.click_widget("Maps")
    menu.click_widget("Urban")

    width, height = pygame.display.get_surface().size
    assert width <= 800
    assert height <= 440  # leaves space for a title bar
    assert menu.get_widget("Map").value == "urban"


def test_menu_starts_without_heavy_imports(viewer):
    """The first frame precedes the import of numba, and torch is never imported."""
    process = subprocess.run(
        [sys.executable, "-c", IMPORT_CHECK_SCRIPT],
        capture_output=True,
        encoding="utf-8",
        timeout=200,
    )

    assert process.returncode == 0, process.stderr
    assert process.stdout.split()[0] == "False"
