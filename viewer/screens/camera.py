"""Moves the camera: manually, after the selected unit, or to keep every living agent in view."""

import math
from enum import StrEnum

import numpy as np

from ..graphics.canvas import MAX_ZOOM, Camera, Canvas
from ..graphics.scene import Scene


class CameraMode(StrEnum):
    """The values are the labels in the side panel."""

    WHOLE_MAP = "whole map"
    ACTION = "action"  # fits the living agents
    FOLLOW = "follow"  # centers on the selected unit
    FREE = "free"  # entered by panning or zooming


DEFAULT_FOLLOW_ZOOM = 1.8
MAX_ACTION_ZOOM = 2.4
ACTION_MARGIN_FRACTION = 0.25  # of the map's width
SMOOTHING_SECONDS = 0.35  # the time constant of the camera's exponential approach to its target
ZOOM_TOLERANCE = 0.002


class CameraController:
    def __init__(self, mode: CameraMode = CameraMode.WHOLE_MAP) -> None:
        self.camera = Camera()
        self.mode = mode
        self.mode_cycle = [CameraMode.WHOLE_MAP, CameraMode.ACTION, CameraMode.FOLLOW]
        self._follow_zoom = DEFAULT_FOLLOW_ZOOM

    def cycle_mode(self) -> None:
        next_index = self.mode_cycle.index(self.mode) + 1 if self.mode in self.mode_cycle else 0
        self.mode = self.mode_cycle[next_index % len(self.mode_cycle)]

    def follow_selection(self, zoom: float) -> None:
        self.mode = CameraMode.FOLLOW
        self._follow_zoom = zoom

    def zoom_camera(self, factor: float, canvas: Canvas, pointer: tuple[float, float]) -> None:
        """Zoom around the pixel `pointer`, or around the selected unit in follow mode."""
        if self.mode == CameraMode.FOLLOW:
            self._follow_zoom = _clamp_zoom(self._follow_zoom * factor)
            return
        zoom = _clamp_zoom(self.camera.zoom * factor)
        anchor = canvas.to_world_point(pointer)
        self.mode = CameraMode.FREE
        self.camera = Camera(anchor + (canvas.center - anchor) * canvas.zoom / zoom, zoom)

    def pan_camera(self, canvas: Canvas, pixel_offset: tuple[float, float]) -> None:
        self.mode = CameraMode.FREE
        self.camera.center -= complex(*pixel_offset).conjugate() / canvas.scale

    def update(self, scene: Scene, elapsed_seconds: float) -> None:
        target = self._compute_target_camera(scene)
        step_fraction = 1 - math.exp(-elapsed_seconds / SMOOTHING_SECONDS)
        self.camera.center += (target.center - self.camera.center) * step_fraction
        self.camera.zoom += (target.zoom - self.camera.zoom) * step_fraction
        # At a constant zoom, the canvas reuses its scaled background.
        if abs(target.zoom - self.camera.zoom) < ZOOM_TOLERANCE:
            self.camera.zoom = target.zoom

    def _compute_target_camera(self, scene: Scene) -> Camera:
        if self.mode == CameraMode.WHOLE_MAP:
            return Camera()
        positions = scene.interpolate_points()
        is_alive = scene.frame["alive"]
        agent_positions = positions[np.flatnonzero(is_alive[: scene.agent_count])]
        if self.mode == CameraMode.FREE or len(agent_positions) == 0:
            return self.camera
        can_follow = is_alive[scene.selected_index] or scene.has_episode_ended
        if self.mode == CameraMode.FOLLOW and can_follow:
            return Camera(complex(positions[scene.selected_index]), self._follow_zoom)
        return _fit_camera(agent_positions, float(scene.frame["extent"]))


def _fit_camera(points: np.ndarray, extent: float) -> Camera:
    x, y = np.real(points), np.imag(points)
    width_fraction = float(max(np.ptp(x), np.ptp(y))) / (2 * extent) + ACTION_MARGIN_FRACTION
    center = complex(x.min() + x.max(), y.min() + y.max()) / 2
    return Camera(center, _clamp_zoom(1 / width_fraction, MAX_ACTION_ZOOM))


def _clamp_zoom(zoom: float, max_zoom: float = MAX_ZOOM) -> float:
    return min(max(zoom, 1), max_zoom)
