import json
from pathlib import Path

import numpy as np
import pytest

from furball.core.evaluation.diagnosis import diagnose_run, format_diagnosis_table

ROW_COUNT = 10


def diagnose_linear_run(win_rate, damage, initial_lock_reward=0.1, episodes_per_row=100):
    """Diagnose a run whose metrics go linearly from `(start, end)`, and whose shaping goes to 0."""
    win_rates = np.linspace(*win_rate, ROW_COUNT)
    damages = np.linspace(*damage, ROW_COUNT)
    lock_rewards = np.linspace(initial_lock_reward, 0, ROW_COUNT)
    lines = []
    for row_index in range(ROW_COUNT):
        task_row = {
            "games": episodes_per_row,
            "settled": 1,
            "win_rate": win_rates[row_index],
            "kills": win_rates[row_index],
            "damage_dealt": damages[row_index],
            "reward.outcome": 2 * win_rates[row_index] - 1,
            "reward.damage": damages[row_index] / 100,
            "reward.lock": lock_rewards[row_index],
        }
        row = {"steps": row_index, "seconds": row_index, "tasks": {"stage2": task_row}}
        lines.append(json.dumps(row) + "\n")
    Path("metrics.jsonl").write_text("".join(lines))
    Path("config.json").write_text('{"format": 2, "game": "air", "options": {}}')
    (diagnosis,) = diagnose_run(Path())
    return diagnosis


@pytest.mark.parametrize(
    ("win_rate", "damage", "expected_verdict"),
    [
        ((0.1, 0.6), (20, 80), "learning"),
        ((0.1, 1.0), (20, 100), "mastered"),
        ((0.0, 0.0), (20, 80), "fights better, but wins no more"),
        ((0.3, 0.3), (50, 50), "not improving"),
        ((0.8, 0.3), (90, 50), "getting worse"),
    ],
)
def test_the_verdict_follows_the_trends(win_rate, damage, expected_verdict):
    assert diagnose_linear_run(win_rate, damage)["verdict"] == expected_verdict


def test_a_dominant_shaping_term_is_flagged():
    diagnosis = diagnose_linear_run(win_rate=(0, 0), damage=(0, 0), initial_lock_reward=14.0)
    assert diagnosis["verdict"] == "lock dominates the reward; lower its weight"


def test_too_few_episodes_give_no_verdict():
    diagnosis = diagnose_linear_run(win_rate=(0.1, 0.6), damage=(20, 80), episodes_per_row=2)
    assert diagnosis["verdict"] == "too few games to tell"


@pytest.fixture
def diagnosis():
    return diagnose_linear_run(win_rate=(0.0, 0.9), damage=(90, 0), initial_lock_reward=1.0)


def test_a_row_names_its_task(diagnosis):
    assert diagnosis["task"] == "stage2"


def test_a_trend_compares_the_first_row_with_the_last_fifth(diagnosis):
    # The last two of the ten rows have win rates 0.8 and 0.9.
    assert diagnosis["win_rate"] == {"start": 0, "end": pytest.approx(0.85), "trend": "rising"}


def test_a_decreasing_metric_is_falling(diagnosis):
    assert diagnosis["damage_dealt"]["trend"] == "falling"


def test_shaping_is_measured_in_the_window_where_it_is_largest(diagnosis):
    # In the middle window, the absolute means are lock 0.5, damage 0.45 and outcome 0.1.
    assert diagnosis["largest_shaping"] == "lock"
    assert diagnosis["shaping_share"] == pytest.approx(0.5 / (0.5 + 0.45 + 0.1))


def test_a_change_within_the_sampling_noise_gives_no_verdict():
    diagnosis = diagnose_linear_run(win_rate=(0.5, 0.38), damage=(50, 50), episodes_per_row=30)
    assert diagnosis["verdict"] == "too few games to tell"


def test_the_final_evaluation_of_a_short_run_is_its_end():
    means = {"games": 100, "opponent": "evader", "win_rate": 0.5}
    evaluation = means | {"task": "scenario", "side": None, "is_main": True, "win_rate": 0.95}
    row = {"steps": 1, "seconds": 1, "tasks": {"scenario": means}, "evaluations": [evaluation]}
    Path("metrics.jsonl").write_text(json.dumps(row) + "\n")
    Path("config.json").write_text('{"format": 2, "game": "air", "options": {}}')

    (diagnosis,) = diagnose_run(Path())

    assert diagnosis["win_rate"] == {"start": 0.5, "end": 0.95, "trend": "rising"}


@pytest.mark.parametrize(("episode_count", "expected_end"), [(100, 0.9), (99, 0.85)])
def test_last_evaluation_is_the_end_unless_it_is_small(episode_count, expected_end):
    lines = []
    for step in range(ROW_COUNT):
        means = {"games": episode_count, "opponent": "evader", "win_rate": step / 10}
        evaluation = means | {"task": "scenario", "side": None, "is_main": True}
        row = {"steps": step, "seconds": step, "tasks": {"scenario": means}}
        lines.append(json.dumps(row | {"evaluations": [evaluation]}) + "\n")
    Path("metrics.jsonl").write_text("".join(lines))
    Path("config.json").write_text('{"format": 2, "game": "air", "options": {}}')

    (diagnosis,) = diagnose_run(Path())

    assert diagnosis["win_rate"]["end"] == pytest.approx(expected_end)


def test_tiny_returns_can_be_rising():
    lines = []
    for step in (1, 2):
        means = {"games": 100, "mean_return": step * 1e-6, "return_std": 1e-6}
        lines.append(json.dumps({"steps": step, "seconds": step, "tasks": {"scenario": means}}))
    Path("metrics.jsonl").write_text("\n".join(lines) + "\n")
    Path("config.json").write_text('{"format": 2, "game": "spread", "options": {}}')

    _, row = format_diagnosis_table(diagnose_run(Path()))

    assert row[-2:] == ("1e-06 to 2e-06", "learning")
