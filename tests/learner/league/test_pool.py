import pytest

from furball.core import make
from furball.learner.league.members import LEARNER_ID, LeagueMember
from furball.learner.league.payoffs import MatchResult
from furball.learner.league.pool import LeaguePool

EPISODE_COUNT = 4000


def create_pool(opponent_names=("veteran",)):
    return LeaguePool(make("air").layout, opponent_names, build_policy=lambda weights: None)


def record_score(pool, opponent_id, score, learner_id=LEARNER_ID):
    result = MatchResult(points=score * EPISODE_COUNT, episode_count=EPISODE_COUNT)
    pool.payoffs.record_results(learner_id, {opponent_id: result})


def test_members_get_consecutive_ids():
    pool = create_pool(["veteran", "self", "champion", "veteran"])

    pool.add_past_policy({})

    assert pool.members == [
        LeagueMember(0, "learner"),
        LeagueMember(1, "scripted"),
        LeagueMember(2, "pretrained"),
        LeagueMember(3, "past", parent_id=LEARNER_ID),
    ]


def test_winning_ten_to_one_gives_400_elo():
    pool = create_pool()

    record_score(pool, pool.add_past_policy({}), score=10 / 11)

    assert pool.compute_metrics(LEARNER_ID)["rating"] == pytest.approx(400, abs=2)


def test_past_policy_keeps_the_rating_of_its_parent():
    pool = create_pool()
    record_score(pool, pool.add_past_policy({}), score=10 / 11)

    record_score(pool, pool.add_past_policy({}), score=1 / 11)

    # The two scores imply 0 + 400 and 400 - 400, with equal information.
    assert pool.compute_metrics(LEARNER_ID)["rating"] == pytest.approx(200, abs=3)


def test_each_learner_has_its_own_payoffs():
    pool = create_pool()
    past_policy_id = pool.add_past_policy({})
    exploiter_id = pool.add_learner()

    record_score(pool, past_policy_id, score=0.9, learner_id=exploiter_id)

    assert pool.compute_metrics(exploiter_id)["worst_against_past"] == pytest.approx(0.9, abs=1e-3)
    assert pool.compute_metrics(LEARNER_ID)["worst_against_past"] == 0.5


def test_loaded_pool_has_the_saved_state():
    pool = create_pool()
    record_score(pool, pool.add_past_policy({}), score=0.8)
    record_score(pool, pool.add_past_policy({}), score=0.3)
    loaded_pool = create_pool()

    loaded_pool.load_state_dict(pool.state_dict())

    assert loaded_pool.members == pool.members
    assert loaded_pool.compute_metrics(LEARNER_ID) == pool.compute_metrics(LEARNER_ID)
