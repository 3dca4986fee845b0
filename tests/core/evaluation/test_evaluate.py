import numpy as np
import pytest

from furball.core import evaluate, load_policy, make


def test_each_env_plays_a_fixed_number_of_episodes(monkeypatch):
    """Counting the first episodes to end would miss the draws by timeout, which are the longest."""
    env_count = 50
    episodes_per_env = 3
    monkeypatch.setattr("furball.core.evaluation.evaluate.MAX_BATCH_AGENTS", 2 * env_count)
    env = make("air", env_count)
    veteran = load_policy("veteran")
    winners_by_env = [[] for _ in range(env_count)]
    step = env.reset()
    while min(map(len, winners_by_env)) < episodes_per_env:
        step = env.step(veteran.act(step.obs, step.mask))
        for env_index in np.flatnonzero(step.terminated):
            winners_by_env[env_index].append(step.winner[env_index])
    winners = np.array([env_winners[:episodes_per_env] for env_winners in winners_by_env])

    # Each initial state is played twice, once as each team.
    result = evaluate("air", "veteran", "veteran", games=2 * winners.size)

    assert result["wins_by_team"] == [(winners == 0).sum(), (winners == 1).sum()]
    assert result["draws"] == 2 * (winners == -1).sum()
    assert result["draws"] > 0


# 2,051 is odd, and more than one episode for each env of the largest batch on each side.
@pytest.mark.parametrize("episode_count", [1, 7, 2051])
def test_exactly_the_requested_episodes_are_played(episode_count):
    result = evaluate("air", "ace", games=episode_count, time_limit=150)
    assert result["games"] == episode_count
    assert result["wins"] + result["losses"] + result["draws"] == episode_count


def test_asymmetric_teams_are_not_swapped():
    assert evaluate("air", "ace", games=10, red="4x standard")["wins_by_team"] == [10]
