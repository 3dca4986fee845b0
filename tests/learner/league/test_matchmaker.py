import pytest
from support.ppo import create_small_learner

from furball.core import make
from furball.learner.config.sections import LeagueConfig
from furball.learner.curriculum import ScheduledTask
from furball.learner.league.matchmaker import LeagueMatchmaker
from furball.learner.league.members import ANY_PAST_POLICY, LEARNER_ID, Matchup
from furball.learner.league.opponents import TaskOpponent
from furball.learner.league.payoffs import MatchResult
from furball.learner.league.pool import LeaguePool


@pytest.fixture
def pool():
    """A pool with three past policies."""
    pool = LeaguePool(make("air").layout, ["evader", "veteran"], build_policy=lambda weights: None)
    for _ in range(3):
        pool.add_past_policy({})
    return pool


def sample_matchup(pool, regression=0.0, is_curriculum_finished=True):
    """Return the matchup of a task against "evader", in a league that also has "veteran"."""
    config = LeagueConfig(league=(0.5, 0.3, 0.2), pfsp_exponent=2)
    task_opponents = [TaskOpponent("evader", is_league_task=True)]
    matchmaker = LeagueMatchmaker(pool, task_opponents, ["veteran"], config)
    task = ScheduledTask(0, regression, is_curriculum_finished)
    return matchmaker.sample_matchup(LEARNER_ID, task, pool.payoffs)


def record_scores(pool, scores):
    for past_policy_id, score in zip(pool.past_policy_ids, scores, strict=True):
        result = MatchResult(points=400 * score, episode_count=400)
        pool.payoffs.record_results(LEARNER_ID, {past_policy_id: result})


def test_task_keeps_its_own_opponent_during_the_curriculum(pool):
    matchup = sample_matchup(pool, is_curriculum_finished=False)

    assert matchup == Matchup((pool.get_policy_id("evader"),), (1.0,))


def test_fully_regressed_stage_gives_half_its_episodes_to_its_own_opponent(pool):
    matchup = sample_matchup(pool, regression=1.0)

    assert dict(zip(matchup.opponent_ids, matchup.probabilities, strict=True)) == {
        LEARNER_ID: 0.5 / 2,
        ANY_PAST_POLICY: 0.3 / 2,
        pool.get_policy_id("veteran"): 0.2 / 2,
        pool.get_policy_id("evader"): 0.5,
    }


def test_past_policy_probability_grows_with_the_squared_loss_rate(pool):
    record_scores(pool, [1.0, 0.75, 0.5])

    _, easier_probability, harder_probability = sample_matchup(pool).past_policy_probabilities

    assert harder_probability / easier_probability == pytest.approx((0.5 / 0.25) ** 2, rel=0.02)


def test_past_policy_that_always_loses_is_still_sampled(pool):
    record_scores(pool, [1.0, 0.75, 0.5])

    assert 0.001 < sample_matchup(pool).past_policy_probabilities[0] < 0.01


def test_air_curriculum_never_trains_against_ace():
    pool = create_small_learner(options={}).matchmaker.pool

    assert set(pool.opponent_names) == {"rookie", "veteran", "evader"}
