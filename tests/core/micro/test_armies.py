"""Parsing of map names."""

import pytest

from furball.core import UserError, make


@pytest.mark.parametrize(
    "map_name", ["3S_VS_5Z", " 3s vs 5z ", "3 stalkers vs 5 Zealots", "2s, 1s vs 5z"]
)
def test_map_name_accepts_equivalent_spellings(map_name):
    env = make("micro", map=map_name)
    env.reset()

    snapshot = env.snapshot(0)

    assert snapshot["type"].tolist() == ["stalker"] * 3 + ["zealot"] * 5
    assert snapshot["team"].tolist() == [0] * 3 + [1] * 5


@pytest.mark.parametrize(
    ("map_name", "message"),
    [
        ("", "cannot parse"),
        ("m", "cannot parse"),
        ("1m vs 1m vs 1m", "cannot parse"),
        ("3q", "unknown unit"),
        ("0m", "1 to 40"),
        ("999999m", "1 to 40"),
    ],
)
def test_invalid_map_name_is_refused(map_name, message):
    with pytest.raises(UserError, match=message):
        make("micro", map=map_name)
