import os
import shutil
from pathlib import Path

import pytest

from furball.viewer.menu.home import HomeScreen

EXAMPLE_ASSET_DIRECTORY = Path(__file__).parents[2] / "data" / "format1" / "scenario"


@pytest.fixture
def menu(viewer, short_run):
    """The driver on the home screen. The runs are, oldest first: broken, mine, more-0 to more-7."""
    run_names = ["broken", "mine", *(f"more-{index}" for index in range(8))]
    for name in run_names:
        shutil.copytree(short_run, f"runs/{name}", copy_function=shutil.copy)
    Path("runs/broken/policy.safetensors").write_bytes(b"invalid")
    for timestamp, name in enumerate(run_names):
        os.utime(f"runs/{name}/policy.safetensors", (timestamp, timestamp))
    viewer.open_screen(HomeScreen())
    return viewer


@pytest.fixture
def user_assets():
    """Writes a valid and an invalid file of each kind. Maps their names to absolute paths."""
    directory_names = ("aircraft", "maps", "scenarios")
    for directory_name in directory_names:
        Path(directory_name).mkdir()
        Path(directory_name, "invalid.toml").write_text("unknown_key = 1")
    shutil.copy(EXAMPLE_ASSET_DIRECTORY / "kestrel.toml", "aircraft")
    shutil.copy(EXAMPLE_ASSET_DIRECTORY / "isle.png", "maps")
    Path("scenarios/my fight.toml").write_text(
        'maps = ["../maps/isle.png"]\nred.aircraft = "3x ../aircraft/kestrel.toml"'
    )
    paths = [path for name in directory_names for path in Path(name).iterdir()]
    return {path.as_posix(): str(path.absolute()) for path in paths}
