"""Decides when to evaluate, so that evaluation stays within a fraction of the run's time."""

import math

MAX_EVALUATION_COUNT = 100  # in a run
MIN_TIMEOUT_SECONDS = 0.05  # with less time than this, an evaluation is not started
TIMEOUT_COST_FACTOR = 2  # an evaluation that timed out is assumed to need this much more time


class TimeBudget:
    """Times are seconds since this process began to train, and include the evaluations.

    The final evaluation may take `min_final_seconds` even where that exceeds `fraction`.
    """

    def __init__(self, fraction: float, min_final_seconds: float) -> None:
        self._fraction = fraction
        self._min_final_seconds = min_final_seconds
        self._spent_seconds = 0.0
        self._expected_seconds = 0.0  # of the next evaluation
        self._last_evaluation_time = -math.inf

    def get_timeout(self, elapsed_seconds: float, total_seconds: float, is_final: bool) -> float:
        """Return how long an evaluation may take now, or 0 if none is due."""
        available_seconds = self._fraction * total_seconds - self._spent_seconds
        if is_final:
            timeout = max(available_seconds, self._min_final_seconds)
            return timeout if timeout >= MIN_TIMEOUT_SECONDS else 0
        interval = elapsed_seconds - self._last_evaluation_time
        is_in_debt = self._spent_seconds > self._fraction * elapsed_seconds
        if is_in_debt or interval < total_seconds / MAX_EVALUATION_COUNT:
            return 0
        # The rest is reserved for the final evaluation, whose episodes may be longer.
        timeout = min(available_seconds / 2, available_seconds - 2 * self._expected_seconds)
        return timeout if timeout >= max(self._expected_seconds, MIN_TIMEOUT_SECONDS) else 0

    def record_evaluation(self, start_time: float, seconds: float, is_complete: bool) -> None:
        self._spent_seconds += seconds
        self._expected_seconds = seconds if is_complete else TIMEOUT_COST_FACTOR * seconds
        self._last_evaluation_time = start_time
