"""The screen in which a person flies red's first aircraft, and sees only what it has detected."""

from functools import partial

import pygame
from pygame import FRect

from ...core.air.manual_control import HUMAN_AGENT_INDEX, ManualController
from ..graphics import colors
from ..graphics.scene import Scene
from ..graphics.text import format_label
from ..graphics.ui_painter import PANEL_CONTENT_WIDTH, UiPainter
from ..renderers.air.visibility import FOG_OVERLAY
from ..window import get_key_name
from .camera import CameraMode
from .key_bindings import KeyBinding
from .playback import PlaybackScreen
from .simulation_worker import SimulationWorker

COMMANDS_BY_KEY = {
    "w": "afterburner",
    "s": "airbrake",
    "a": "turn left",
    "d": "turn right",
    "q": "look left",
    "e": "look right",
    "space": "gun",
    "m": "missile",
    "b": "bomb",
    "f": "decoy",
    "tab": "lock aircraft",
    "y": "lock ground target",
    "u": "next target",
    "c": "unlock",
}
REJECTION_MESSAGE_SECONDS = 2.5


class ManualControlScreen(PlaybackScreen):
    def __init__(self, worker: SimulationWorker) -> None:
        self.controller = ManualController()
        self.rejection_message = ""  # why the last rejected command had no effect
        self._rejection_seconds_left = 0.0
        super().__init__("air", worker, CameraMode.FOLLOW)
        worker.get_human_action = self.controller.compute_action
        self.overlays.add(FOG_OVERLAY)
        # The action camera would reveal the positions of undetected enemies.
        self.camera_controller.mode_cycle.remove(CameraMode.ACTION)

    def _create_control_bindings(self) -> list[KeyBinding]:
        command_bindings = [
            KeyBinding((key,), command, partial(self.controller.press_command, command))
            for key, command in COMMANDS_BY_KEY.items()
        ]
        return [
            *command_bindings,
            KeyBinding(("p",), "pause", self.clock.toggle_pause),
            KeyBinding(("=",), "faster", partial(self.clock.multiply_speed, 2)),
            KeyBinding(("-",), "slower", partial(self.clock.multiply_speed, 0.5)),
        ]

    def handle_event(self, event: pygame.Event) -> None:
        super().handle_event(event)
        self.selected_index = HUMAN_AGENT_INDEX  # a click must not show another unit's tracks
        if event.type == pygame.KEYUP:
            key = get_key_name(event).removeprefix("shift ")
            if key in COMMANDS_BY_KEY:
                self.controller.release_command(COMMANDS_BY_KEY[key])

    def update(self, elapsed_seconds: float) -> None:
        previous_replay = self.clock.replay
        super().update(elapsed_seconds)
        if self.clock.replay is not previous_replay:
            self.controller.reset()
        self._rejection_seconds_left -= elapsed_seconds
        if self.controller.rejection_message:
            self.rejection_message = self.controller.rejection_message
            self._rejection_seconds_left = REJECTION_MESSAGE_SECONDS
            self.controller.rejection_message = ""

    def _draw_timeline(self, painter: UiPainter, viewport: FRect) -> None:
        """Draw nothing: a manually controlled episode cannot be rewound."""

    def _draw_action_panel(self, painter: UiPainter, scene: Scene) -> None:
        if self._rejection_seconds_left > 0:
            painter.draw_text(
                self.rejection_message,
                (0, 10),
                14,
                colors.GOLD,
                is_bold=True,
                max_width=PANEL_CONTENT_WIDTH,
            )
        painter.draw_divider(0, 30, PANEL_CONTENT_WIDTH)
        for line_index, (key, command) in enumerate(COMMANDS_BY_KEY.items()):
            y = 52 + 23 * line_index
            painter.draw_text(format_label(key), (0, y), 13, is_bold=True)
            painter.draw_text(command, (70, y), 13, colors.LIGHT_GRAY)
