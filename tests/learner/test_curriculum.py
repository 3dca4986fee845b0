from collections import Counter

import numpy as np
import pytest
from support.training import resolve_small_config

from furball.core import make
from furball.core.game import Task
from furball.learner.curriculum import CohortCounts, Curriculum, merge_cohorts

STAGES = [
    Task(f"stage{index}", {}, sampling_weight=0.2, promotion_threshold=0.8) for index in range(3)
]
TASKS = [*STAGES, Task("extra", {}, sampling_weight=1.0)]
ROLLOUT_COUNT = 1000


def create_curriculum(start_stage=0):
    return Curriculum(TASKS, [100] * len(TASKS), start_stage, stage_budget=0.25)


def count_selections(curriculum):
    """Return how many of ROLLOUT_COUNT rollouts play each task."""
    counts = Counter()
    for _ in range(ROLLOUT_COUNT):
        counts.update(task.task_index for task in curriculum.select_tasks())
    return [counts[task_index] for task_index in range(len(TASKS))]


def test_stage_is_not_passed_before_its_window_is_full():
    curriculum = create_curriculum()

    curriculum.record_results(task_index=0, win_count=10, episode_count=10)

    assert curriculum.advance_stage(progress=0.01) == {}


def test_stage_is_not_passed_below_its_threshold():
    curriculum = create_curriculum()

    curriculum.record_results(task_index=0, win_count=70, episode_count=100)

    assert curriculum.advance_stage(progress=0.01) == {}


@pytest.mark.parametrize(
    ("open_cohorts", "expected_promotions"),
    [
        ([(45, 50), (40, 50), (0, 50)], {"stage0": "passed, winning at least 85%"}),
        ([(45, 50), (30, 50), (0, 50)], {}),
    ],
)
def test_running_episodes_count_as_not_won(open_cohorts, expected_promotions):
    cohorts = [CohortCounts(*counts) for counts in open_cohorts]

    assert create_curriculum().advance_stage(0.01, cohorts) == expected_promotions


def test_cohorts_are_merged_from_the_latest_rollout():
    batches = [[CohortCounts(1, 2), CohortCounts(3, 4)], [CohortCounts(10, 20)]]

    assert merge_cohorts(batches) == [(1, 2), (13, 24)]


def test_stage_is_passed_on_the_win_rate_of_its_window():
    curriculum = create_curriculum()
    curriculum.record_results(task_index=0, win_count=70, episode_count=100)

    curriculum.record_results(task_index=0, win_count=50, episode_count=50)

    # The window keeps half of the older episodes: 35 + 50 wins in 100.
    assert curriculum.advance_stage(progress=0.03) == {"stage0": "passed, winning 85%"}
    assert curriculum.stage_index == 1


def test_each_stage_ends_when_its_own_budget_is_spent():
    curriculum = create_curriculum()

    assert curriculum.advance_stage(progress=0.24) == {}
    assert "budget is spent" in curriculum.advance_stage(progress=0.25)["stage0"]
    assert curriculum.advance_stage(progress=0.49) == {}
    assert "budget is spent" in curriculum.advance_stage(progress=0.5)["stage1"]


@pytest.mark.parametrize(("win_count", "expected_weight"), [(98, 0.1), (90, 0.34), (60, 0.7)])
def test_passed_stage_weight_increases_when_win_rate_drops(win_count, expected_weight):
    curriculum = create_curriculum(start_stage=2)
    curriculum.record_results(task_index=0, win_count=98, episode_count=100)

    curriculum.record_results(task_index=0, win_count=win_count, episode_count=100)

    # 0.1, plus 0.6 times the drop from 98% as a fraction of 20 points, up to 1.
    assert curriculum.compute_sampling_weights()[0] == pytest.approx(expected_weight)


def test_tasks_are_selected_in_proportion_to_their_weights():
    curriculum = create_curriculum(start_stage=2)
    curriculum.record_results(task_index=1, win_count=60, episode_count=100)

    # Passed, fully regressed, current, and not yet open.
    assert count_selections(curriculum) == pytest.approx([100, 700, 1000, 0], abs=1)


def test_current_stage_is_in_every_rollout():
    assert count_selections(create_curriculum(start_stage=2))[2] == ROLLOUT_COUNT


def test_all_tasks_use_their_own_weights_after_the_last_stage():
    counts = count_selections(create_curriculum(start_stage=len(STAGES)))

    assert counts[:-1] == pytest.approx([200, 200, 200], abs=1)
    assert counts[-1] == ROLLOUT_COUNT


@pytest.mark.parametrize(("aircraft", "expected_type_count"), [("jet", 1), ("any", 10)])
def test_aircraft_option_applies_to_every_task(aircraft, expected_type_count):
    for task in resolve_small_config(options={"aircraft": aircraft}).tasks:
        env = make("air", 200, **task.options)
        env.reset()
        frame = env.frame()

        assert len(np.unique(frame["kind"][frame["present"]])) == expected_type_count
