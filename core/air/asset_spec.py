"""The files that air's options refer to, and the tables of `furball list`."""

from functools import partial
from pathlib import Path
from typing import Any

from ...kernels.air.features import FEATURES
from ..common.validation import validate_value
from ..game import AssetSpec, Options
from .assets import AssetRegistry, is_file_path, resolve_asset_path
from .formations import FORMATIONS
from .maps import MAPS
from .options import AirOptions, resolve_scenario
from .scenario import DEFAULT_OPPONENT, STAGES, TEAM_NAMES, parse_aircraft_types
from .units import AIRCRAFT_TYPES, GROUND_TYPES

Rows = list[dict[str, Any]]

_PATH_OPTIONS = {"scenario", "map", "aircraft", *TEAM_NAMES}


def _resolve_paths(options: Options, base_directory: Path | None) -> Options:
    resolved_options = dict(options)
    for option_name in options.keys() & _PATH_OPTIONS:
        text = str(options[option_name])
        names = parse_aircraft_types((text,)) if option_name in TEAM_NAMES else [text]
        if any(map(is_file_path, names)):
            paths = [resolve_asset_path(name, base_directory or Path()) for name in names]
            resolved_options[option_name] = ",".join(paths)
    return resolved_options


def _list_files(options: Options) -> list[Path]:
    air_options = validate_value(options, AirOptions)
    scenario = resolve_scenario(air_options)
    names = [air_options.scenario or "", *scenario.maps]
    for team in scenario.teams:
        names += team.aircraft_types
        names += [unit.type for unit in team.ground]
    for map_path in filter(is_file_path, scenario.maps):
        map_spec = MAPS[map_path]
        map_directory = Path(resolve_asset_path(map_path)).parent
        for name in (*map_spec.ground, map_spec.heights or ""):
            names.append(resolve_asset_path(name, map_directory))
    paths = [Path(resolve_asset_path(name)) for name in names if is_file_path(name)]
    return list(dict.fromkeys(paths))


def _list_policies(options: Options) -> list[str]:
    air_options = validate_value(options, AirOptions)
    if air_options.scenario is None:
        return []
    opponent = resolve_scenario(air_options).opponent
    return [] if opponent == DEFAULT_OPPONENT else [opponent]


def _list_assets(registry: AssetRegistry[Any], *column_names: str) -> Rows:
    rows = []
    for name in registry.list_names():
        columns = {column: getattr(registry[name], column) for column in column_names}
        rows.append({"name": name, **columns})
    return rows


def _list_formations() -> Rows:
    return [{"name": name} for name in FORMATIONS]


def _list_features() -> Rows:
    return [
        {"index": index, "name": name, "meaning": description}
        for index, (name, description) in enumerate(FEATURES.items())
    ]


_AIRCRAFT_COLUMNS = ("hit_points", "cruise", "turn_rate", "missiles", "bombs", "role")

ASSET_SPEC = AssetSpec(
    resolve_paths=_resolve_paths,
    list_files=_list_files,
    list_policies=_list_policies,
    topics={
        "maps": partial(_list_assets, MAPS, "description"),
        "aircraft": partial(_list_assets, AIRCRAFT_TYPES, *_AIRCRAFT_COLUMNS),
        "ground": partial(_list_assets, GROUND_TYPES, "hit_points", "value", "role"),
        "stages": partial(_list_assets, STAGES, "description"),
        "formations": _list_formations,
        "features": _list_features,
    },
)
