"""The schema of a scenario file: teams, maps, goals and rewards. The stages are scenarios too.

The names of the dataclass fields are the TOML keys, which docs/scenarios.md describes.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Literal, get_args

from pydantic import Field

from ...kernels.air.pilots import PILOT_NAMES
from ...kernels.air.rules import (
    GOAL_COUNT,
    MAX_AIRCRAFT_COUNT,
    MAX_FORMATION_COUNT,
    MAX_GROUND_UNIT_COUNT,
)
from ..common.errors import UserError, normalize_name
from ..common.files import expand_path
from ..common.validation import Fraction, TimeLimit
from ..storage.run_directory import is_policy_path, resolve_policy_path
from .assets import DATA_DIRECTORY, AssetRegistry, is_file_path, resolve_asset_path
from .maps import Point

ANY = "any"  # as a name, samples from all the built-in maps, formations or aircraft types
TEAM_NAMES = ("red", "blue")
MAX_VARIANTS = 16
MAX_MAP_COUNT = 16
DEFAULT_OPPONENT = "veteran"

Goal = Literal["destroy", "strike", "find"]
GOALS = get_args(Goal)  # in the order of `rules.DESTROY`, `rules.STRIKE` and `rules.FIND`
RewardCoefficient = Annotated[float, Field(ge=-100, le=100)]
VariantIndex = Annotated[int, Field(ge=0, le=MAX_VARIANTS - 1)]
FormationNames = Annotated[tuple[str, ...], Field(min_length=1, max_length=MAX_FORMATION_COUNT)]

_COMMAS = ",\uff0c\u3001"  # ASCII, full-width and ideographic
_COUNT_PATTERN = r"(?:(?P<count>\d{1,9})\s*[x*\u00d7]\s*)?"
# An absolute path extends to its ".toml", because a directory's name may contain a comma.
_ABSOLUTE_PATH_PATTERN = rf"(?:[a-z]:)?[\\/].*?\.toml(?=\s*(?:[{_COMMAS}]|$))"
_NAME_PATTERN = rf"[^\s{_COMMAS}][^{_COMMAS}]*"
_AIRCRAFT_PATTERN = re.compile(
    rf"{_COUNT_PATTERN}(?P<name>{_ABSOLUTE_PATH_PATTERN}|{_NAME_PATTERN})", re.IGNORECASE
)


def parse_aircraft_types(texts: Iterable[str]) -> list[str]:
    """Return one type per aircraft: `["2x jet, heavy"]` gives `["jet", "jet", "heavy"]`."""
    type_names: list[str] = []
    for text in texts:
        for match in _AIRCRAFT_PATTERN.finditer(text):
            count = int(match["count"] or 1)
            name = match["name"].strip()
            if len(type_names) + count > MAX_AIRCRAFT_COUNT:
                raise UserError(
                    f"{match[0].strip()!r} is too many aircraft; "
                    f"a team has up to {MAX_AIRCRAFT_COUNT}"
                )
            type_names += [name if is_file_path(name) else normalize_name(name)] * count
    return type_names


@dataclass(frozen=True)
class RewardCoefficients:
    damage: RewardCoefficient = 0.01
    kill: RewardCoefficient = 0.25
    detection: RewardCoefficient = 0.03
    lock: RewardCoefficient = 0.03
    approach: RewardCoefficient = 0.3
    outcome: RewardCoefficient = 1.0


@dataclass(frozen=True)
class GroundUnitConfig:
    type: str
    at: Point = (0, 0)  # offset from the team's base; x points toward the enemy
    objective: bool = False
    hidden: bool = False  # has the signature of a unit in cover


@dataclass(frozen=True)
class TeamConfig:
    """Positions are given for red, and are rotated by 180° for blue."""

    aircraft: tuple[str, ...] = ()
    # If given, each episode samples the number of aircraft, from this up to all of them.
    fewest: Annotated[int, Field(ge=1, le=MAX_AIRCRAFT_COUNT)] | None = None
    armed: bool = True  # false removes the aircraft's weapons and decoys
    formations: FormationNames = ("line_abreast",)
    aggression: tuple[Fraction, Fraction] | None = None  # sampled uniformly between the two
    base: Point = (-1250, 0)
    scatter: Point = (0, 700)  # maximum random displacement of the base
    ground: Annotated[tuple[GroundUnitConfig, ...], Field(max_length=MAX_GROUND_UNIT_COUNT)] = ()

    @property
    def aircraft_types(self) -> list[str]:
        return parse_aircraft_types(self.aircraft)

    @property
    def has_objectives(self) -> bool:
        return any(unit.objective for unit in self.ground)


@dataclass(frozen=True)
class Scenario:
    red: TeamConfig
    blue: TeamConfig | None = None  # defaults to `red`
    description: str = ""
    maps: Annotated[tuple[str, ...], Field(min_length=1, max_length=MAX_MAP_COUNT)] = ("duel",)
    variants: Annotated[int, Field(ge=1, le=MAX_VARIANTS)] = 4  # per map
    variant: VariantIndex | None = None  # if given, the only variant
    goals: Annotated[tuple[Goal, ...], Field(min_length=1, max_length=GOAL_COUNT)] = ("destroy",)
    time_limit: TimeLimit = 600  # steps
    timeout: Literal["draw", "fail"] = "draw"  # with "fail", red loses at the time limit
    opponent: str = DEFAULT_OPPONENT
    reward: RewardCoefficients = field(default_factory=RewardCoefficients)

    @property
    def teams(self) -> tuple[TeamConfig, TeamConfig]:
        return self.red, self.blue or self.red

    @property
    def is_mirrored(self) -> bool:
        """Whether both teams have the same aircraft in every episode."""
        red, blue = self.teams
        return red.aircraft_types == blue.aircraft_types and red.fewest == blue.fewest

    @property
    def is_symmetric(self) -> bool:
        """Whether swapping the teams leaves the scenario unchanged."""
        red, blue = (replace(team, aircraft=(), fewest=None) for team in self.teams)
        return self.is_mirrored and red == blue and self.timeout == "draw"


STAGES = AssetRegistry("stages", Scenario, "stage")


def load_scenario_file(path: str) -> Scenario:
    """Load a user's scenario. The paths in it are relative to its directory."""
    scenario = STAGES[path]
    directory = expand_path(path).parent
    red, blue = (_resolve_team_paths(team, directory) for team in scenario.teams)
    return replace(
        scenario,
        red=red,
        blue=blue,
        maps=tuple(resolve_asset_path(name, directory) for name in scenario.maps),
        opponent=_resolve_opponent(scenario.opponent, directory),
    )


def _resolve_opponent(name: str, directory: Path) -> str:
    pretrained_names = [path.stem for path in (DATA_DIRECTORY.parent / "models").iterdir()]
    if normalize_name(name).removeprefix("air/") not in ("random", *PILOT_NAMES, *pretrained_names):
        return resolve_policy_path(name, directory)
    if "/" not in name and is_policy_path(directory / name):
        raise UserError(
            f"the scenario's opponent {name!r} is ambiguous; write air/{name} for the game's "
            f"policy, or ./{name} for yours"
        )
    return name


def _resolve_team_paths(team: TeamConfig, directory: Path) -> TeamConfig:
    aircraft = [resolve_asset_path(name, directory) for name in team.aircraft_types]
    ground = [replace(unit, type=resolve_asset_path(unit.type, directory)) for unit in team.ground]
    return replace(team, aircraft=tuple(aircraft), ground=tuple(ground))
