import pytest

from furball.core.envs.episode_stats import EpisodeStats
from furball.learner.common.return_window import EarlyStopping, ReturnWindow


def create_stats(mean_return):
    return EpisodeStats(episode_count=2, reward_sums={"task": 2 * mean_return})


def test_window_averages_over_tasks():
    window = ReturnWindow()

    window.record_episodes([create_stats(1), create_stats(3)])

    assert window.pop_mean_return(progress=0.5) == 2


def test_stalled_fraction_counts_from_the_best_window():
    early_stopping = EarlyStopping()

    for progress, mean_return in ((0.1, 1), (0.2, 5), (0.3, 4), (0.5, 5)):
        early_stopping.record_episodes([create_stats(mean_return)], progress, has_new_task=False)

    assert early_stopping.stalled_fraction == pytest.approx(0.5 - 0.2)


def test_new_task_discards_the_best_return():
    early_stopping = EarlyStopping()
    early_stopping.record_episodes([create_stats(100)], progress=0.1, has_new_task=False)

    early_stopping.record_episodes([], progress=0.2, has_new_task=True)
    early_stopping.record_episodes([create_stats(1)], progress=0.3, has_new_task=False)

    assert early_stopping.stalled_fraction == 0


def test_window_ignores_self_play():
    window = ReturnWindow()

    window.record_episodes([create_stats(1) + EpisodeStats(is_self_play=True)])

    assert window.pop_mean_return(progress=0.5) is None
