import numpy as np

from furball.core.envs.episode_stats import (
    EpisodeResults,
    EpisodeStats,
    concatenate_episode_results,
    select_episode_results,
    sum_episode_results,
)

# Three episodes between a team of 2 agents and a team of 1: a win as team 0, a loss as team 1 and
# a draw as team 0. The counted team's average agent has returns 4 / 2, -3 / 1 and 2 / 2.
RESULTS = [
    EpisodeResults(
        team=np.array([0, 1]),
        winner=np.array([0, 0]),
        totals={
            "agents": np.array([[2, 1], [2, 1]]),
            "kills": np.array([[1, 0], [1, 5]]),
            "reward.task": np.array([[4.0, -1.0], [6.0, -3.0]]),
        },
    ),
    EpisodeResults(
        team=np.array([0]),
        winner=np.array([-1]),
        totals={
            "agents": np.array([[2, 1]]),
            "kills": np.array([[0, 1]]),
            "reward.task": np.array([[2.0, 0.0]]),
        },
    ),
]


def test_results_are_summed_for_the_counted_team():
    assert sum_episode_results(RESULTS, has_winner=True) == EpisodeStats(
        episode_count=3,
        win_count=1,
        draw_count=1,
        loss_count=1,
        has_winner=True,
        squared_return_sum=4 + 9 + 1,
        reward_sums={"task": 2 - 3 + 1},
        statistic_sums={"kills": 1 + 5 + 0},
    )


def test_the_sums_of_complementary_selections_add_up_to_the_whole():
    is_selected = np.array([True, False, True])
    results = concatenate_episode_results(RESULTS)
    selected = sum_episode_results([select_episode_results(results, is_selected)], True)
    unselected = sum_episode_results([select_episode_results(results, ~is_selected)], True)
    assert selected + unselected == sum_episode_results(RESULTS, True)


def test_addition_keeps_the_names_of_both_operands():
    first = EpisodeStats(reward_sums={"task": 1.0})
    second = EpisodeStats(reward_sums={"task": 2.0, "speed": -0.5})
    assert (first + second).reward_sums == {"task": 3.0, "speed": -0.5}


def test_the_default_instance_is_the_additive_identity():
    stats = sum_episode_results(RESULTS, has_winner=True)
    assert EpisodeStats() + stats == stats
