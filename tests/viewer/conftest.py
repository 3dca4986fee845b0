import pytest
from support.viewer_driver import ViewerDriver

from furball.core.live.session import LiveSession


@pytest.fixture
def viewer(monkeypatch, tmp_path):
    """A window on SDL's dummy display, whose menu has no stored preferences."""
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    monkeypatch.setattr(
        "furball.viewer.menu.preferences.get_preferences_path", lambda: tmp_path / "menu.toml"
    )
    driver = ViewerDriver()
    yield driver
    driver.window.close()


@pytest.fixture(scope="session")
def duel_replay():
    """12 steps of two aircraft that approach each other, still out of radar range."""
    return LiveSession("air", "ace", "ace", 1, map="range", time_limit=12).record_episode(0)
