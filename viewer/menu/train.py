"""The form that starts or resumes a training run."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import pygame

from ...core.air.scenario import ANY
from ...core.common.errors import UserError
from ...core.storage.metrics import read_metrics
from ...core.storage.run_directory import (
    RUNS_DIRECTORY,
    find_run,
    find_unused_run_directory,
    is_unused_directory,
    read_config,
)
from ..graphics import colors
from ..graphics.ui_painter import UiPainter
from .assets import (
    format_asset_name,
    get_aircraft_error,
    get_scenario_error,
    list_aircraft_types,
    list_user_assets,
)
from .form import CONTENT_TOP, RIGHT_COLUMN_LEFT, Form, get_cell_rect
from .preferences import Preferences
from .simulation import GAME
from .training_monitor import TrainingMonitorScreen, get_trained_minutes
from .training_process import TrainingProcess
from .widgets import Selector, TextField

# Any other value of the method selector is the path of a scenario file.
METHOD_DESCRIPTIONS = {
    "curriculum": "Eight stages, from finding a target to fleet battles, and then a league.",
    "self-play": "Duels against its own latest policy.",
}
BUDGET_MINUTES: tuple[float, ...] = (1, 2, 5, 10, 20, 30, 60, 120)
DEFAULT_BUDGET_MINUTES = 10
SPECIAL_AIRCRAFT_TITLES = {None: "Default", ANY: "All ten"}
RESERVED_NAME_CHARACTERS = '\\/:*?"<>|@'
DESCRIPTION_WIDTH = 540


class TrainScreen(Form):
    title = "Train"
    subtitle = "Train a new pilot, and watch it learn. Leaving saves the run."

    def __init__(self, preferences: Preferences) -> None:
        self.preferences = preferences
        self._trained_minutes = 0.0  # of the existing run that has the entered name
        self._is_run_info_stale = False
        super().__init__()

    def create_widgets(self) -> None:
        self.method_selector = self.add_widget(
            Selector(
                "Method",
                get_cell_rect(0, 0),
                options=[*METHOD_DESCRIPTIONS, *list_user_assets("scenarios")],
                value="curriculum",
                format_value=format_asset_name,
            )
        )
        self.aircraft_selector = self.add_widget(
            Selector(
                "Aircraft",
                get_cell_rect(0, 1),
                options=[*SPECIAL_AIRCRAFT_TITLES, *list_aircraft_types()],
                value=None,
                format_value=_format_aircraft_type,
            )
        )
        self.minutes_selector = self.add_widget(
            Selector(
                "Minutes",
                get_cell_rect(0, 2),
                options=BUDGET_MINUTES,
                value=DEFAULT_BUDGET_MINUTES,
                format_value=lambda minutes: f"{minutes:g}",
            )
        )
        default_name = find_unused_run_directory(GAME).name
        self.name_field = self.add_widget(TextField("Run name", get_cell_rect(0, 3), default_name))

    @property
    def run_directory(self) -> Path:
        return RUNS_DIRECTORY / self.name_field.value.strip()

    @property
    def is_resuming(self) -> bool:
        return not self.get_validation_error() and find_run(self.run_directory) is not None

    def handle_event(self, event: pygame.Event) -> None:
        previous_name = self.name_field.value
        super().handle_event(event)
        if self.name_field.value != previous_name:
            self._load_run_info()

    def update(self, elapsed_seconds: float) -> None:
        if self._is_run_info_stale:
            self._is_run_info_stale = False
            with suppress(UserError):  # the training process has already reported a damaged run
                self._load_run_info()

    def _load_run_info(self) -> None:
        """If the named run exists, read its training time and select its stored budget."""
        self._trained_minutes = 0
        if not self.is_resuming:
            return
        metrics_rows = read_metrics(self.run_directory)
        budget_minutes = read_config(self.run_directory).get("minutes")
        self._trained_minutes = get_trained_minutes(metrics_rows)
        selector = self.minutes_selector
        selector.value = budget_minutes or selector.value
        selector.options = sorted({*BUDGET_MINUTES, selector.value})

    def get_validation_error(self) -> str:
        if not _is_valid_run_name(self.name_field.value.strip()):
            return f"Enter a run name with no leading dot and none of {RESERVED_NAME_CHARACTERS}"
        if not find_run(self.run_directory) and not is_unused_directory(self.run_directory):
            return f"{self.run_directory} exists and is not a run; choose another name."
        if self._trained_minutes >= self.minutes_selector.value:
            return f"This run has trained for {self._trained_minutes:.0f} minutes; raise Minutes."
        scenario_error = get_scenario_error(self.method_selector.value)
        return scenario_error or get_aircraft_error(self.aircraft_selector.value)

    def submit_form(self) -> None:
        process = TrainingProcess(self._build_train_arguments())
        self._is_run_info_stale = True  # `update` next runs when the monitor has closed
        self.window.push_screen(
            TrainingMonitorScreen(process, self.run_directory, self.minutes_selector.value)
        )

    def _build_train_arguments(self) -> list[str]:
        arguments = [
            GAME,
            f"--out={self.run_directory}",
            f"--minutes={self.minutes_selector.value}",
        ]
        if self.is_resuming:
            return [*arguments, "--resume"]
        method = self.method_selector.value
        flags: dict[str, Any] = {}
        if method in METHOD_DESCRIPTIONS:
            flags |= self.preferences.map_options
        else:
            flags["scenario"] = method  # a scenario file lists its own maps
        if self.aircraft_selector.value is not None:
            flags["aircraft"] = self.aircraft_selector.value
        if method == "self-play":
            flags["opponent"] = "self"
        return arguments + [f"--{name}={value}" for name, value in flags.items()]

    def _describe_run(self) -> str:
        if self.is_resuming:
            return "This run exists. It resumes with its stored settings, up to this many minutes."
        method_description = METHOD_DESCRIPTIONS.get(self.method_selector.value)
        if method_description:
            return f"{method_description} It trains on {self.preferences.map_description}."
        return "Your scenario, on its own maps and against its own opponent."

    def draw_preview(self, painter: UiPainter) -> None:
        self.submit_button.label = "Resume" if self.is_resuming else "Start"
        x = RIGHT_COLUMN_LEFT
        description_rect = painter.draw_paragraph(
            self._describe_run(), (x, CONTENT_TOP + 10), DESCRIPTION_WIDTH, 17
        )
        painter.draw_paragraph(
            f"It is saved in {self.run_directory.absolute()}",
            (x, description_rect.bottom + 20),
            DESCRIPTION_WIDTH,
            14,
            colors.LIGHT_GRAY,
        )


def _is_valid_run_name(name: str) -> bool:
    if not name or name.startswith(".") or not name.isprintable():
        return False
    return set(name).isdisjoint(RESERVED_NAME_CHARACTERS)


def _format_aircraft_type(name: str | None) -> str:
    return SPECIAL_AIRCRAFT_TITLES.get(name) or format_asset_name(str(name))
