import pygame
import pytest

from furball.cli.main import main
from furball.core import UserError
from furball.viewer.menu.home import HomeScreen
from furball.viewer.screens.manual_control import ManualControlScreen
from furball.viewer.screens.playback import PlaybackScreen
from furball.viewer.window import DISPLAY_VARIABLES, Window


@pytest.fixture
def no_display(monkeypatch):
    for name in DISPLAY_VARIABLES:
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(pygame.display, "get_driver", lambda: "offscreen")


@pytest.mark.parametrize(
    ("command_line", "expected_screen_type"),
    [
        ("watch air --env 7 --zoom 2 --overlay radar", PlaybackScreen),
        ("play --red jet", ManualControlScreen),
        ("", HomeScreen),
    ],
)
def test_command_shows_its_screen_until_window_closes(
    viewer, monkeypatch, command_line, expected_screen_type
):
    frame_count = 10
    screen_types = []
    run_frame = Window.run_frame

    def run_frame_then_quit(window, elapsed_seconds):
        screen_types.append(type(window.screens[-1]))
        if len(screen_types) == frame_count:
            viewer.post_event(pygame.QUIT)
        run_frame(window, elapsed_seconds)

    monkeypatch.setattr(Window, "run_frame", run_frame_then_quit)

    main(command_line.split())

    assert screen_types == [expected_screen_type] * frame_count


def test_missing_display_error_suggests_out_flag(no_display):
    with pytest.raises(UserError, match="--out"):
        Window()


def test_bare_command_prints_help_without_display(no_display, capsys):
    main([])

    assert "tournament" in capsys.readouterr().out


def test_auto_repeat_of_toggle_key_is_ignored(viewer):
    screen = viewer.open_live_session()

    viewer.post_key_down("g")
    viewer.post_key_down("g")
    viewer.window.run_frame(0)

    assert screen.grid is not None


@pytest.mark.parametrize("size", [(1, 1), (480, 300), (600, 1100), (2560, 900)])
def test_screen_draws_at_any_window_size(viewer, size):
    viewer.open_live_session(stage=6)
    pygame.display.set_mode(size)

    for key in ("4", "h", "g"):
        viewer.tap_keys(key)
        viewer.wait_for_session()

    pixels = viewer.get_pixels()
    assert pixels.shape[:2] == size
    if size != (1, 1):
        assert pixels.std() > 10
