"""The user's scenarios, maps and aircraft: files in directories of those names, beside `runs`."""

import os
from collections.abc import Callable
from pathlib import Path

from ...core.air.assets import is_file_path
from ...core.air.maps import MAPS
from ...core.air.options import AirOptions, resolve_scenario
from ...core.air.units import AIRCRAFT_TYPES
from ...core.common.errors import UserError
from ..graphics.text import format_label


def list_user_assets(directory_name: str) -> list[str]:
    """Return absolute paths, which stay valid in a stored run or preference."""
    paths = Path(directory_name).glob("[!.]*")
    return sorted(str(path.absolute()) for path in paths if is_file_path(path.name))


def list_aircraft_types() -> list[str]:
    """Return the names of the built-in types, then the paths of the user's."""
    return [*AIRCRAFT_TYPES.list_names(), *list_user_assets("aircraft")]


def format_asset_name(name: str) -> str:
    return Path(name).name if is_file_path(name) else format_label(name)


def get_aircraft_error(name: str | None) -> str:
    return _get_file_error(name, lambda path: AIRCRAFT_TYPES[path])


def get_map_error(name: str | None) -> str:
    return _get_file_error(name, lambda path: MAPS[path])


def get_scenario_error(name: str | None) -> str:
    return _get_file_error(name, lambda path: resolve_scenario(AirOptions(scenario=path)))


def _get_file_error(name: str | None, load_file: Callable[[str], object]) -> str:
    """Return why `name` does not load, or "" if it loads or is not a file path."""
    if not name or not is_file_path(name):
        return ""
    try:
        load_file(name)
    except UserError as error:
        return str(error).replace(f"{Path.cwd()}{os.sep}", "")
    return ""
