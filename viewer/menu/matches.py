"""The forms that set up a match between two teams: Deploy, Spectate and Fly."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

from ...core.air.formations import FORMATIONS
from ...core.common.errors import UserError
from ...core.registry import find_game
from ...core.run_options import inherit_run_options
from ..graphics import colors
from ..graphics.text import MULTIPLICATION_SIGN, TEAM_NAMES, format_label
from ..graphics.ui_painter import LAYOUT_WIDTH, UiPainter
from .assets import format_asset_name, get_aircraft_error, list_aircraft_types
from .form import CONTENT_TOP, FOOTER_TOP, MARGIN, Form, get_cell_rect
from .policy_list import DEFAULT_OPPONENT, PolicyList, format_policy_name
from .preferences import Preferences
from .previews import draw_team_preview
from .simulation import GAME, create_manual_control_screen, create_spectator_screen
from .widgets import ListBox, Selector, ValueT

RED, BLUE = 0, 1
TEAM_OPTION_NAMES = ("red", "blue")
TEAM_SIZES = (1, 2, 3, 4, 6, 8)
AGGRESSION_LEVELS = tuple(tenths / 10 for tenths in range(11))
DEFAULT_AIRCRAFT_TYPE = "standard"
DEFAULT_WINGMAN = f"{GAME}/veteran"
BEGINNER_OPPONENT = f"{GAME}/cadet"
GROUND_TARGETS_STAGE = 6  # the curriculum stage in which each team has a base
FIRST_WIDGET_ROW = 0.7  # leaves space for the team headings


@dataclass(frozen=True, kw_only=True)
class TeamSetup:
    policy_name: str
    aircraft_type: str = DEFAULT_AIRCRAFT_TYPE
    aircraft_count: int = 1


class MatchForm(Form):
    """A form with one column for each team, and a summary of the match below them."""

    team_labels: tuple[str, str] = TEAM_NAMES

    def __init__(self, preferences: Preferences) -> None:
        self.preferences = preferences
        self.policy_list = PolicyList(preferences)
        super().__init__()

    @abstractmethod
    def get_team_setup(self, team_index: int) -> TeamSetup:
        """Read one team from the widgets."""

    def format_team_pilots(self, team_index: int) -> str:
        return format_policy_name(self.get_team_setup(team_index).policy_name)

    def get_game_options(self) -> dict[str, Any]:
        options = self.preferences.map_options
        for team_index, option_name in enumerate(TEAM_OPTION_NAMES):
            team = self.get_team_setup(team_index)
            options[option_name] = f"{team.aircraft_count}x {team.aircraft_type}"
        return options

    def get_policy_names(self) -> tuple[str, str]:
        return self.get_team_setup(RED).policy_name, self.get_team_setup(BLUE).policy_name

    def submit_form(self) -> None:
        red_policy, blue_policy = self.get_policy_names()
        screen = create_spectator_screen(red_policy, blue_policy, self.get_game_options())
        self.window.push_screen(screen)

    def get_validation_error(self) -> str:
        teams = [self.get_team_setup(RED), self.get_team_setup(BLUE)]
        errors = [get_aircraft_error(team.aircraft_type) for team in teams]
        errors += [self.policy_list.get_policy_error(team.policy_name) for team in teams]
        return next(filter(None, errors), "")

    def add_team_selector(
        self,
        team_index: int,
        row: int,
        label: str,
        options: Sequence[ValueT],
        value: ValueT,
        format_value: Callable[[ValueT], str] = format_label,
    ) -> Selector[ValueT]:
        rect = get_cell_rect(team_index, row + FIRST_WIDGET_ROW)
        full_label = f"{self.team_labels[team_index]}: {label}"
        return self.add_widget(Selector(full_label, rect, options, value, format_value))

    def add_type_selector(self, team_index: int) -> Selector[str]:
        return self.add_team_selector(
            team_index, 0, "Type", list_aircraft_types(), DEFAULT_AIRCRAFT_TYPE, format_asset_name
        )

    def draw_preview(self, painter: UiPainter) -> None:
        for team_index, label in enumerate(self.team_labels):
            position = (get_cell_rect(team_index, 0).left, CONTENT_TOP + 14)
            painter.draw_text(label, position, 20, colors.TEAM_COLORS[team_index], is_bold=True)
        summary = self.describe_match()
        center = (LAYOUT_WIDTH / 2, FOOTER_TOP - 30)
        painter.draw_text(summary, center, 16, anchor="center", max_width=LAYOUT_WIDTH - 2 * MARGIN)

    def describe_match(self) -> str:
        return (
            f"{self._describe_team(RED)}  against  {self._describe_team(BLUE)},"
            f"  on {self.preferences.map_description}"
        )

    def draw_formation(
        self, painter: UiPainter, team_index: int, formation: str, *, row: float, height: float
    ) -> None:
        team = self.get_team_setup(team_index)
        draw_team_preview(
            painter,
            get_cell_rect(team_index, row, height),
            team_index=team_index,
            type_name=team.aircraft_type,
            aircraft_count=team.aircraft_count,
            formation=formation,
        )

    def _describe_team(self, team_index: int) -> str:
        team = self.get_team_setup(team_index)
        type_name = format_asset_name(team.aircraft_type).lower()
        pilots = self.format_team_pilots(team_index)
        return f"{team.aircraft_count} {MULTIPLICATION_SIGN} {type_name} ({pilots})"


@dataclass(frozen=True, kw_only=True)
class FleetSelectors:
    aircraft_type: Selector[str]
    aircraft_count: Selector[int]
    formation: Selector[str]
    aggression: Selector[float]
    policy_name: Selector[str]


class DeployScreen(MatchForm):
    title = "Deploy"
    subtitle = "Set up two fleets, and watch them fight round after round."

    def create_widgets(self) -> None:
        self.fleets = [
            self._add_fleet_selectors(RED, self.policy_list.default_name),
            self._add_fleet_selectors(BLUE, DEFAULT_OPPONENT),
        ]

    def _add_fleet_selectors(self, team_index: int, default_policy: str) -> FleetSelectors:
        add_selector = self.add_team_selector
        policy_names = self.policy_list.names
        return FleetSelectors(
            aircraft_type=self.add_type_selector(team_index),
            aircraft_count=add_selector(team_index, 1, "Count", TEAM_SIZES, value=4),
            formation=add_selector(team_index, 2, "Formation", [*FORMATIONS], value="finger_four"),
            aggression=add_selector(team_index, 3, "Aggression", AGGRESSION_LEVELS, value=0.5),
            policy_name=add_selector(
                team_index, 4, "Pilot", policy_names, default_policy, format_policy_name
            ),
        )

    def get_team_setup(self, team_index: int) -> TeamSetup:
        fleet = self.fleets[team_index]
        return TeamSetup(
            policy_name=fleet.policy_name.value,
            aircraft_type=fleet.aircraft_type.value,
            aircraft_count=fleet.aircraft_count.value,
        )

    def get_game_options(self) -> dict[str, Any]:
        options = super().get_game_options()
        for option_name, fleet in zip(TEAM_OPTION_NAMES, self.fleets, strict=True):
            options[f"{option_name}_formation"] = fleet.formation.value
            options[f"{option_name}_aggression"] = fleet.aggression.value
        return options

    def draw_preview(self, painter: UiPainter) -> None:
        super().draw_preview(painter)
        for team_index, fleet in enumerate(self.fleets):
            self.draw_formation(painter, team_index, fleet.formation.value, row=5.8, height=186)


class _RunScenario(NamedTuple):
    options: dict[str, Any]  # empty if no policy is a run, or if the run plays the default duel
    error_message: str = ""


def _find_run_scenario(policy_names: tuple[str, str]) -> _RunScenario:
    try:
        options = inherit_run_options(GAME, policy_names, {})
    except UserError as error:
        return _RunScenario({}, str(error))
    return _RunScenario({} if options == find_game(GAME).default_scenario else options)


class SpectateScreen(MatchForm):
    title = "Spectate"
    subtitle = "Choose two pilots for a duel, or for the scenario that a run was trained on."

    def create_widgets(self) -> None:
        self._find_run_scenario = cache(_find_run_scenario)  # every frame asks for it
        self.list_boxes = [
            self._add_policy_list_box(RED, self.policy_list.default_name),
            self._add_policy_list_box(BLUE, DEFAULT_OPPONENT),
        ]

    def _add_policy_list_box(self, team_index: int, default_policy: str) -> ListBox:
        list_box = ListBox(
            self.team_labels[team_index],
            get_cell_rect(team_index, FIRST_WIDGET_ROW, height=462),
            self.policy_list.create_list_items(),
            value=default_policy,
            selection_color=colors.TEAM_COLORS[team_index],
        )
        return self.add_widget(list_box)

    def get_team_setup(self, team_index: int) -> TeamSetup:
        return TeamSetup(policy_name=self.list_boxes[team_index].value)

    def get_game_options(self) -> dict[str, Any]:
        run_options = self._find_run_scenario(self.get_policy_names()).options
        return run_options or super().get_game_options()

    def get_validation_error(self) -> str:
        run_error = self._find_run_scenario(self.get_policy_names()).error_message
        return super().get_validation_error() or run_error

    def describe_match(self) -> str:
        run_options = self._find_run_scenario(self.get_policy_names()).options
        if not run_options:
            return super().describe_match()
        pilots = f"{self.format_team_pilots(RED)}  against  {self.format_team_pilots(BLUE)}"
        return f"{pilots},  in {find_game(GAME).describe_scenario(run_options)}"


class FlyScreen(MatchForm):
    title = "Fly"
    subtitle = "W and S set the speed, A and D turn, Tab locks, Space is the gun and M a missile."
    team_labels = ("You", "Enemy")

    def create_widgets(self) -> None:
        policies = self.policy_list
        add_selector = self.add_team_selector
        wingman_counts = [team_size - 1 for team_size in TEAM_SIZES]
        scripted_names = policies.list_scripted_names()
        default_enemy = policies.default_name if self.preferences.model else BEGINNER_OPPONENT

        self.player_type = self.add_type_selector(RED)
        self.wingman_count = add_selector(RED, 1, "Wingmen", wingman_counts, value=0)
        self.wingman_policy = add_selector(
            RED, 2, "Their pilot", scripted_names, DEFAULT_WINGMAN, format_policy_name
        )
        self.enemy_type = self.add_type_selector(BLUE)
        self.enemy_count = add_selector(BLUE, 1, "Count", TEAM_SIZES, value=1)
        self.enemy_policy = add_selector(
            BLUE, 2, "Pilot", policies.names, default_enemy, format_policy_name
        )
        self.has_ground_targets = self.add_widget(
            Selector(
                "Ground targets",
                get_cell_rect(0, 7.7),
                options=(False, True),
                value=False,
                format_value=lambda has_targets: "A base for each side" if has_targets else "None",
            )
        )

    def get_team_setup(self, team_index: int) -> TeamSetup:
        if team_index == RED:
            return TeamSetup(
                policy_name=self.wingman_policy.value,
                aircraft_type=self.player_type.value,
                aircraft_count=1 + self.wingman_count.value,
            )
        return TeamSetup(
            policy_name=self.enemy_policy.value,
            aircraft_type=self.enemy_type.value,
            aircraft_count=self.enemy_count.value,
        )

    def format_team_pilots(self, team_index: int) -> str:
        policy_name = super().format_team_pilots(team_index)
        if team_index == BLUE:
            return policy_name
        return f"you and {policy_name}" if self.wingman_count.value else "you"

    def get_game_options(self) -> dict[str, Any]:
        options = super().get_game_options()
        if self.has_ground_targets.value:
            options["stage"] = GROUND_TARGETS_STAGE
        return options

    def submit_form(self) -> None:
        wingman_policy, enemy_policy = self.get_policy_names()
        screen = create_manual_control_screen(wingman_policy, enemy_policy, self.get_game_options())
        self.window.push_screen(screen)

    def draw_preview(self, painter: UiPainter) -> None:
        super().draw_preview(painter)
        for team_index in (RED, BLUE):
            self.draw_formation(painter, team_index, "line_abreast", row=3.8, height=196)
