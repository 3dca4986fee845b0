import numpy as np
import pytest
from support.off_policy import DDPG_VARIANTS, create_small_ddpg_learner
from support.training import DEVICES


def test_truncated_transition_has_the_final_observation():
    collector = create_small_ddpg_learner(options={"time_limit": 1}).collector

    transitions = collector.step_envs(noise_scale=1)

    step = collector.task_env.step
    np.testing.assert_array_equal(transitions.next_obs, step.final_obs)
    assert (transitions.next_obs != step.obs).any()
    assert not transitions.is_terminated.any()


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("overrides", DDPG_VARIANTS, ids=str)
def test_actions_without_noise_equal_those_of_the_exported_policy(overrides, device):
    learner = create_small_ddpg_learner(iteration_count=2, device=device, **overrides)
    task_env = learner.collector.task_env
    learning_agents = np.s_[:, : learner.ddpg.actor.agent_count]
    expected_actions = learner.export_policy().act(task_env.step.obs, task_env.step.mask)

    is_alive = learner.collector.step_envs(noise_scale=0).is_alive

    np.testing.assert_allclose(
        task_env.lineup.actions[learning_agents][is_alive],
        expected_actions[learning_agents][is_alive],
        atol=1e-5,
    )
