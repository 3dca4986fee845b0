"""The balance of the built-in unit types."""

import pytest

from furball.core import evaluate
from furball.core.air.units import AIRCRAFT_TYPES, GROUND_TYPES

ALL_AIRCRAFT = [AIRCRAFT_TYPES[name] for name in AIRCRAFT_TYPES.list_names()]
ALL_GROUND_UNITS = [GROUND_TYPES[name] for name in GROUND_TYPES.list_names()]


def test_ten_aircraft_types_have_distinct_outlines():
    assert len({aircraft.outline for aircraft in ALL_AIRCRAFT}) == 10


@pytest.mark.parametrize("name", AIRCRAFT_TYPES.list_names())
def test_ace_beats_rookie_with_aircraft_type(name):
    assert evaluate("air", "ace", "rookie", games=100, red=name, blue=name)["win_rate"] > 0.5


def test_no_single_hit_destroys_undamaged_aircraft():
    unit_types = ALL_AIRCRAFT + ALL_GROUND_UNITS
    max_damage = max(max(unit.missile_damage, unit.gun_damage) for unit in unit_types)

    assert max_damage < min(aircraft.hit_points for aircraft in ALL_AIRCRAFT)
