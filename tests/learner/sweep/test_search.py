import numpy as np
import pytest

from furball.core import UserError
from furball.learner.sweep.search import generate_trial_parameters, parse_axes

GRID_AXES = {"tau": [0.1, 0.2, 0.3], "width": [8, 16]}


def sample_parameter(name, range_text):
    # Sampling a second parameter keeps the combinations distinct, so that none is dropped.
    axes = parse_axes("prey", {name: range_text, "tau": "0:1"})
    return [parameters[name] for parameters in generate_trial_parameters(axes, sample_count=400)]


@pytest.mark.parametrize(
    ("game", "raw_axes", "expected"),
    [
        ("prey", {"Learning-Rate": "1e-3, .01"}, {"learning_rate": [0.001, 0.01]}),
        ("prey", {"algo": " MADDPG,ddpg"}, {"algo": ["maddpg", "ddpg"]}),
        ("prey", {"width": [32, 1e2]}, {"width": [32, 100]}),
        ("prey", {"still": "True,false"}, {"still": [True, False]}),
        ("air", {"reward.kill": "0,1"}, {"reward.kill": [0, 1]}),
        ("air", {"red": "jet, heavy"}, {"red": ["jet", "heavy"]}),
    ],
)
def test_values_are_parsed_by_the_type_of_their_setting(game, raw_axes, expected):
    assert parse_axes(game, raw_axes) == expected


def test_grid_has_every_combination():
    combinations = generate_trial_parameters(GRID_AXES)

    assert combinations == [
        {"tau": tau, "width": width} for tau in (0.1, 0.2, 0.3) for width in (8, 16)
    ]


def test_one_at_a_time_starts_with_the_unchanged_settings():
    combinations = generate_trial_parameters(GRID_AXES, is_one_at_a_time=True)

    assert combinations == [
        {},
        {"tau": 0.1},
        {"tau": 0.2},
        {"tau": 0.3},
        {"width": 8},
        {"width": 16},
    ]


def test_wide_range_is_sampled_log_uniformly():
    learning_rates = sample_parameter("learning_rate", "1e-5:1e-1")

    assert np.log10(learning_rates).mean() == pytest.approx(-3, abs=0.2)


def test_integer_range_includes_both_bounds():
    assert set(sample_parameter("width", "8:16")) == set(range(8, 17))


@pytest.mark.parametrize(
    ("raw_axes", "message"),
    [
        ({"tua": "1"}, "did you mean 'tau'"),
        ({"tau": "2"}, "from 0 to 1"),
        ({"tau": "x"}, "finite number"),
        ({"steps": "1,2"}, "same for every"),
        ({"tau": "0:1"}, "add --random"),
        ({"tau.x": "1"}, "cannot vary tau.x"),
        ({"rate": "0.1"}, "use learning_rate"),
    ],
)
def test_invalid_axis_is_refused(raw_axes, message):
    with pytest.raises(UserError, match=message):
        generate_trial_parameters(parse_axes("prey", raw_axes))
