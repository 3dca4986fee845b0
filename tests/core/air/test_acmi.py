"""The Tacview export, as pyacmi reads it."""

import copy

import numpy as np
import pytest
from pyacmi import Acmi
from support.air_replay import STRIKE_AIRCRAFT_COUNT, record_strike_replay

from furball.core.air.acmi import write_acmi

FIRST_AIRCRAFT_ID = "1"


@pytest.fixture(scope="module")
def replay():
    replay = copy.copy(record_strike_replay())
    replay.policy_names = ("a,b|c\nd", "veteran")  # the format's three separators
    return replay


@pytest.fixture(scope="module")
def acmi_path(replay, tmp_path_factory):
    path = tmp_path_factory.mktemp("acmi") / "fight.acmi"
    write_acmi(replay, path)
    return path


@pytest.fixture(scope="module")
def objects(acmi_path):
    acmi = Acmi()
    acmi.load_acmi(str(acmi_path))
    return acmi.objects


def count_objects(objects, tags):
    return sum(acmi_object.tags == tags for acmi_object in objects.values())


def test_each_aircraft_is_an_object(objects):
    assert count_objects(objects, "Air+FixedWing") == STRIKE_AIRCRAFT_COUNT


@pytest.mark.parametrize(
    ("tags", "event"), [("Weapon+Bomb", "bombed"), ("Misc+Decoy+Flare", "decoyed")]
)
def test_each_release_is_an_object(objects, replay, tags, event):
    assert count_objects(objects, tags) == replay.get_column(event).sum()


def test_each_missile_is_an_object(objects, replay):
    # A slot's fuel increases only when a new missile takes it.
    launch_count = np.count_nonzero(np.diff(replay.get_column("missile_fuel"), axis=0) > 0)
    assert launch_count > 4
    assert count_objects(objects, "Weapon+Missile") == launch_count


def test_separators_in_a_pilots_name_are_escaped(objects):
    assert objects[FIRST_AIRCRAFT_ID].get_value("Pilot", 0) == "a\\,b c d"


def test_an_aircraft_follows_its_recorded_path(objects, replay):
    snapshot = replay[30]
    seconds = 3.0  # 30 steps of 0.1 s
    actual = [objects[FIRST_AIRCRAFT_ID].get_value(name, seconds) for name in ("U", "V", "Heading")]
    heading = np.degrees(np.arctan2(snapshot["dx"][0], snapshot["dy"][0])) % 360
    np.testing.assert_allclose(actual, [snapshot["x"][0], snapshot["y"][0], heading], atol=0.1)


def test_each_kill_is_an_event(acmi_path, replay):
    assert acmi_path.read_text().count("Event=Destroyed") == replay.get_column("destroyed").sum()
