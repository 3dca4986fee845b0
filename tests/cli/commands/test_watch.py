import shutil
from importlib.resources import files
from pathlib import Path

from PIL import Image
from support.commands import SHORT_TRAINING_FLAGS, run_command, run_failing_command

from furball.core.storage.replay import Replay


def test_gif_of_a_run_has_the_whole_episode(short_run):
    run_command(f"watch '{short_run}' --time-limit 20 --env 3 --out episode.gif")

    with Image.open("episode.gif") as gif:
        assert gif.n_frames > 20  # at least one frame per step, and the initial state


def test_run_with_a_custom_map_is_watched_from_another_directory(monkeypatch):
    Path("flat.toml").write_text("")
    Path("train.toml").write_text('map = "flat.toml"')
    run_command(f"train air --config train.toml --time-limit 5 {SHORT_TRAINING_FLAGS}")
    monkeypatch.chdir("runs")

    assert run_command("watch air-1 --out end.png") == "Saved end.png\n"


def test_run_keeps_a_custom_aircraft_whose_path_has_a_comma(monkeypatch):
    directory = Path("Acme, Inc")
    directory.mkdir()
    jet_path = files("furball.core.air") / "data" / "aircraft" / "jet.toml"
    shutil.copy(jet_path, directory / "custom.toml")
    monkeypatch.chdir(directory)
    run_command(f"train air --red '2x custom.toml, heavy' --time-limit 5 {SHORT_TRAINING_FLAGS}")

    run_command("watch air-1 --out episode.replay")

    unit_types = Replay.load(Path("episode.replay"))[0]["type"]
    assert unit_types[:3].tolist() == ["custom", "custom", "heavy"]


def test_run_keeps_an_option_that_replaced_a_training_default():
    run_command("train doudizhu --bottom hidden --steps 1 --rollout 256 --width 8")

    run_command("watch doudizhu-1 --out episode.replay")

    assert Replay.load(Path("episode.replay"))[0]["bottom"] == ""


def test_output_does_not_overwrite_a_file_of_the_scenario():
    Image.new("L", (8, 8), 40).save("isle.png")
    Path("isle.toml").write_text('heights = "isle.png"')
    Path("raid.toml").write_text('maps = ["isle.toml"]\n[red]\naircraft = "jet"')
    original_image = Path("isle.png").read_bytes()

    message = run_failing_command("watch air --scenario raid.toml --out isle.png")

    assert "isle.png is an input file" in message
    assert Path("isle.png").read_bytes() == original_image
