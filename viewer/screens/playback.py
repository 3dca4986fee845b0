"""The screen that shows an episode: the viewport, the side panel, the timeline and their input."""

from datetime import datetime
from functools import partial
from pathlib import Path

import numpy as np
import pygame
from pygame import FRect

from ...core.storage.replay import Replay
from ..graphics import colors
from ..graphics.canvas import Canvas
from ..graphics.scene import SELECTION_OVERLAY, Scene
from ..graphics.text import MULTIPLICATION_SIGN
from ..graphics.ui_painter import PANEL_CONTENT_WIDTH, UiPainter
from ..renderers.caption import draw_caption
from ..renderers.registry import get_renderer, render_scene
from ..window import Screen
from . import panels
from .camera import CameraController, CameraMode
from .grid import EnvGrid
from .key_bindings import KeyBinding, draw_help_sheet
from .playback_clock import PlaybackClock
from .simulation_worker import SimulationWorker

REPLAY_DIRECTORY = Path("replays")

# Sizes in layout units.
SIDE_PANEL_WIDTH = 320
SIDE_PANEL_LEFT_MARGIN = 16
SIDE_PANEL_TOP_MARGIN = 14
TIMELINE_HEIGHT = 30
TIMELINE_MARGIN = 14

SELECTION_RADIUS = 30  # pixels within which a click selects a unit
DRAG_THRESHOLD = 4  # pixels of pointer movement at which a click becomes a drag
WHEEL_ZOOM_FACTOR = 1.2


