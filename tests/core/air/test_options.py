"""Validation of the arguments of `make("air")`."""

import numpy as np
import pytest

from furball.core import UserError, make


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"num_envs": 0}, "num_envs must be from 1"),
        ({"num_envs": 2.5}, "whole number"),
        ({"num_envs": 10**6, "red": "32x jet"}, "GB"),
        ({"seed": -1}, "seed"),
        ({"threads": 0}, "threads"),
        ({"stage": 8}, "from 0 to 7"),
        ({"map": "urbn"}, "did you mean 'urban'"),
        ({"mapp": "urban"}, "did you mean 'map'"),
        ({"red": "33x jet"}, "up to 32"),
        ({"red": "999999999x jet"}, "up to 32"),
        ({"red": "0x jet"}, "at least one"),
        ({"blue": ""}, "blue needs"),
        ({"blue": "jte"}, "did you mean 'jet'"),
        ({"red_formation": "blob"}, "unknown formation"),
        ({"aggression": float("nan")}, "finite"),
        ({"reward": {"kils": 1}}, "did you mean 'kill'"),
        ({"stage": 1, "scenario": "a.toml"}, "not both"),
    ],
)
def test_invalid_option_is_rejected_with_cause(options, message):
    with pytest.raises(UserError, match=message):
        make("air", **options)


def test_names_are_normalized():
    loosely_spelled_env = make(
        " Air", map="Mountain Corridor", red="2 x Missile-Plane , JET", red_formation="Finger Four"
    )
    canonical_env = make(
        "air",
        map="mountain_corridor",
        red="missile_plane,missile_plane,jet",
        red_formation="finger_four",
    )

    np.testing.assert_array_equal(loosely_spelled_env.reset().obs, canonical_env.reset().obs)
