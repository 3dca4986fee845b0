import json
import shutil
from contextlib import chdir
from pathlib import Path

import pytest
from PIL import Image
from support.commands import (
    FORMAT1_DIRECTORY,
    SHORT_TRAINING_FLAGS,
    SMALL_ROLLOUT_FLAGS,
    execute_command,
    run_command,
    run_failing_command,
    run_json_command,
)

from furball.learner import TrainConfig, train


@pytest.fixture(scope="module")
def json_training(tmp_path_factory):
    with chdir(tmp_path_factory.mktemp("json_training")):
        return execute_command(f"train air --stage 5 --time-limit 10 {SHORT_TRAINING_FLAGS} --json")


@pytest.fixture(scope="module")
def curriculum_directory(tmp_path_factory):
    return tmp_path_factory.mktemp("curriculum")


@pytest.fixture(scope="module")
def curriculum_training(curriculum_directory):
    """The output of a run whose budget is too small to pass any stage."""
    with chdir(curriculum_directory):
        return execute_command(f"train air {SMALL_ROLLOUT_FLAGS} --steps 30000 --time-limit 20")


@pytest.fixture
def use_curriculum_run(curriculum_training, curriculum_directory, monkeypatch):
    """Change to the directory in which the curriculum's run is `air-1`."""
    monkeypatch.chdir(curriculum_directory)


def test_json_output_describes_the_run(json_training):
    result = json.loads(json_training.stdout)

    assert Path(result["run"]) == Path("runs/air-1")
    assert result["steps"] == 4096


@pytest.mark.parametrize("expected_text", ["steps/s", "win rate", "left", "outcome"])
def test_progress_is_printed_on_standard_error(curriculum_training, expected_text):
    assert expected_text in curriculum_training.stderr


@pytest.mark.parametrize("control_character", ["\x1b", "\r"])
def test_redirected_progress_has_no_control_characters(curriculum_training, control_character):
    assert control_character not in curriculum_training.stderr


def test_curriculum_reports_why_a_stage_ended(curriculum_training):
    assert "stage3 not passed: its budget is spent" in curriculum_training.stderr


def test_training_ends_with_a_diagnosis(curriculum_training):
    assert "verdict" in curriculum_training.stdout


@pytest.mark.usefixtures("use_curriculum_run")
def test_stage_checkpoint_is_selected_by_name():
    assert run_json_command("eval air --policy air-1@Stage3 --games 2")["games"] == 2


@pytest.mark.usefixtures("use_curriculum_run")
def test_checkpoint_is_selected_by_step():
    assert run_command("watch runs/air-1@20000 --out end.png") == "Saved end.png\n"


@pytest.mark.usefixtures("use_curriculum_run")
def test_all_selects_a_checkpoint_from_most_tenths_of_the_run():
    result = run_json_command("tournament air air-1@all --games 2 --time-limit 5")

    assert len(result["policies"]) > 7


@pytest.mark.usefixtures("use_curriculum_run")
def test_unknown_checkpoint_error_lists_the_saved_ones():
    assert "stage0, stage1" in run_failing_command("eval air --policy air-1@stage9")


@pytest.mark.usefixtures("use_curriculum_run")
def test_diagnosis_has_a_row_for_the_first_stage():
    rows = run_json_command("diagnose air-1")["tasks"]

    assert "stage0" in {row["task"] for row in rows}


def test_run_without_an_update_warns():
    assert "before the first gradient step" in execute_command("train prey --steps 1").stderr


def test_resume_is_rejected_after_a_scenario_file_changes():
    Image.new("L", (8, 8), 40).save("isle.png")
    Path("isle.toml").write_text('heights = "isle.png"')
    Path("raid.toml").write_text('maps = ["isle.toml"]\n[red]\naircraft = "jet"')
    run_command(f"train air --scenario raid.toml {SHORT_TRAINING_FLAGS}")
    run_command("train air --resume --steps 6000")

    Image.new("L", (8, 8), 90).save("isle.png")

    assert "isle.png has changed" in run_failing_command("train air --resume --steps 9000")


def test_resume_skips_a_directory_with_another_programs_config():
    shutil.copytree(FORMAT1_DIRECTORY / "ppo", "runs/ours")
    Path("runs/other").mkdir()
    Path("runs/other/config.json").write_text("{}")

    result = run_json_command("train spread --resume --steps 900")

    assert Path(result["run"]) == Path("runs/ours")


def test_run_is_resumable_after_the_disk_fills():
    resource = pytest.importorskip("resource")
    run_directory = Path(shutil.copytree(FORMAT1_DIRECTORY / "ppo", "runs/run"))
    checkpoint_path = run_directory / "resume.safetensors"
    original_checkpoint = checkpoint_path.read_bytes()
    soft_limit, hard_limit = resource.getrlimit(resource.RLIMIT_FSIZE)

    resource.setrlimit(resource.RLIMIT_FSIZE, (len(original_checkpoint) // 2, hard_limit))
    try:
        with pytest.raises(OSError, match="too large"):
            train(TrainConfig("spread", resume=True, steps=700))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, (soft_limit, hard_limit))

    assert checkpoint_path.read_bytes() == original_checkpoint
    assert "Saved" in run_command("train spread --resume --steps 900")
    assert list(run_directory.glob(".[0-9]*")) == []  # temporary files start with a process id
