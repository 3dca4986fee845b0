"""The schema of a map file. The field names are the TOML keys."""

from dataclasses import dataclass, field
from typing import Annotated, Literal

from pydantic import Field

from ...kernels.air.rules import MAP_HALF_SIZE
from ..common.files import expand_path
from ..common.validation import Fraction
from .assets import IMAGE_SUFFIXES, AssetRegistry
from .heightmap import read_heightmap

Coordinate = Annotated[float, Field(ge=-2 * MAP_HALF_SIZE, le=2 * MAP_HALF_SIZE)]
Point = tuple[Coordinate, Coordinate]


@dataclass(frozen=True)
class TerrainFeature:
    """The area within `radius` of the line segment from `at` to `to`."""

    kind: Literal["hill", "plateau", "pass", "water", "forest", "city"]
    at: Point = (0, 0)
    to: Point | None = None
    radius: Annotated[float, Field(ge=10, le=5000)] = 300.0
    height: Fraction = 0.6
    count: Annotated[int, Field(ge=1, le=64)] = 1
    scatter: Point = (0, 0)  # maximum random displacement of each copy, in each variant


@dataclass(frozen=True)
class MapSpec:
    description: str = ""
    features: Annotated[tuple[TerrainFeature, ...], Field(max_length=64)] = ()  # applied in order
    symmetric: bool = False  # every feature is repeated, rotated by 180°
    sea: bool = False  # the base terrain is water instead of lowland
    climate: Literal["temperate", "desert"] = "temperate"
    ground: tuple[str, ...] = ()  # ground units that each team gets, in its half of the map
    heights: str | None = None  # a grayscale heightmap, to which the features are applied
    sea_level: Annotated[float, Field(ge=0, le=0.99)] = 0.0  # darker pixels of `heights` are water


@dataclass(frozen=True)
class HeightmapSpec(MapSpec):
    """A map with its image's pixels, so that a changed file gives a different cache key."""

    heightmap: bytes = field(default=b"", repr=False)


class MapRegistry(AssetRegistry[MapSpec]):
    """Also accepts the path of a heightmap image as the name of a map."""

    def __getitem__(self, name: str) -> MapSpec:
        if name.lower().endswith(IMAGE_SUFFIXES):
            heightmap = read_heightmap(expand_path(name))
            return HeightmapSpec(description="from a height image", heightmap=heightmap)
        map_spec = super().__getitem__(name)
        if not map_spec.heights:
            return map_spec
        image_path = expand_path(name).parent / expand_path(map_spec.heights)
        return HeightmapSpec(**vars(map_spec), heightmap=read_heightmap(image_path))


MAPS = MapRegistry("maps", MapSpec, "map")
