import pytest

from furball.learner.algorithms.ppo.hyperparameters import Hyperparameters, compute_hyperparameters
from furball.learner.common.schedules import Schedule
from furball.learner.config.sections import PPOConfig


def test_hyperparameters_anneal_to_their_final_values():
    config = PPOConfig(
        ent_coef=0.04,
        final_ent_coef=0,
        clip_range=0.2,
        final_clip_range=0.1,
        team_reward=0,
        final_team_reward=1,
        bc_coef=0.4,
        shaping_anneal_fraction=1,
        vf_coef=4,
    )

    values = compute_hyperparameters(config, Schedule("linear"), progress=0.75)

    expected = Hyperparameters(
        learning_rate_scale=0.25,
        ent_coef=0.01,
        bc_coef=0.1,
        clip_range=0.125,
        vf_coef=4,
        team_reward=0.75,
    )
    assert values._asdict() == pytest.approx(expected._asdict())
