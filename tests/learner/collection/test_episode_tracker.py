import numpy as np
import pytest

from furball.core.envs.episode_stats import EpisodeResults
from furball.learner.collection.episode_tracker import EpisodeTracker
from furball.learner.league.members import LEARNER_ID, PolicyId
from furball.learner.league.payoffs import MatchResult

OPPONENT_ID = PolicyId(1)
OTHER_OPPONENT_ID = PolicyId(2)
WIN = 0
DRAW = -1


def create_tracker(env_count):
    return EpisodeTracker(
        env_count, has_winner=True, learner_id=LEARNER_ID, task_opponent_id=OPPONENT_ID
    )


def record_episodes(tracker, env_indices, winners, opponent_id=OPPONENT_ID):
    episode_count = len(env_indices)
    totals = {"agents": np.ones((episode_count, 2))}
    results = EpisodeResults(np.zeros(episode_count, int), np.array(winners, int), totals)
    opponent_ids = np.full(episode_count, opponent_id)
    tracker.record_episodes(np.array(env_indices, int), results, opponent_ids)


def test_every_reported_win_rate_is_unbiased_when_wins_end_early():
    env_count = 4000
    win_probability = 0.2
    rng = np.random.default_rng(0)
    tracker = create_tracker(env_count)
    is_win = np.zeros(env_count, bool)
    remaining_steps = np.zeros(env_count, int)
    reported_stats = []

    for step_index in range(400):
        is_new = remaining_steps == 0
        is_win[is_new] = rng.random(is_new.sum()) < win_probability
        remaining_steps[is_new] = np.where(is_win[is_new], rng.integers(1, 30, is_new.sum()), 100)
        remaining_steps -= 1
        ended_indices = np.flatnonzero(remaining_steps == 0)
        record_episodes(tracker, ended_indices, np.where(is_win[ended_indices], WIN, DRAW))
        if step_index % 8 == 7:
            reported_stats.append(tracker.pop_task_result(0).stats)

    reported_stats = [stats for stats in reported_stats if stats.episode_count]
    assert len(reported_stats) > 20
    for stats in reported_stats:
        standard_error = np.sqrt(win_probability * (1 - win_probability) / stats.episode_count)
        win_rate = stats.win_count / stats.episode_count
        assert win_rate == pytest.approx(win_probability, abs=4 * standard_error)


def test_cohort_is_reported_when_its_last_episode_ends():
    tracker = create_tracker(2)
    record_episodes(tracker, [0, 0], [WIN, WIN])
    first_result = tracker.pop_task_result(0)
    record_episodes(tracker, [0, 0, 1], [WIN, WIN, DRAW])

    second_result = tracker.pop_task_result(0)

    assert first_result.stats.episode_count == 0
    assert first_result.open_cohorts == ((2, 4),)
    assert (second_result.stats.win_count, second_result.stats.draw_count) == (3, 1)
    assert second_result.open_cohorts == ((1, 3),)


def test_only_match_results_count_other_opponents():
    tracker = create_tracker(2)
    tracker.pop_task_result(0)
    record_episodes(tracker, [0], [WIN])
    record_episodes(tracker, [1], [DRAW], OTHER_OPPONENT_ID)

    result = tracker.pop_task_result(0)

    assert result.stats.episode_count == 1
    assert result.match_results == {
        OPPONENT_ID: MatchResult(1, 1),
        OTHER_OPPONENT_ID: MatchResult(0.5, 1),
    }


def test_reset_discards_the_short_episodes_of_open_cohorts():
    tracker = create_tracker(2)
    record_episodes(tracker, [0], [WIN])
    tracker.pop_task_result(0)

    tracker.discard_running_episodes()
    tracker.pop_task_result(0)
    record_episodes(tracker, [0, 1], [DRAW, DRAW])

    stats = tracker.pop_task_result(0).stats
    assert (stats.win_count, stats.draw_count) == (0, 2)
