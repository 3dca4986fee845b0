from pathlib import Path

import pytest
from support.external_envs import MPE2_SPREAD

from furball.cli.main import main
from furball.core import UserError, make
from furball.core.storage.run_directory import read_config, write_config


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("nowhere:env", {}, "cannot import"),
        ("support.external_envs:nothing", {}, "cannot import"),
        ("support.external_envs:TIME_LIMIT", {}, "must be a Game"),
        ("mpe2.simple_spread_v4:env", {}, "not a PettingZoo ParallelEnv"),
        (MPE2_SPREAD, {"n": 4}, "refused its arguments"),
        (MPE2_SPREAD, {"arguments": "N: 4"}, "in TOML"),
    ],
)
def test_an_invalid_external_game_is_refused(name, options, message):
    with pytest.raises(UserError, match=message):
        make(name, **options)


@pytest.fixture
def import_marker(short_run):
    """Create the run `downloaded`, whose game is a module that creates this file when imported."""
    Path("marker_game.py").write_text("open('imported', 'w').close()\ndef env(): ...")
    write_config(Path("downloaded"), read_config(short_run) | {"game": "marker_game:env"})
    return Path("imported")


def test_a_report_does_not_import_the_game_that_a_run_names(import_marker):
    main(["report", "downloaded"])
    assert not import_marker.exists()


@pytest.mark.parametrize(
    "command", ["watch downloaded --stage 1 --out a.png", "train air --resume --out downloaded"]
)
def test_a_command_does_not_import_the_game_that_a_run_names(import_marker, command):
    with pytest.raises(SystemExit):
        main(command.split())
    assert not import_marker.exists()


@pytest.mark.usefixtures("import_marker")
def test_the_user_is_told_to_name_a_runs_external_game(capsys):
    with pytest.raises(SystemExit):
        main(["watch", "downloaded", "--out", "a.png"])
    assert "name the game yourself" in capsys.readouterr().err
