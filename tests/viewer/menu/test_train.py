from pathlib import Path

import pygame
import pytest
from support.viewer_driver import STEP_SECONDS

from furball.core import load_policy
from furball.core.storage.checkpoint import read_checkpoint
from furball.core.storage.metrics import read_metrics
from furball.core.storage.run_directory import CHECKPOINT_FILE, read_config


def read_logged_steps(run_directory):
    return read_metrics(run_directory)[-1]["steps"]


def read_checkpoint_steps(run_directory):
    return read_checkpoint(run_directory / CHECKPOINT_FILE).state["runner"]["steps"]


def test_run_started_from_menu_survives_interruptions(menu):
    """One test covers the run's whole life cycle, because each start of training takes seconds."""
    run_directory = Path("runs/我的 run")
    menu.click_widget("Maps")
    menu.click_widget("Coastal")
    menu.tap_keys("escape")
    menu.click_widget("Train")
    menu.select_option("Method", "self-play")
    menu.select_option("Aircraft", "jet")
    menu.replace_text("Run name", run_directory.name)

    # The monitor plays the run's policy while it trains with the form's settings.
    menu.tap_keys("return")
    monitor = menu.screen
    menu.wait_until(lambda: monitor.clock and monitor.clock.time > 3, STEP_SECONDS)
    config = read_config(run_directory)
    assert monitor.process.is_running
    assert monitor.clock.replay[0]["type"].tolist() == ["jet", "jet"]
    assert config["opponent"] == "self"
    assert config["options"]["map"] == "coastal"

    # Leaving the monitor saves the run.
    menu.tap_keys("escape")
    menu.wait_until(lambda: menu.screen is not monitor)
    first_step_count = read_logged_steps(run_directory)
    assert read_checkpoint_steps(run_directory) == first_step_count > 0
    assert load_policy(run_directory).layout.game == "air"
    assert menu.screen.submit_button.label == "Resume"

    # It resumes, and closing the window saves it too.
    menu.tap_keys("return")
    menu.wait_until(lambda: read_logged_steps(run_directory) > first_step_count, STEP_SECONDS)
    menu.post_event(pygame.QUIT)
    menu.window.run_frame(0)
    assert read_checkpoint_steps(run_directory) == read_logged_steps(run_directory)
    assert read_checkpoint_steps(run_directory) > first_step_count


@pytest.mark.parametrize(
    ("run_name", "expected_error"),
    [("../up", "none of"), (" ", "Enter a run name"), ("notes", "is not a run")],
)
def test_invalid_run_name_blocks_start(menu, run_name, expected_error):
    Path("runs/notes").mkdir()
    Path("runs/notes/notes.txt").write_text("not a run")
    menu.click_widget("Train")

    menu.replace_text("Run name", run_name)
    menu.tap_keys("return")

    assert menu.screen.title == "Train"
    assert expected_error in menu.screen.get_validation_error()


def test_exhausted_budget_blocks_resume(menu):
    menu.click_widget("Train")
    menu.replace_text("Run name", "mine")

    menu.get_widget("Minutes").value = 1e-6  # less than the run has trained for

    assert "raise Minutes" in menu.screen.get_validation_error()


def test_error_of_training_process_is_shown_on_form(menu):
    Path("runs/mine", CHECKPOINT_FILE).write_text("invalid")
    menu.click_widget("Train")
    menu.replace_text("Run name", "mine")

    menu.tap_keys("return")
    menu.wait_until(lambda: menu.screen.title == "Train")

    assert "damaged" in menu.window.message


def test_user_scenario_is_trained(menu, user_assets):
    scenario_path = user_assets["scenarios/my fight.toml"]
    run_directory = Path("runs/air-1")
    menu.click_widget("Train")
    menu.select_option("Method", scenario_path)

    menu.click_widget("Start")
    menu.wait_until((run_directory / "config.json").exists)

    assert read_config(run_directory)["options"]["scenario"] == scenario_path
