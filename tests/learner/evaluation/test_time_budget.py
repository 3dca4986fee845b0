import numpy as np
import pytest

from furball.learner.evaluation.time_budget import MAX_EVALUATION_COUNT, TimeBudget

FRACTION = 0.04
RUN_SECONDS = 120


def simulate_run(evaluation_seconds, iteration_seconds):
    """Return the time spent on evaluation, and the start time of each evaluation that finished."""
    budget = TimeBudget(FRACTION, min_final_seconds=0)
    elapsed_seconds = 0
    spent_seconds = 0
    start_times = []
    while elapsed_seconds < RUN_SECONDS:
        elapsed_seconds += iteration_seconds
        is_final = elapsed_seconds >= RUN_SECONDS
        timeout = budget.get_timeout(elapsed_seconds, RUN_SECONDS, is_final)
        if timeout:
            seconds = min(evaluation_seconds, timeout)
            is_complete = evaluation_seconds <= timeout
            budget.record_evaluation(elapsed_seconds, seconds, is_complete)
            if is_complete:
                start_times.append(elapsed_seconds)
            elapsed_seconds += seconds
            spent_seconds += seconds
    return spent_seconds, start_times


@pytest.mark.parametrize("iteration_seconds", [0.01, 1, 50])
@pytest.mark.parametrize("evaluation_seconds", [0.001, 0.3, 2, 4, 1000])
def test_evaluation_stays_within_its_fraction(evaluation_seconds, iteration_seconds):
    spent_seconds, _ = simulate_run(evaluation_seconds, iteration_seconds)

    assert spent_seconds <= FRACTION * RUN_SECONDS


def test_evaluations_span_the_run():
    _, start_times = simulate_run(evaluation_seconds=0.3, iteration_seconds=1)

    assert start_times[0] == 1
    assert start_times[-1] >= RUN_SECONDS
    assert np.diff(start_times).max() < RUN_SECONDS / 4


def test_fast_evaluations_are_limited_in_number():
    _, start_times = simulate_run(evaluation_seconds=0.001, iteration_seconds=0.01)

    assert len(start_times) <= MAX_EVALUATION_COUNT + 1
