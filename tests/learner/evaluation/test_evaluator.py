import math
import re
from pathlib import Path

import numpy as np
import pytest
from support.commands import execute_command, run_json_command
from support.external_envs import ZERO_SUM
from support.training import create_small_config

from furball.core import evaluate, load_policy, make
from furball.core.evaluation.diagnosis import diagnose_run
from furball.core.evaluation.side_episodes import play_episodes
from furball.core.registry import find_game
from furball.core.storage.checkpoint import read_checkpoint
from furball.core.storage.metrics import read_metrics
from furball.learner import TrainConfig, train
from furball.learner.config.resolve import resolve_config
from furball.learner.evaluation import evaluator
from furball.learner.evaluation.time_budget import TimeBudget

ZERO_SUM_CONFIG = TrainConfig(
    ZERO_SUM, steps=2048, rollout=512, horizon=8, minibatch=128, width=16, threads=1
)
SHORT_EPISODES = {"time_limit": 5}


@pytest.fixture(autouse=True)
def evaluate_after_every_iteration(monkeypatch):
    monkeypatch.setattr(TimeBudget, "get_timeout", lambda *arguments: 1e6)


def play_veteran_against_evader(should_stop):
    env = make("air", 200, threads=1, stage=2)
    veteran, evader = (load_policy(name, game="air") for name in ("veteran", "evader"))
    return play_episodes(
        env, veteran, evader, side=None, episode_count=200, seed=0, should_stop=should_stop
    )


def test_episodes_give_the_result_of_evaluate():
    stats = play_veteran_against_evader(lambda: False)

    expected = evaluate("air", "veteran", games=200, threads=1, stage=2)
    assert stats.win_count == expected["wins"]
    assert stats.return_sum / 200 == pytest.approx(expected["mean_return"])


def test_stopped_evaluation_has_no_result():
    assert play_veteran_against_evader(lambda: True) is None


@pytest.mark.parametrize(
    "config",
    [
        create_small_config(options=SHORT_EPISODES, steps=4096, width=16),
        TrainConfig("tag", algo="maddpg", opponent="self", steps=3000, width=16, threads=1),
        ZERO_SUM_CONFIG,
    ],
    ids=["curriculum", "maddpg", "global_generator"],
)
def test_evaluation_does_not_change_what_is_learned(config):
    evaluated_run = train(config.replace_settings(eval_fraction=0.04))
    plain_run = train(config.replace_settings(eval_fraction=0))

    assert "evaluations" in read_metrics(evaluated_run)[0]
    assert "evaluations" not in read_metrics(plain_run)[-1]
    np.testing.assert_equal(
        read_checkpoint(evaluated_run / "resume.safetensors").state["learner"],
        read_checkpoint(plain_run / "resume.safetensors").state["learner"],
    )


@pytest.mark.parametrize(
    ("settings", "expected_matchups"),
    [
        ({"start_stage": 2}, [("default", None, "veteran"), ("stage2", None, "evader")]),
        ({"opponent": "rookie"}, [("scenario", None, "rookie")]),
        ({"opponent": "self"}, [("scenario", None, "veteran")]),
        (
            {"game": "tag", "options": {}, "opponent": "self"},
            [("scenario", None, "random"), ("scenario", "team 1", "random")],
        ),
    ],
)
def test_opponents_are_named(settings, expected_matchups):
    settings = {"options": SHORT_EPISODES} | settings
    config = create_small_config(steps=1, width=16, eval_fraction=0.04, **settings)

    evaluations = read_metrics(train(config))[-1]["evaluations"]

    matchups = [(entry["task"], entry["side"], entry["opponent"]) for entry in evaluations]
    assert matchups == expected_matchups


def test_row_has_the_outcome_rates_of_its_evaluation():
    config = create_small_config(options={"stage": 4, "time_limit": 2}, steps=4096, width=16)

    row = read_metrics(train(config.replace_settings(eval_fraction=0.04)))[-1]

    assert row["draw_rate"] == row["evaluations"][0]["draw_rate"] == 1


def test_progress_names_the_task_and_the_opponent_with_draws():
    flags = "--time-limit 2 --start-stage 2 --steps 1 --width 16 --rollout 2048 --horizon 16"

    last_line = execute_command(f"train air {flags}").stderr.splitlines()[-1]

    assert re.search("evaluation at 0.0M, stage 4.* vs veteran: win rate 0%, draws 100%", last_line)
    assert "; stage2 vs evader: win rate 0%" in last_line


def test_simulator_run_has_no_evaluator():
    config = resolve_config(TrainConfig("drones", {"airsim": "127.0.0.1:1"}))

    assert evaluator.create_evaluator(config, find_game("drones")) is None


def test_error_in_evaluation_keeps_the_iteration(monkeypatch):
    monkeypatch.setattr(evaluator, "play_episodes", lambda *arguments, **keywords: math.sqrt(-1))

    with pytest.raises(ValueError, match="math domain"):
        train(ZERO_SUM_CONFIG.replace_settings(out="run"))

    assert read_checkpoint(Path("run/resume.safetensors")).state["runner"]["steps"] > 0


def test_each_side_of_a_zero_sum_game_is_diagnosed_as_learning():
    # If the constant return counted as a lack of progress, the run would stop early.
    run_directory = train(ZERO_SUM_CONFIG.replace_settings(steps=8192, early_stop_fraction=0.1))
    result = evaluate(ZERO_SUM, run_directory, games=400)

    verdicts = {row["side"]: row["verdict"] for row in diagnose_run(run_directory)}
    assert read_metrics(run_directory)[-1]["steps"] == 8192
    assert verdicts == {
        None: "its sides play each other; see each side",
        "player_0": "learning",
        "player_1": "learning",
    }
    # A perfect side takes 1 in the half of the episodes in which a random one errs.
    assert result["return_vs_random.player_0"] == pytest.approx(0.5, abs=0.15)
    assert result["return_vs_random.player_1"] == pytest.approx(0.5, abs=0.15)


def test_eval_reports_each_side():
    result = run_json_command(f"eval {ZERO_SUM} --policy random --games 101")

    assert result["return.player_0"] == -result["return.player_1"] != 0
