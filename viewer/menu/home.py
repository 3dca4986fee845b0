"""The menu's first screen: a button for each mode, beside a live demo."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from pygame import FRect

from ...core.air.maps import MAPS
from ..graphics.scene import Scene
from ..graphics.ui_painter import UiPainter
from ..renderers.registry import render_scene
from ..screens.camera import CameraController, CameraMode
from ..screens.playback_clock import PlaybackClock
from .form import CONTENT_TOP, FOOTER_BUTTON_HEIGHT, FOOTER_TOP, MARGIN, Form
from .maps import MapsScreen
from .matches import DeployScreen, FlyScreen, SpectateScreen
from .models import ModelsScreen
from .policy_list import DEFAULT_OPPONENT, DEFAULT_POLICY
from .preferences import Preferences
from .previews import draw_map_preview
from .replays import ReplaysScreen
from .scenarios import ScenariosScreen
from .simulation import start_simulation
from .train import TrainScreen
from .widgets import Button


class MenuMode(NamedTuple):
    label: str
    hint: str
    create_screen: Callable[[Preferences], Form]


MENU_MODES = (
    MenuMode("Deploy", "Set two fleets against each other", DeployScreen),
    MenuMode("Spectate", "Watch two pilots duel", SpectateScreen),
    MenuMode("Fly", "Fly an aircraft yourself", FlyScreen),
    MenuMode("Scenarios", "The stages, and your own files", ScenariosScreen),
    MenuMode("Train", "Train a new pilot", TrainScreen),
    MenuMode("Maps", "Choose where to fight", MapsScreen),
    MenuMode("Models", "The built-in pilots, and yours", ModelsScreen),
    MenuMode("Replays", "Rounds that you saved", lambda preferences: ReplaysScreen()),
)
DEMO_VIEWPORT = FRect(500, 40, 720, 720)
DEMO_OPTIONS = {"red": "4x any", "blue": "4x any", "map": "island_chain"}


class HomeScreen(Form):
    title = "Furball"
    subtitle = "Air combat, and pilots that learn it"
    submit_label = ""

    def __init__(self) -> None:
        self.preferences = Preferences.load()
        self.camera_controller = CameraController(CameraMode.ACTION)
        self.clock: PlaybackClock | None = None
        super().__init__()

    def create_widgets(self) -> None:
        for mode_index, mode in enumerate(MENU_MODES):
            rect = FRect(MARGIN, CONTENT_TOP + 68 * mode_index, 400, 60)
            self.add_widget(Button(mode.label, rect, partial(self._open_mode, mode), mode.hint))
        quit_rect = FRect(MARGIN + 260, FOOTER_TOP, 140, FOOTER_BUTTON_HEIGHT)
        self.add_widget(Button("Quit", quit_rect, self.leave_form))

    def _open_mode(self, mode: MenuMode) -> None:
        self.window.push_screen(mode.create_screen(self.preferences))

    def update(self, elapsed_seconds: float) -> None:
        # The demo starts after the first frame, so that importing numba does not delay the menu.
        # It also compiles the game before the user starts a match.
        if self.clock is None:
            worker = start_simulation(DEFAULT_POLICY, DEFAULT_OPPONENT, DEMO_OPTIONS)
            self.clock = PlaybackClock(worker)
        self.clock.update(elapsed_seconds)
        if self.clock.replay:
            scene = Scene(self.clock.replay, self.clock.time)
            self.camera_controller.update(scene, elapsed_seconds)

    def draw_preview(self, painter: UiPainter) -> None:
        if self.clock and self.clock.replay:
            scene = Scene(self.clock.replay, self.clock.time)
            surface = painter.get_subsurface(DEMO_VIEWPORT)
            render_scene(surface, scene, self.camera_controller.camera)
        else:
            draw_map_preview(painter, DEMO_VIEWPORT, MAPS[DEMO_OPTIONS["map"]], variant=0)
