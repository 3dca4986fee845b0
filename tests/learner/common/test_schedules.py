import pytest

from furball.core.envs.episode_stats import EpisodeStats
from furball.learner.common.schedules import MIN_ADAPTIVE_SCALE, Schedule, get_schedule_factor


def record_mean_returns(mean_returns):
    """Give an adaptive schedule one full window per mean return. Return its scale after each."""
    schedule = Schedule("adaptive")
    scales = []
    for window_number, mean_return in enumerate(mean_returns, start=1):
        stats = EpisodeStats(episode_count=2, reward_sums={"task": 2 * mean_return})
        schedule.record_episodes([stats], progress=0.03 * window_number)
        scales.append(schedule.get_learning_rate_scale(progress=0))
    return scales


@pytest.mark.parametrize(
    ("kind", "expected"),
    [("linear", [1, 0.75, 0]), ("cosine", [1, 0.8536, 0]), ("constant", [1, 1, 1])],
)
def test_schedule_factor_follows_its_curve(kind, expected):
    factors = [get_schedule_factor(kind, progress) for progress in (0, 0.25, 1)]

    assert factors == pytest.approx(expected, abs=1e-4)


def test_value_without_final_value_stays_constant():
    assert Schedule("linear").interpolate_value(0.2, None, progress=0.9) == 0.2


@pytest.mark.parametrize("offset", [-100, 0, 100])
def test_adaptive_scale_follows_changes_in_return_whatever_its_sign(offset):
    scales = record_mean_returns([mean_return + offset for mean_return in (-3, -2, -1, -2, -2, 0)])

    # Three improvements keep the maximum, two declines multiply by 0.7, and a recovery divides.
    assert scales == pytest.approx([1, 1, 1, 0.7, 0.49, 0.7])


def test_adaptive_scale_has_a_lower_bound():
    assert record_mean_returns(range(0, -20, -1))[-1] == MIN_ADAPTIVE_SCALE