class PlaybackScreen(Screen):
    def __init__(
        self,
        game: str,
        source: SimulationWorker | Replay,
        camera_mode: CameraMode = CameraMode.WHOLE_MAP,
    ) -> None:
        self.renderer = get_renderer(game)
        self.clock = PlaybackClock(source)
        self.camera_controller = CameraController(camera_mode)
        self.selected_index = 0
        self.overlays = {SELECTION_OVERLAY}
        self.is_help_visible = False
        self.grid: EnvGrid | None = None
        self.key_bindings = self._create_control_bindings() + self._create_common_bindings()
        # `draw` sets these two, and mouse events are resolved against them.
        self.canvas: Canvas | None = None
        self.timeline_rect = pygame.Rect()  # in pixels
        self._pointer = (0, 0)
        self._drag_distance = 0.0
        self._is_scrubbing = False

    @property
    def scene(self) -> Scene | None:
        """The scene at the clock's time, or None while a live session is starting."""
        if self.clock.replay is None:
            return None
        return Scene(self.clock.replay, self.clock.time, self.selected_index, self.overlays)

    # Keyboard

    def handle_key(self, key: str) -> None:
        for binding in self.key_bindings:
            if key in binding.keys:
                binding.callback()

    def _create_control_bindings(self) -> list[KeyBinding]:
        """Return the bindings that control playback. Manual control replaces them."""
        clock = self.clock
        bindings = [
            KeyBinding(("space", "p"), "pause", clock.toggle_pause),
            KeyBinding(("up", "="), "faster", partial(clock.multiply_speed, 2)),
            KeyBinding(("down", "-"), "slower", partial(clock.multiply_speed, 0.5)),
            KeyBinding((".",), "one step forward", partial(clock.step_frame, 1)),
            KeyBinding((",",), "one step back", partial(clock.step_frame, -1)),
            KeyBinding(("right",), "ten steps forward", partial(clock.skip_steps, 10)),
            KeyBinding(("left",), "ten steps back", partial(clock.skip_steps, -10)),
            KeyBinding(("home",), "to the start", partial(clock.seek_time, 0)),
            KeyBinding(("end",), "to the latest frame", clock.seek_last_frame),
            KeyBinding(("tab",), "select the next agent", self._select_next_agent),
        ]
        if clock.worker:
            bindings += [
                KeyBinding(("n", "]"), "next env", partial(self._shift_env_index, 1)),
                KeyBinding(("b", "["), "previous env", partial(self._shift_env_index, -1)),
                KeyBinding(("page down",), "100 envs forward", partial(self._shift_env_index, 100)),
                KeyBinding(("page up",), "100 envs back", partial(self._shift_env_index, -100)),
                KeyBinding(("g",), "grid of envs", self._toggle_grid),
            ]
        return bindings

    def _create_common_bindings(self) -> list[KeyBinding]:
        overlays = self.renderer.overlay_descriptions.items()
        overlay_bindings = [
            KeyBinding((str(number),), description, partial(self._toggle_overlay, name))
            for number, (name, description) in enumerate(overlays, start=1)
        ]
        return [
            *overlay_bindings,
            KeyBinding(("v",), "next camera", self.camera_controller.cycle_mode),
            KeyBinding(("k",), "save this round as a replay", self._save_replay),
            KeyBinding(("r",), "restart", self._restart_episode),
            KeyBinding(("h", "f1"), "these keys", self._toggle_help),
            KeyBinding(("escape",), "back", self._handle_escape),
        ]

    def _toggle_overlay(self, name: str) -> None:
        self.overlays ^= {name}

    def _toggle_help(self) -> None:
        self.is_help_visible = not self.is_help_visible

    def _handle_escape(self) -> None:
        if self.is_help_visible:
            self.is_help_visible = False
        else:
            self.window.pop_screen()

    def _restart_episode(self) -> None:
        if self.clock.worker:
            self.clock.worker.reset_envs()
        else:
            self.clock.seek_time(0)

    def _select_next_agent(self) -> None:
        scene = self.scene
        if scene is None:
            return
        alive_indices = np.flatnonzero(scene.frame["alive"][: scene.agent_count]).tolist()
        later_indices = [index for index in alive_indices if index > self.selected_index]
        self.selected_index = min(later_indices or alive_indices, default=0)

    def _shift_env_index(self, offset: int) -> None:
        worker = self.clock.worker
        if worker and self.clock.replay:
            self._show_env(worker, worker.env_index + offset, is_grid=self.grid is not None)

    def _toggle_grid(self) -> None:
        worker = self.clock.worker
        if worker and self.clock.replay:
            self._is_scrubbing = False
            self._show_env(worker, worker.env_index, is_grid=self.grid is None)

    def _show_env(self, worker: SimulationWorker, env_index: int, *, is_grid: bool) -> None:
        """Show env `env_index`, modulo the batch size, alone or on its page of the grid."""
        env_count = worker.session.env.num_envs
        env_index %= env_count
        self.grid = EnvGrid(env_index, env_count) if is_grid else None
        self.clock.is_end_hold_enabled = not is_grid  # a hold would freeze the other envs
        worker.select_env(env_index, self.grid.env_indices if self.grid else [env_index])

    def _save_replay(self) -> None:
        replay = self.clock.replay
        if replay is None:
            return
        output_path = _find_unused_replay_path(replay.game)
        replay.save(output_path)
        self.window.show_message(f"Saved {output_path}")

    # Mouse

    def handle_event(self, event: pygame.Event) -> None:
        super().handle_event(event)
        self._pointer = getattr(event, "pos", self._pointer)
        canvas = self.canvas
        if canvas is None:
            return
        if event.type == pygame.MOUSEWHEEL and not self.grid:
            self.camera_controller.zoom_camera(WHEEL_ZOOM_FACTOR**event.y, canvas, self._pointer)
        elif event.type == pygame.MOUSEBUTTONDOWN and event.button == pygame.BUTTON_LEFT:
            self._drag_distance = 0
            self._is_scrubbing = self.timeline_rect.collidepoint(event.pos)
            self._handle_drag(canvas, (0, 0))
        elif event.type == pygame.MOUSEMOTION and any(event.buttons):
            self._handle_drag(canvas, event.rel)
        elif event.type == pygame.MOUSEBUTTONUP and event.button == pygame.BUTTON_LEFT:
            if self._drag_distance < DRAG_THRESHOLD and not self._is_scrubbing:
                self._handle_click(canvas)
            self._is_scrubbing = False

    def _handle_drag(self, canvas: Canvas, pixel_offset: tuple[int, int]) -> None:
        self._drag_distance += abs(complex(*pixel_offset))
        if self._is_scrubbing:
            fraction = (self._pointer[0] - self.timeline_rect.left) / self.timeline_rect.width
            self.clock.seek_time(fraction * self.clock.last_frame_index)
        elif self._drag_distance >= DRAG_THRESHOLD and not self.grid:
            self.camera_controller.pan_camera(canvas, pixel_offset)

    def _handle_click(self, canvas: Canvas) -> None:
        """Open the grid tile under the pointer, or select the nearest living unit."""
        scene = self.scene
        if self.grid and self.clock.worker:
            env_index = self.grid.find_env_index(self._pointer)
            if env_index is not None:
                self._show_env(self.clock.worker, env_index, is_grid=False)
        elif scene:
            offsets = scene.interpolate_points() - canvas.to_world_point(self._pointer)
            pixel_distances = np.abs(offsets) * canvas.scale
            pixel_distances[~scene.frame["alive"]] = np.inf
            if pixel_distances.min() < SELECTION_RADIUS:
                self.selected_index = int(pixel_distances.argmin())

    # Frames

    def update(self, elapsed_seconds: float) -> None:
        is_time_frozen = self._is_scrubbing or self.is_help_visible
        self.clock.update(0 if is_time_frozen else elapsed_seconds)
        scene = self.scene
        if scene:
            self.camera_controller.update(scene, elapsed_seconds)

    def draw(self, painter: UiPainter) -> None:
        scene = self.scene
        if scene is None:
            panels.draw_loading_indicator(painter, painter.bounds)
            return
        viewport = FRect(0, 0, painter.bounds.width - SIDE_PANEL_WIDTH, painter.bounds.height)
        if self.grid and self.clock.worker:
            lag_steps = self.clock.last_frame_index - self.clock.time
            self.grid.draw(painter, viewport, self.clock.worker, lag_steps)
            self.timeline_rect = pygame.Rect()
        else:
            camera = self.camera_controller.camera
            self.canvas = render_scene(painter.get_subsurface(viewport), scene, camera)
            camera.center = self.canvas.center  # the canvas clamps the view to the map
            draw_caption(self.canvas.painter, scene)
            self._draw_timeline(painter, viewport)
        self._draw_side_panel(painter, viewport, scene)
        if self.is_help_visible:
            draw_help_sheet(painter, viewport, self.key_bindings)

    def _draw_timeline(self, painter: UiPainter, viewport: FRect) -> None:
        rect = FRect(0, viewport.bottom - TIMELINE_HEIGHT, viewport.width, TIMELINE_HEIGHT)
        self.timeline_rect = painter.to_pixel_rect(rect.inflate(-2 * TIMELINE_MARGIN, 0))
        fraction = min(self.clock.time / max(self.clock.last_frame_index, 1), 1)
        track_width = rect.width - 2 * TIMELINE_MARGIN
        track = (TIMELINE_MARGIN, rect.centery - 2, track_width, 4)
        handle = (TIMELINE_MARGIN - 5 + fraction * track_width, rect.centery - 7, 10, 14)
        painter.darken_rect(rect)
        painter.draw_progress_bar(track, fraction, colors.LIGHT_GRAY)
        painter.draw_box(handle, colors.GOLD, radius=3)

    def _draw_side_panel(self, painter: UiPainter, viewport: FRect, scene: Scene) -> None:
        # The extra unit covers the last pixel after rounding.
        background = (viewport.right, 0, SIDE_PANEL_WIDTH + 1, viewport.height + 1)
        painter.draw_box(background, colors.PANEL, radius=0)
        painter = painter.translate_origin(
            viewport.right + SIDE_PANEL_LEFT_MARGIN, SIDE_PANEL_TOP_MARGIN
        )
        panels.draw_header(painter, self.clock)
        y = panels.HEADER_HEIGHT
        if self.renderer.draw_unit_panel:
            y += self.renderer.draw_unit_panel(painter.translate_origin(0, y), scene)
        self._draw_action_panel(painter.translate_origin(0, y), scene)

        footer_y = viewport.height - SIDE_PANEL_TOP_MARGIN - 20
        speed = "paused" if self.clock.is_paused else f"{self.clock.speed:g}{MULTIPLICATION_SIGN}"
        status = f"{speed}   camera: {self.camera_controller.mode}"
        painter.draw_text(status, (0, footer_y), 13, colors.LIGHT_GRAY)
        painter.draw_text(
            "H: keys", (PANEL_CONTENT_WIDTH, footer_y), 13, colors.GOLD, anchor="midright"
        )

    def _draw_action_panel(self, painter: UiPainter, scene: Scene) -> None:
        panels.draw_action_probabilities(painter, scene)


def _find_unused_replay_path(game: str) -> Path:
    stem = f"{game}-{datetime.now():%Y%m%d-%H%M%S}"
    path = REPLAY_DIRECTORY / f"{stem}.replay"
    copy_number = 1
    while path.exists():
        copy_number += 1
        path = REPLAY_DIRECTORY / f"{stem}-{copy_number}.replay"
    return path
