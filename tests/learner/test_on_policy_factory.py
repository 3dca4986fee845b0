import pickle

import numpy as np
import pytest
from support.training import resolve_small_config

from furball.core import UserError, make
from furball.core.registry import find_game
from furball.learner.on_policy_factory import OnPolicyFactory


def create_factory(make_env=None, **overrides):
    return OnPolicyFactory(resolve_small_config(**overrides), find_game("air"), make_env=make_env)


def test_coordinator_needs_only_single_envs():
    env_counts = []

    def make_env(num_envs, seed, **options):
        env_counts.append(num_envs)
        return make("air", num_envs, seed, **options)

    create_factory(make_env, options={}).create_coordinator()

    assert set(env_counts) == {1}


def test_separate_worker_collects_the_same_rollout_as_a_learner():
    coordinator = create_factory(opponent="league").create_coordinator()
    worker_factory = create_factory(opponent="league")
    worker_ppo = worker_factory.create_ppo()
    worker_pool = worker_factory.create_pool(worker_ppo.network)
    collector = worker_factory.create_collector(worker_ppo, worker_pool)

    plan = pickle.loads(pickle.dumps(coordinator.plan_rollout(progress=0)))
    for past_policy in coordinator.pool.past_policies:
        worker_pool.add_past_policy(past_policy.weights, past_policy.parent_id)
    rollout = collector.collect_rollout(worker_ppo.network, plan)

    expected = create_factory(opponent="league").create_learner().collect_rollout(progress=0)
    np.testing.assert_array_equal(rollout.actions, expected.actions)
    np.testing.assert_array_equal(rollout.reward, expected.reward)


def test_learner_loads_the_checkpoint_of_a_coordinator():
    coordinator = create_factory(opponent="league", seed=1).create_coordinator()
    coordinator.plan_rollout(progress=0)
    learner = create_factory(opponent="league").create_learner()

    learner.load_state_dict(coordinator.state_dict())

    np.testing.assert_equal(learner.coordinator.state_dict(), coordinator.state_dict())


def test_league_in_an_asymmetric_scenario_is_refused():
    with pytest.raises(UserError, match="a league needs a symmetric scenario"):
        create_factory(opponent="league", options={"red": "2x jet", "blue": "1x jet"})


def test_scripted_initial_policy_is_refused():
    with pytest.raises(UserError, match="veteran is scripted"):
        create_factory(init="veteran").create_ppo()
