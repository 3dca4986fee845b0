"""The schemas of aircraft and ground unit files. The field names are the TOML keys."""

import math
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field

from ...kernels.air.rules import STEP_DURATION
from ...kernels.air.static_data import UnitSpec
from ...kernels.records import make_scalar_dtype
from ..common.errors import UserError
from ..common.validation import Fraction
from .assets import AssetRegistry

Meters = Annotated[float, Field(ge=0, le=5000)]
Damage = Annotated[float, Field(ge=0, le=10_000)]
Count = Annotated[int, Field(ge=0, le=10_000)]
OutlineCoordinate = Annotated[float, Field(ge=-2, le=2)]
Vertex = tuple[OutlineCoordinate, OutlineCoordinate]  # (ahead, left)

_WEAPON_KEYS = (
    ("rounds", "gun_range", "gun_damage"),
    ("missiles", "missile_range", "missile_damage"),
)
# The keys that are copied to `UnitSpec` without conversion. A key that a type lacks gives 0.
_SPEC_FIELD_BY_KEY = {
    "hit_points": "hit_points",
    "value": "value",
    "size": "hit_radius",
    "signature": "signature",
    "cruise": "cruise_speed",
    "thrust": "thrust",
    "sensor_range": "sensor_range",
    "all_round": "off_beam_range_fraction",
    "gun_range": "gun_range",
    "gun_damage": "gun_damage",
    "rounds": "round_capacity",
    "tail_gun": "has_tail_gun",
    "missiles": "missile_capacity",
    "missile_range": "missile_range",
    "missile_damage": "missile_damage",
    "bombs": "bomb_capacity",
    "decoys": "decoy_capacity",
    "rearms": "is_airfield",
    "relays": "is_relay",
}


@dataclass(frozen=True)
class UnitType:
    """The keys that aircraft and ground units have in common."""

    role: str
    hit_points: Annotated[float, Field(ge=1, le=10_000)]
    value: Annotated[float, Field(ge=0, le=100)] = 1.0
    size: Annotated[float, Field(ge=1, le=200)] = 14.0
    signature: Annotated[float, Field(ge=0.05, le=10)] = 1.0
    sensor_range: Meters = 0.0
    gun_range: Meters = 0.0
    gun_damage: Damage = 0.0
    rounds: Count = 0
    missiles: Count = 0
    missile_range: Meters = 0.0
    missile_damage: Damage = 0.0
    reload: Annotated[float, Field(ge=0.1, le=60)] = 2.0  # seconds

    def __post_init__(self) -> None:
        for keys in _WEAPON_KEYS:
            values = [getattr(self, key) for key in keys]
            if any(values) and not all(values):
                raise UserError("{}, {} and {} must be all above 0 or all 0".format(*keys))


@dataclass(frozen=True, kw_only=True)
class AircraftType(UnitType):
    cruise: Annotated[float, Field(ge=50, le=400)]  # m/s
    thrust: Annotated[float, Field(ge=1, le=200)]  # m/s²
    turn_rate: Annotated[float, Field(ge=1, le=180)]  # degrees per second, at cruise speed
    all_round: Fraction = 0.35
    tail_gun: bool = False
    bombs: Count = 0
    decoys: Count = 0
    # The left half of the silhouette, from nose to tail.
    outline: Annotated[tuple[Vertex, ...], Field(min_length=2, max_length=64)] = (
        (1, 0),
        (-1, 0.7),
        (-0.6, 0),
    )


@dataclass(frozen=True, kw_only=True)
class GroundType(UnitType):
    cruise: Annotated[float, Field(ge=0, le=50)] = 0.0
    turn_rate: Annotated[float, Field(ge=0, le=90)] = 0.0
    all_round: Fraction = 1.0
    rearms: bool = False
    relays: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.cruise and (self.rounds or self.missiles):
            raise UserError(f"cruise must be 0 for an armed ground unit, not {self.cruise:g}")


AIRCRAFT_TYPES = AssetRegistry("aircraft", AircraftType, "aircraft type")
GROUND_TYPES = AssetRegistry("ground", GroundType, "ground unit")


def build_unit_specs(unit_types: list[AircraftType | GroundType]) -> np.ndarray:
    """Return one `UnitSpec` record for each of `unit_types`."""
    specs = np.zeros(len(unit_types), make_scalar_dtype(UnitSpec))
    for spec, unit_type in zip(specs, unit_types, strict=True):
        for key, field_name in _SPEC_FIELD_BY_KEY.items():
            spec[field_name] = getattr(unit_type, key, 0)
        spec["turn_rate"] = math.radians(unit_type.turn_rate)
        spec["reload_steps"] = round(unit_type.reload / STEP_DURATION)
        spec["drag"] = spec["thrust"] / max(unit_type.cruise, 1) ** 2
    return specs
