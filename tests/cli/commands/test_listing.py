import re
import shutil
from importlib.resources import files
from pathlib import Path

import pytest
from PIL import Image
from support.commands import run_command, run_failing_command, run_json_command

from furball.core.air import FEATURES


@pytest.fixture
def damaged_run(short_run):
    """A run whose name would be rich markup, and whose policy file is damaged."""
    run_directory = Path(shutil.copytree(short_run, "runs/[bold]damaged"))
    (run_directory / "policy.safetensors").write_bytes(b"not a policy")
    return run_directory


def test_default_lists_every_topic_except_features():
    tables = run_json_command("list")

    row_counts = {topic: len(rows) for topic, rows in tables.items() if topic != "models"}
    expected = {"games": 7, "maps": 8, "aircraft": 10, "ground": 6, "stages": 8, "formations": 10}
    assert row_counts == expected
    assert tables["models"] != []


def test_features_topic_lists_the_air_observation():
    rows = run_json_command("list features")["features"]

    assert [row["name"] for row in rows] == list(FEATURES)


def test_trained_run_is_listed_as_usable(short_run):
    shutil.copytree(short_run, "runs/air-1")

    last_row = run_json_command("list models")["models"][-1]

    assert "air-1" in last_row["name"]
    assert last_row["usable"] is True


def test_damaged_run_is_listed_as_unusable(damaged_run):
    last_row = run_json_command("list models")["models"][-1]

    assert last_row["usable"] is False
    assert "damaged" in last_row["detail"].replace(damaged_run.name, "")


def test_run_name_is_not_interpreted_as_markup(damaged_run):
    assert damaged_run.name in run_command("list models")


def test_continuous_dimensions_are_named_after_heads():
    assert "speed north" in run_command("list drones --continuous")


def test_continuous_dimensions_are_named_after_choices():
    actions = run_json_command("list spread --continuous")["actions"]

    assert {"head": "left", "from": 0, "to": 1} in actions


def test_aircraft_with_missiles_but_no_missile_range_is_rejected():
    jet_path = files("furball.core.air") / "data" / "aircraft" / "jet.toml"
    Path("custom.toml").write_text(re.sub("missile_range.*", "", jet_path.read_text()))

    message = run_failing_command("list air --red custom.toml")

    assert "custom.toml" in message
    assert "missile_range" in message


def test_heightmap_that_would_be_flat_is_rejected():
    # Heights in meters use a small part of the 16-bit range.
    Image.new("I;16", (8, 8), 2500).save("meters.png")

    assert "would be flat" in run_failing_command("list air --map meters.png")
