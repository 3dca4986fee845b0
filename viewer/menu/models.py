"""The screen that lists the policies and sets the default one."""

from ...core.policy_loader import resolve_policy_name
from ..graphics import colors
from ..graphics.ui_painter import UiPainter
from .form import COLUMN_WIDTH, CONTENT_TOP, LIST_HEIGHT, RIGHT_COLUMN_LEFT, Form, get_cell_rect
from .policy_list import PolicyList, format_policy_name
from .preferences import Preferences
from .simulation import GAME
from .widgets import ListBox


class ModelsScreen(Form):
    title = "Models"
    subtitle = "The built-in pilots, and your runs. The starred one is the default in every mode."
    submit_label = "Make default"

    def __init__(self, preferences: Preferences) -> None:
        self.preferences = preferences
        self.policy_list = PolicyList(preferences)
        super().__init__()

    def create_widgets(self) -> None:
        list_box = ListBox(
            "Models",
            get_cell_rect(0, 0, LIST_HEIGHT),
            self.policy_list.create_list_items(),
            value=self.policy_list.default_name,
            starred_value=self.policy_list.default_name,
        )
        self.list_box = self.add_widget(list_box)

    def get_validation_error(self) -> str:
        return "" if self.list_box.selected_item.is_valid else "This model cannot be used."

    def submit_form(self) -> None:
        self.preferences.model = resolve_policy_name(self.list_box.value, GAME)
        self.preferences.save()
        self.list_box.starred_value = self.list_box.value

    def draw_preview(self, painter: UiPainter) -> None:
        policy = self.policy_list.policies[self.list_box.value]
        x = RIGHT_COLUMN_LEFT
        name = format_policy_name(policy.name)
        y = painter.draw_paragraph(name, (x, CONTENT_TOP), COLUMN_WIDTH, 24).bottom
        if policy.is_usable:
            painter.draw_text("Usable", (x, y + 24), 16, colors.LIGHT_GRAY, is_bold=True)
        else:
            painter.draw_text("Not usable", (x, y + 24), 16, colors.GOLD, is_bold=True)
        painter.draw_paragraph(policy.detail, (x, y + 48), COLUMN_WIDTH, 15, colors.LIGHT_GRAY)
