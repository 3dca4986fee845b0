"""The screen of a run in training: its learning curves, beside a live episode of its policy."""

from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from pygame import FRect

from ...core.common.errors import UserError
from ...core.evaluation.curves import LearningCurves, compute_learning_curves
from ...core.policy_loader import read_run_options
from ...core.registry import find_game
from ...core.storage.metrics import MetricsRow, read_metrics
from ...core.storage.run_directory import POLICY_FILE, read_config
from ..graphics import colors
from ..graphics.scene import Scene
from ..graphics.ui_painter import LAYOUT_HEIGHT, UiPainter
from ..renderers.caption import draw_caption
from ..renderers.registry import render_scene
from ..screens.panels import draw_loading_indicator
from ..screens.playback_clock import PlaybackClock
from .form import MARGIN, Form
from .simulation import GAME, start_simulation
from .training_process import TrainingProcess
from .widgets import Button


class ChartSpec(NamedTuple):
    metric_name: str
    title: str
    format_spec: str


CHARTS = (
    ChartSpec("win_rate", "Win rate", ".0%"),
    ChartSpec("mean_return", "Mean return", ".2f"),
    ChartSpec("damage_dealt", "Damage dealt", ".0f"),
    ChartSpec("entropy", "Entropy", ".2f"),
)
MAX_CURVE_POINT_COUNT = 120
METRICS_POLL_SECONDS = 1.0
PLAYBACK_SPEED = 4.0
VIEWPORT = FRect(580, 120, 640, 640)

_metrics_executor = ThreadPoolExecutor(1, "furball-metrics")


class TrainingMonitorScreen(Form):
    submit_label = ""

    def __init__(
        self, process: TrainingProcess, run_directory: Path, budget_minutes: float
    ) -> None:
        self.title = run_directory.name
        self.process = process
        self.run_directory = run_directory
        self.budget_minutes = budget_minutes
        self.metrics_rows: list[MetricsRow] = []
        self.clock: PlaybackClock | None = None
        self._curves: dict[str, LearningCurves] = {}
        self._pending_metrics: Future[list[MetricsRow]] | None = None
        self._seconds_until_poll = 0.0
        self._visible_options: dict[str, Any] = {}
        super().__init__()

    def create_widgets(self) -> None:
        rect = FRect(MARGIN, LAYOUT_HEIGHT - 92, 220, 44)
        self.leave_button = self.add_widget(Button("Save and leave", rect, self.leave_form))

    def leave_form(self) -> None:
        """Stop training. `update` closes the screen when the process has saved and exited."""
        self.process.request_stop()

    def close(self) -> None:
        self.process.close()

    def update(self, elapsed_seconds: float) -> None:
        error_message = self.process.read_error_message()
        if error_message:
            raise UserError(error_message)
        if self.process.is_stopping and not self.process.is_running:
            self.window.pop_screen()
            if self.metrics_rows:
                self.window.show_message(f"Saved {self.run_directory}")
            else:
                self.window.show_message("Stopped before the first update")
            return
        self._poll_metrics(elapsed_seconds)
        if self.clock:
            previous_replay = self.clock.replay
            self.clock.update(elapsed_seconds)
            if previous_replay and self.clock.replay is not previous_replay:
                self._show_current_task()
        elif self.metrics_rows and (self.run_directory / POLICY_FILE).exists():
            self._show_current_task()

    def _poll_metrics(self, elapsed_seconds: float) -> None:
        self._seconds_until_poll -= elapsed_seconds
        if self._pending_metrics and self._pending_metrics.done():
            self.metrics_rows = self._pending_metrics.result()
            self._pending_metrics = None
            for chart in CHARTS:
                self._curves[chart.metric_name] = compute_learning_curves(
                    [self.metrics_rows], chart.metric_name, MAX_CURVE_POINT_COUNT
                )
        if self._pending_metrics is None and self._seconds_until_poll <= 0:
            self._pending_metrics = _metrics_executor.submit(read_metrics, self.run_directory)
            self._seconds_until_poll = METRICS_POLL_SECONDS

    def _show_current_task(self) -> None:
        """Simulate the current curriculum stage or, without a curriculum, the run's scenario."""
        options = read_run_options(self.run_directory)
        stages = find_game(GAME).list_stages(options)
        stage_index = self.metrics_rows[-1].get("stage")
        if stages and stage_index is not None:
            options = stages[min(stage_index, len(stages) - 1)].options
        if self.clock and options == self._visible_options:
            return
        policy_name = str(self.run_directory)
        is_self_play = read_config(self.run_directory).get("opponent") == "self"
        worker = start_simulation(policy_name, policy_name if is_self_play else None, options)
        self.clock = PlaybackClock(worker, PLAYBACK_SPEED)
        self._visible_options = options

    def _format_status(self) -> str:
        if self.process.is_stopping:
            return "Saving"
        if not self.metrics_rows:
            return "Starting"
        row = self.metrics_rows[-1]
        parts = [f"{row['steps'] / 1e6:.1f}M steps"]
        if "rating" in row:
            parts.append("league")
        elif "stage" in row:
            parts.append(f"stage {row['stage']}")
        parts.append(
            f"{row['steps_per_s']:,.0f} steps/s" if self.process.is_running else "finished"
        )
        return "   ".join(parts)

    def draw_preview(self, painter: UiPainter) -> None:
        self.subtitle = self._format_status()
        self.leave_button.label = "Save and leave" if self.process.is_running else "Back"
        trained_minutes = get_trained_minutes(self.metrics_rows)
        progress_rect = (VIEWPORT.left, 90, VIEWPORT.width, 10)
        painter.draw_progress_bar(progress_rect, trained_minutes / self.budget_minutes, colors.GOLD)
        for chart_index, chart in enumerate(CHARTS):
            rect = FRect(MARGIN, VIEWPORT.top + 144 * chart_index, 500, 134)
            _draw_chart(painter, rect, chart, self._curves.get(chart.metric_name))
        if self.clock and self.clock.replay:
            scene = Scene(self.clock.replay, self.clock.time)
            canvas = render_scene(painter.get_subsurface(VIEWPORT), scene)
            draw_caption(canvas.painter, scene)
        else:
            painter.draw_box(VIEWPORT, colors.PANEL)
            draw_loading_indicator(painter, VIEWPORT)


