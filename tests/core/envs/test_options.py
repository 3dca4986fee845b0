"""Game options that declare their defaults."""

import pytest

from furball.core import UserError, make
from furball.core.common.validation import get_set_fields
from furball.core.drones import DronesOptions


def test_only_provided_options_count_as_set():
    options = DronesOptions.parse_keywords({"drones": 20})  # equal to the default

    assert options.pillars == 16
    assert get_set_fields(options) == {"drones": 20}


def test_none_selects_the_default():
    assert make("spread", agents=None).layout == make("spread").layout


def test_zero_does_not_select_the_default():
    assert DronesOptions.parse_keywords({"pillars": 0}).pillars == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"agents": 1}, "agents must be from 2 to 64, not 1"),
        ({"time_limit": 0}, "time_limit must be from 1 to 100,000, not 0"),
        ({"continuous": "yes"}, "continuous must be true or false"),
        ({"landmarks": None}, "unknown option"),
    ],
    ids=str,
)
def test_invalid_option_is_refused(options, message):
    with pytest.raises(UserError, match=message):
        make("spread", **options)
