import csv
import re
from contextlib import chdir
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from support.commands import run_command, run_failing_command, run_json_command

from furball.core import evaluate
from furball.core.storage.metrics import read_metrics
from furball.core.storage.run_directory import read_config

EPISODE_COUNT = 40
SMALL_FLAGS = f"--steps 3000 --rollout 512 --width 8 --games {EPISODE_COUNT}"
# As a Windows editor saves it. `capacity` is the format-1 name of `buffer_size`, and a buffer of
# that size cannot be allocated.
CONFIG_TEXT = "Seeds = 2\r\nalgo = 'ddpg'\r\n[vary]\r\nshaping = [5]\r\ncapacity = [1e12]\r\n"
SWEEP_COMMAND = f"sweep prey --config sweep.toml --each {SMALL_FLAGS} --out runs/prey"
FIRST_TRIAL_NAME = "shaping=5.0,seed=0"


@dataclass(frozen=True)
class ExtendedSweep:
    """A sweep that was run with one seed, and then again with two."""

    working_directory: Path
    directory: Path
    rows_by_label: dict[str, dict]
    first_policy_time: int  # when the first run wrote the policy of `FIRST_TRIAL_NAME`


def get_policy_time(run_directory):
    return (run_directory / "policy.safetensors").stat().st_mtime_ns


def compute_mean_return(game, *policies, seed=0):
    return evaluate(game, *policies, games=EPISODE_COUNT, seed=seed)["mean_return"]


@pytest.fixture(scope="module")
def sweep(tmp_path_factory):
    working_directory = tmp_path_factory.mktemp("sweep")
    directory = working_directory / "runs" / "prey"
    (working_directory / "sweep.toml").write_bytes(CONFIG_TEXT.encode("utf-8-sig"))
    with chdir(working_directory):
        run_json_command(f"{SWEEP_COMMAND} --seeds 1")
        first_policy_time = get_policy_time(directory / FIRST_TRIAL_NAME)
        rows = run_json_command(SWEEP_COMMAND)["results"]
    rows_by_label = {row["settings"]: row for row in rows}
    return ExtendedSweep(working_directory, directory, rows_by_label, first_policy_time)


def test_finished_trial_is_not_trained_again(sweep):
    assert get_policy_time(sweep.directory / FIRST_TRIAL_NAME) == sweep.first_policy_time


def test_failed_trials_do_not_stop_the_others(sweep):
    counts = {
        label: (row.get("seeds"), row.get("failed")) for label, row in sweep.rows_by_label.items()
    }

    assert counts == {
        "as given": (2, 0),
        "shaping=5.0": (2, 0),
        "buffer_size=1000000000000": (0, 2),
        "random play": (None, None),
    }


def test_failed_trials_are_ranked_after_the_others(sweep):
    assert list(sweep.rows_by_label)[2:] == ["buffer_size=1000000000000", "random play"]


def test_trial_trains_to_the_end_with_its_varied_option(sweep):
    run_directory = sweep.directory / FIRST_TRIAL_NAME

    assert read_config(run_directory)["options"] == {"shaping": 5}
    assert read_metrics(run_directory)[-1]["finished"]


def test_trials_are_ranked_on_their_seeds_episodes_without_reward_options(sweep):
    returns = [
        compute_mean_return("prey", sweep.directory / f"shaping=5.0,seed={seed}", seed=seed)
        for seed in (0, 1)
    ]

    assert sweep.rows_by_label["shaping=5.0"]["mean"] == pytest.approx(np.mean(returns))


def test_baseline_is_random_play(sweep):
    assert sweep.rows_by_label["random play"]["mean"] == compute_mean_return("prey", "random")


def test_csv_lists_the_ranking(sweep):
    with (sweep.directory / "results.csv").open(encoding="utf-8-sig") as file:
        labels = [row["settings"] for row in csv.DictReader(file)]

    assert labels == list(sweep.rows_by_label)


def test_markdown_gives_the_reason_for_a_failure(sweep):
    text = (sweep.directory / "results.md").read_text(encoding="utf-8")

    assert re.search(r"2 failed: .*buffer.* GB", text)


def test_chart_shows_the_baseline(sweep):
    assert "random policy" in (sweep.directory / "curves.svg").read_text(encoding="utf-8")


def test_report_compares_the_combinations_over_seeds(sweep):
    run_command(f"report '{sweep.directory}' --games 4")

    page = Path("report.html").read_text(encoding="utf-8")
    assert "Comparison over seeds" in page
    assert "shaping=5.0" in page
    assert page.count("±") >= 3


def test_sweep_with_other_settings_is_refused(sweep):
    with chdir(sweep.working_directory):
        error_line = run_failing_command(f"{SWEEP_COMMAND} --depth 3")

    assert "other settings" in error_line


def test_cross_play_evaluates_every_pair_including_random_play():
    command = f"sweep tag --vary algo=maddpg,mappo --seeds 1 --cross-play {SMALL_FLAGS}"

    cross_play = run_json_command(command)["cross_play"]

    assert np.shape(cross_play["scores"]) == (3, 3, 2)  # [red, blue, (mean, margin)]
    red_run, blue_run = (f"runs/sweep-1/{label},seed=0" for label in cross_play["names"][:2])
    mean_score, _ = cross_play["scores"][0][1]
    assert mean_score == compute_mean_return("tag", red_run, blue_run)


def test_flag_overrides_the_vary_table_of_a_file():
    Path("sweep.toml").write_text("tau = 0.3\n[Vary]\nWidth = [16, 32]\ntau = [0.5]\n")

    run_command(f"sweep prey {SMALL_FLAGS} --config sweep.toml --seeds 1 --out grid")

    (config_path,) = Path("grid").glob("*/config.json")
    config = read_config(config_path.parent)
    assert config["width"] == 8  # from the flag
    assert config["tau"] == 0.5  # the file's own top-level key does not override its table
