"""Drives the viewer through pygame's event queue, as a user does."""

import time

import pygame

from furball.core.live.session import LiveSession
from furball.viewer.graphics.ui_painter import UiPainter
from furball.viewer.screens.playback import PlaybackScreen
from furball.viewer.screens.simulation_worker import SimulationWorker
from furball.viewer.window import Window

WAIT_TIMEOUT = 120  # seconds; it includes compiling the game
STEP_SECONDS = 0.1  # the game time of one env step of the air game


class ViewerDriver:
    """Each input method also runs one frame in which no game time passes, except `post_*`."""

    def __init__(self):
        self.window = Window()

    @property
    def screen(self):
        return self.window.screens[-1]

    @property
    def frame(self):
        """The snapshot that the playback screen is showing."""
        return self.screen.scene.frame

    def get_pixels(self):
        return pygame.surfarray.array3d(pygame.display.get_surface())

    def open_screen(self, screen):
        self.window.push_screen(screen)
        return screen

    def open_live_session(self, env_count=50, env_index=0, **options):
        """Open a playback screen of champion against ace, and wait until it shows a frame."""
        worker = SimulationWorker(
            lambda: LiveSession("air", "champion", "ace", env_count, **options), env_index
        )
        screen = self.open_screen(PlaybackScreen("air", worker))
        self.wait_for_session()
        return screen

    # Keyboard and mouse

    def post_event(self, event_type, **attributes):
        pygame.event.post(pygame.Event(event_type, **attributes))

    def post_key_down(self, key):
        self.post_event(pygame.KEYDOWN, key=pygame.key.key_code(key))

    def post_key_up(self, key):
        self.post_event(pygame.KEYUP, key=pygame.key.key_code(key))

    def tap_keys(self, *keys):
        for key in keys:
            self.post_key_down(key)
            self.post_key_up(key)
        self.window.run_frame(0)

    def click_pixel(self, pixel):
        self.post_event(pygame.MOUSEBUTTONDOWN, pos=pixel, button=pygame.BUTTON_LEFT)
        self.post_event(pygame.MOUSEBUTTONUP, pos=pixel, button=pygame.BUTTON_LEFT)
        self.window.run_frame(0)

    def drag_pointer(self, start, end):
        offset = (end[0] - start[0], end[1] - start[1])
        self.post_event(pygame.MOUSEBUTTONDOWN, pos=start, button=pygame.BUTTON_LEFT)
        self.post_event(pygame.MOUSEMOTION, pos=end, rel=offset, buttons=(1, 0, 0))
        self.post_event(pygame.MOUSEBUTTONUP, pos=end, button=pygame.BUTTON_LEFT)
        self.window.run_frame(0)

    def scroll_wheel(self, pixel, notch_count):
        """Scroll at `pixel`. A positive `notch_count` scrolls up."""
        self.post_event(pygame.MOUSEMOTION, pos=pixel, rel=(0, 0), buttons=(0, 0, 0))
        self.post_event(pygame.MOUSEWHEEL, x=0, y=notch_count)
        self.window.run_frame(0)

    # Widgets, by label

    def get_widget(self, label):
        (widget,) = (widget for widget in self.screen.widgets if widget.label == label)
        return widget

    def get_widget_pixel(self, label, x_fraction=0.5, y_fraction=0.5):
        painter = UiPainter.fit_surface(pygame.display.get_surface()).center_layout()
        rect = painter.to_pixel_rect(self.get_widget(label).rect)
        return rect.left + x_fraction * rect.width, rect.top + y_fraction * rect.height

    def click_widget(self, label, x_fraction=0.5, y_fraction=0.5):
        self.click_pixel(self.get_widget_pixel(label, x_fraction, y_fraction))

    def select_option(self, label, value):
        """Click a selector's right arrow until it shows `value`."""
        selector = self.get_widget(label)
        for _ in selector.options:
            if selector.value != value:
                self.click_widget(label, x_fraction=0.95)
        assert selector.value == value

    def select_list_item(self, label, value):
        """Focus a list box, and move its selection to `value` with the keyboard."""
        list_box = self.get_widget(label)
        item_index = [item.value for item in list_box.items].index(value)
        self.click_widget(label, y_fraction=0.05)
        self.tap_keys("home", *["down"] * item_index)
        assert list_box.value == value

    def replace_text(self, label, text):
        self.click_widget(label)
        self.tap_keys(*["backspace"] * len(self.get_widget(label).value))
        self.post_event(pygame.TEXTINPUT, text=text)
        self.window.run_frame(0)

    # Time

    def wait_until(self, condition, frame_seconds=0.0):
        """Run frames until `condition()` is true. Each advances the game by `frame_seconds`."""
        deadline = time.monotonic() + WAIT_TIMEOUT
        while not condition():
            assert time.monotonic() < deadline, f"timed out after {WAIT_TIMEOUT} s"
            self.window.run_frame(frame_seconds)
            time.sleep(0.001)

    def wait_for_session(self):
        """Wait until the screen shows the worker's selected env, and return the batched env."""
        worker = self.screen.clock.worker
        self.wait_until(worker.poll_replays)
        self.window.run_frame(0)
        return worker.session.env

    def advance_steps(self, step_count=1):
        """Run frames until the replay has grown `step_count` times. Return its last snapshot."""
        clock = self.screen.clock
        for _ in range(step_count):
            frame_count = len(clock.replay)
            self.wait_until(lambda count=frame_count: len(clock.replay) != count, STEP_SECONDS)
        return clock.replay[-1]