def get_trained_minutes(metrics_rows: list[MetricsRow]) -> float:
    return metrics_rows[-1]["seconds"] / 60 if metrics_rows else 0


def _draw_chart(
    painter: UiPainter, rect: FRect, chart: ChartSpec, curves: LearningCurves | None
) -> None:
    """Draw the one curve of `curves`, with its range and its last value."""
    painter.draw_box(rect, colors.PANEL)
    title = f"{chart.title} {curves.source}" if curves else chart.title
    painter.draw_text(title, (rect.left + 14, rect.top + 18), 14, colors.LIGHT_GRAY)
    if curves is None or len(curves.curves[0]) < 2:
        return
    (curve,) = curves.curves
    values = curve[:, 1]
    last_value = format(values[-1], chart.format_spec)
    painter.draw_text(
        last_value, (rect.right - 14, rect.top + 18), 15, anchor="midright", is_bold=True
    )
    plot = FRect(rect.left + 60, rect.top + 40, rect.width - 74, rect.height - 54)
    for y, value in ((plot.top, values.max()), (plot.bottom, values.min())):
        tick_label = format(value, chart.format_spec)
        painter.draw_divider(plot.left, y, plot.width)
        painter.draw_text(tick_label, (plot.left - 8, y), 11, colors.DARK_GRAY, anchor="midright")
    normalized_curve = (curve - curve.min(axis=0)) / np.maximum(np.ptp(curve, axis=0), 1e-9)
    points = normalized_curve * (plot.width, -plot.height) + plot.bottomleft
    painter.draw_polyline(points.tolist(), colors.BLUE_TEAM)
