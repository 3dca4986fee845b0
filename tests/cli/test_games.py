"""Every command works with each game other than air, and accepts that game's options as flags."""

from contextlib import chdir
from dataclasses import dataclass
from pathlib import Path

import pytest
from PIL import Image
from support.commands import run_command, run_json_command

FLAGS_BY_GAME = {
    "spread": "--agents 4 --continuous",
    "micro": "--map 2m_vs_1z",
    "prey": "--size 7",
    "tag": "--prey 2",
    "drones": "--drones 3 --time-limit 20",
    "doudizhu": "--bottom hidden",
}
for_each_game = pytest.mark.parametrize(("game", "flags"), FLAGS_BY_GAME.items(), ids=FLAGS_BY_GAME)


@dataclass(frozen=True)
class TrainedGame:
    game: str
    flags: str
    run_name: str
    working_directory: Path
    train_output: str


@pytest.fixture(scope="module", params=FLAGS_BY_GAME)
def trained(request, tmp_path_factory):
    game = request.param
    flags = FLAGS_BY_GAME[game]
    working_directory = tmp_path_factory.mktemp(game)
    # Episodes count once every env has finished one, and prey's last up to 100 steps.
    batch_flags = f"--rollout {128 if game == 'prey' else 512} --minibatch 512"
    with chdir(working_directory):
        output = run_command(f"train {game} {flags} --steps 30000 {batch_flags}")
    return TrainedGame(game, flags, f"{game}-1", working_directory, output)


def test_train_prints_a_diagnosis(trained):
    assert "verdict" in trained.train_output


def test_eval_accepts_flags_before_the_game(trained, monkeypatch):
    monkeypatch.chdir(trained.working_directory)

    output = run_command(
        f"eval {trained.flags} {trained.game} --policy {trained.run_name} --games 4"
    )

    assert "mean return" in output


def test_watch_renders_a_replay_of_the_run(trained, monkeypatch):
    monkeypatch.chdir(trained.working_directory)

    run_command(f"watch {trained.run_name} --out episode.replay")
    run_command("watch episode.replay --out end.png")

    with Image.open("end.png") as image:
        assert image.format == "PNG"


def test_report_is_written_in_the_run_directory(trained, monkeypatch):
    monkeypatch.chdir(trained.working_directory)

    run_command(f"report {trained.run_name}")

    assert Path("runs", trained.run_name, "report.html").is_file()


@for_each_game
def test_list_describes_the_game(game, flags):
    tables = run_json_command(f"list {game} {flags}")

    assert flags.split()[0] in {row["flag"] for row in tables["options"]}
    assert all(row["meaning"] for row in tables["options"])
    for title in ("agents", "observation", "actions", "players"):
        assert tables[title] != []


@for_each_game
@pytest.mark.parametrize("kind", ["sim", "infer"])
def test_bench_measures_a_speed(game, flags, kind):
    result = run_json_command(f"bench {kind} {game} {flags} --envs 64 --seconds 0.02")

    assert result["agent_steps_per_s"] > 0


@for_each_game
def test_profile_measures_the_first_three_phases(game, flags):
    result = run_json_command(f"profile {game} {flags} --only sim --threads 1 --seconds 0.3")

    for row in result["simulation"]["parts"][:3]:
        assert row["share"] > 0, row["name"]
