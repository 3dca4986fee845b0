"""The six unit types, and the parser of map names."""

import re
from typing import NamedTuple

import numpy as np

from ...kernels.micro.state import UnitSpec
from ...kernels.records import make_scalar_dtype
from ..common.errors import UserError, match_choice, normalize_name

MAX_TEAM_SIZE = 40
STANDARD_MAPS = (  # the default first
    "2s3z",
    "3m",
    "3s_vs_5z",
    "3s5z_vs_3s6z",
    "10m_vs_11m",
    "3s5z",
    "5m_vs_6m",
    "6h_vs_8z",
    "25m",
    "27m_vs_30m",
)

UNIT_TYPE_NAMES = ("marine", "marauder", "stalker", "zealot", "zergling", "hydralisk")
ABBREVIATIONS = {"m": "marine", "s": "stalker", "z": "zealot", "h": "hydralisk"}

# SMAX's values, with one column for each of UNIT_TYPE_NAMES.
TYPE_SPECS = np.zeros(len(UNIT_TYPE_NAMES), make_scalar_dtype(UnitSpec))
TYPE_SPECS["hit_points"] = (45, 125, 160, 150, 35, 80)
TYPE_SPECS["speed"] = (3.15, 2.25, 4.13, 3.15, 4.13, 3.15)
TYPE_SPECS["damage"] = (9, 10, 13, 8, 5, 12)
TYPE_SPECS["attack_range"] = (5, 6, 6, 2, 2, 5)
TYPE_SPECS["sight_range"] = (9, 10, 10, 9, 8, 9)
TYPE_SPECS["radius"] = (0.375, 0.5625, 0.625, 0.5, 0.375, 0.625)
TYPE_SPECS["reload_time"] = (0.61, 1.07, 1.87, 0.86, 0.5, 0.59)
TYPE_SPECS["type_index"] = range(len(UNIT_TYPE_NAMES))

_UNIT_GROUP_PATTERN = r"(\d{1,6})_?([a-z]+)_?"  # a count and a type, such as 3m or 2_marauders


class Armies(NamedTuple):
    """The type index of each unit."""

    red: list[int]
    blue: list[int]


def parse_map(map_name: str) -> Armies:
    """Parse `RED vs BLUE`, such as "2marauder 4m vs 12zergling", or one army for both teams."""
    army_texts = normalize_name(map_name).replace(",", "").split("_vs_")
    is_well_formed = all(re.fullmatch(f"({_UNIT_GROUP_PATTERN})+", text) for text in army_texts)
    if len(army_texts) > 2 or not is_well_formed:
        raise UserError(f"cannot parse the map {map_name!r}; write it as 3m, 2s3z or 3s_vs_5z")
    return Armies(red=_parse_army(army_texts[0]), blue=_parse_army(army_texts[-1]))


def _parse_army(text: str) -> list[int]:
    type_indices: list[int] = []
    for unit_count, raw_name in re.findall(_UNIT_GROUP_PATTERN, text):
        singular_name = ABBREVIATIONS.get(raw_name, raw_name.removesuffix("s"))
        type_name = match_choice(singular_name, UNIT_TYPE_NAMES, "unit type")
        type_indices += [UNIT_TYPE_NAMES.index(type_name)] * int(unit_count)
    if not 1 <= len(type_indices) <= MAX_TEAM_SIZE:
        raise UserError(
            f"each team of the map must have 1 to {MAX_TEAM_SIZE} units, not {len(type_indices)}"
        )
    return type_indices
