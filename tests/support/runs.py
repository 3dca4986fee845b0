"""Run directories that are made by copying one, instead of by training."""

import shutil
from pathlib import Path

from furball.core.common.files import compute_file_checksums
from furball.core.registry import find_game
from furball.core.storage.run_directory import read_config, write_config

TEAM_OPTIONS = {"red": "2x standard", "blue": "2x standard", "time_limit": 30}
TEAM_SCENARIO = "stage 4, red 2x standard, blue 2x standard, time_limit 30"


def copy_run(source, name, **options):
    """Return a copy of the air run `source` that claims to have trained with `options`."""
    run_directory = Path(shutil.copytree(source, name))
    game = find_game("air")
    options = game.resolve_paths(options)
    checksums = compute_file_checksums(game.list_files(options))
    write_config(run_directory, read_config(source) | {"options": options, "files": checksums})
    return run_directory
