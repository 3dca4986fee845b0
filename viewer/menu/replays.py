"""The screen that lists the saved replays, newest first."""

from pathlib import Path

from ...core.storage.replay import Replay
from ..screens.playback import REPLAY_DIRECTORY, PlaybackScreen
from .form import LIST_HEIGHT, Form, get_cell_rect
from .widgets import ListBox, ListItem


class ReplaysScreen(Form):
    title = "Replays"
    subtitle = f"K saves the current round in the folder {REPLAY_DIRECTORY}."
    submit_label = "Open"

    def create_widgets(self) -> None:
        paths = sorted(REPLAY_DIRECTORY.glob("*.replay"), key=lambda path: -path.stat().st_mtime)
        items = [
            ListItem(str(path), path.stem, f"{path.stat().st_size / 1e6:.1f} MB") for path in paths
        ]
        self.list_box = self.add_widget(ListBox("Replays", get_cell_rect(0, 0, LIST_HEIGHT), items))

    def get_validation_error(self) -> str:
        return "" if self.list_box.items else "There are none yet."

    def submit_form(self) -> None:
        replay = Replay.load(Path(self.list_box.value))
        self.window.push_screen(PlaybackScreen(replay.game, replay))
