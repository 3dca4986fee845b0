import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
import pytest
from pydantic import BaseModel, Field

from furball.core import UserError
from furball.core.common.validation import (
    Fraction,
    get_set_fields,
    validate_integer,
    validate_value,
)


@dataclass(frozen=True)
class Team:
    size: Annotated[int, Field(ge=1, le=32)]
    formation: Literal["line_abreast", "wedge"] = "wedge"

    def __post_init__(self):
        if self.formation == "line_abreast" and self.size == 1:
            raise UserError("a line needs at least two")


@dataclass(frozen=True)
class Options:
    time_limit: int | None = None
    speed: float = 1.0
    is_mirrored: bool = False
    label: str = ""
    map_file: Path | None = None
    position: tuple[float, float] = (0.0, 0.0)
    teams: Annotated[tuple[Team, ...], Field(min_length=1, max_length=2)] = (Team(1),)
    rewards: dict[str, Fraction] = field(default_factory=dict)
    callback: Callable[[], None] | None = None


class Settings(BaseModel):
    width: int = Field(256, ge=1, le=4096)
    optimizer: Literal["adam", "muon"] = "muon"
    minutes: float | None = Field(None, ge=1, le=60)


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ({" Time-Limit": 5}, Options(time_limit=5)),
        ({"time_limit": 5.0}, Options(time_limit=5)),
        ({"time_limit": np.int64(5)}, Options(time_limit=5)),
        ({"time_limit": None}, Options()),
        ({"speed": 2}, Options(speed=2.0)),
        ({"speed": np.float32(0.5)}, Options(speed=0.5)),
        ({"label": Path("a")}, Options(label="a")),
        ({"map_file": "a.toml"}, Options(map_file=Path("a.toml"))),
        ({"position": [1, 2]}, Options(position=(1.0, 2.0))),
        ({"teams": {"size": 3}}, Options(teams=(Team(3),))),
        (
            {"teams": [{"SIZE": 2, "formation": "Line Abreast"}]},
            Options(teams=(Team(2, "line_abreast"),)),
        ),
    ],
)
@pytest.mark.filterwarnings("error")
def test_input_is_converted_to_the_declared_types(values, expected):
    # `repr` also distinguishes 5 from 5.0 and from np.int64(5).
    assert repr(validate_value(values, Options)) == repr(expected)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"sped": 1}, "unknown option 'sped'; did you mean 'speed'?"),
        ({"speed": 1, "Speed": 2}, "speed is given twice"),
        ({"time_limit": "5"}, "time_limit must be a whole number, not '5'"),
        ({"time_limit": True}, "time_limit must be a whole number, not True"),
        ({"time_limit": 1.5}, "time_limit must be a whole number, not 1.5"),
        ({"time_limit": float("inf")}, "time_limit must be a whole number, not inf"),
        ({"speed": float("nan")}, "speed must be a finite number, not nan"),
        pytest.param(
            {"speed": 10**400}, f"speed must be a finite number, not {10**400}", id="overflow"
        ),
        ({"speed": None}, "speed must be a finite number, not None"),
        ({"is_mirrored": 1}, "is_mirrored must be true or false, not 1"),
        ({"label": 3}, "label must be text, not 3"),
        ({"map_file": 3}, "map_file must be a path, not 3"),
        ({"callback": 3}, "callback must be a function, not 3"),
        ({"position": [1]}, "position must be a list of 2, not [1]"),
        ({"rewards": 3}, "rewards must be a table of names and values, not 3"),
        ({"rewards": {"kill": 2}}, "rewards.kill must be from 0 to 1, not 2"),
        ({"teams": []}, "teams must have from 1 to 2 items, not 0"),
        ({"teams": [{"size": 1}] * 3}, "teams must have from 1 to 2 items, not 3"),
        ({"teams": [{}]}, "teams.size is missing"),
        ({"teams": [{"size": 33}]}, "teams.size must be from 1 to 32, not 33"),
        ({"teams": [{"sise": 1}]}, "unknown key in teams 'sise'; did you mean 'size'?"),
        (
            {"teams": [{"size": 1, "formation": "x"}]},
            "unknown teams.formation 'x'; choose from line_abreast, wedge",
        ),
        ({"teams": [{"size": 1, "formation": "line_abreast"}]}, "a line needs at least two"),
    ],
)
def test_invalid_input_gets_one_line_that_names_the_key(values, message):
    with pytest.raises(UserError, match=f"^{re.escape(message)}$"):
        validate_value(values, Options)


def test_an_instance_of_the_schema_is_validated():
    with pytest.raises(UserError, match="size must be from 1 to 32, not 0"):
        validate_value(Team(0), Team)


@pytest.mark.parametrize("value", [3, "three"])
def test_each_member_of_a_union_is_accepted(value):
    assert validate_value(value, int | str, "count") == value


def test_a_value_outside_a_union_is_reported_by_its_key():
    with pytest.raises(UserError, match=r"^count must be .*, not \[3\]$"):
        validate_value([3], int | str, "count")


def test_a_model_is_matched_tolerantly():
    assert validate_value({"Optimizer": "ADAM"}, Settings) == Settings(optimizer="adam")


@pytest.mark.parametrize(
    ("values", "message"),
    [({"width": 0}, "width must be from 1 to 4,096"), ({"minutes": 0}, "from 1 to 60, not 0")],
)
def test_the_constraints_of_a_model_apply(values, message):
    with pytest.raises(UserError, match=message):
        validate_value(values, Settings)


def test_a_model_field_counts_as_set_when_given_its_default():
    assert get_set_fields(validate_value({"width": 256}, Settings)) == {"width": 256}


def test_a_numpy_integer_passes_a_run_time_range():
    assert type(validate_integer(np.int32(3), "env", 0, 3)) is int


def test_a_run_time_range_is_stated_in_the_error():
    with pytest.raises(UserError, match="env must be from 0 to 3, not 4"):
        validate_integer(4, "env", 0, 3)
