"""The screen that starts a curriculum stage or one of the user's scenario files."""

from ...core.air.scenario import STAGES
from ..graphics import colors
from ..graphics.ui_painter import UiPainter
from .assets import format_asset_name, get_scenario_error, list_user_assets
from .form import COLUMN_WIDTH, LIST_HEIGHT, Form, get_cell_rect
from .policy_list import PolicyList, format_policy_name
from .preferences import Preferences
from .simulation import create_manual_control_screen, create_spectator_screen
from .widgets import ListBox, ListItem, Selector


class ScenariosScreen(Form):
    title = "Scenarios"
    subtitle = "Your own, from the folder scenarios, and the eight stages."

    def __init__(self, preferences: Preferences) -> None:
        self.policy_list = PolicyList(preferences)
        super().__init__()

    def create_widgets(self) -> None:
        policy_names = self.policy_list.names
        self.list_box = self.add_widget(
            ListBox("Scenarios", get_cell_rect(0, 0, LIST_HEIGHT), _create_scenario_items())
        )
        self.red_policy = self.add_widget(
            Selector(
                "Red",
                get_cell_rect(1, 0),
                options=policy_names,
                value=self.policy_list.default_name,
                format_value=format_policy_name,
            )
        )
        self.blue_policy = self.add_widget(
            Selector(
                "Blue",
                get_cell_rect(1, 1),
                options=[None, *policy_names],
                value=None,
                format_value=_format_blue_policy,
            )
        )
        self.is_human_controlled = self.add_widget(
            Selector(
                "You",
                get_cell_rect(1, 2),
                options=(False, True),
                value=False,
                format_value=_format_control_mode,
            )
        )

    def get_validation_error(self) -> str:
        item = self.list_box.selected_item
        if not item.is_valid:
            return item.detail
        red_error = self.policy_list.get_policy_error(self.red_policy.value)
        return red_error or self.policy_list.get_policy_error(self.blue_policy.value)

    def submit_form(self) -> None:
        name = self.list_box.value
        options = {"stage": int(name)} if name in STAGES.list_names() else {"scenario": name}
        create_screen = create_spectator_screen
        if self.is_human_controlled.value:
            create_screen = create_manual_control_screen
        screen = create_screen(self.red_policy.value, self.blue_policy.value, options)
        self.window.push_screen(screen)

    def draw_preview(self, painter: UiPainter) -> None:
        item = self.list_box.selected_item
        if item.is_valid:
            top_left = get_cell_rect(1, 3.4).topleft
            painter.draw_paragraph(item.detail, top_left, COLUMN_WIDTH, 16, colors.LIGHT_GRAY)


def _create_scenario_items() -> list[ListItem]:
    items = []
    for path in list_user_assets("scenarios"):
        error = get_scenario_error(path)
        detail = error or STAGES[path].description
        items.append(ListItem(path, format_asset_name(path), detail, is_valid=not error))
    for name in STAGES.list_names():
        items.append(ListItem(name, f"Stage {name}", STAGES[name].description))
    return items


def _format_blue_policy(name: str | None) -> str:
    return format_policy_name(name) if name else "The scenario's"


def _format_control_mode(is_human_controlled: bool) -> str:
    return "Fly red's first aircraft" if is_human_controlled else "Watch"
