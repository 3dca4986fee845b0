"""The hyperparameters of PPO that change during training."""

from typing import NamedTuple

from ...common.schedules import Schedule
from ...common.tensors import Scalar
from ...config.sections import PPOConfig


class Hyperparameters(NamedTuple):
    """The values for one iteration. It is a tuple so that it converts to one tensor."""

    learning_rate_scale: Scalar = 1.0  # the factor on the configured learning rates
    ent_coef: Scalar = 0.0
    bc_coef: Scalar = 0.0
    clip_range: Scalar = 0.2
    vf_coef: Scalar = 1.0
    team_reward: Scalar = 0.0


def compute_hyperparameters(
    config: PPOConfig, schedule: Schedule, progress: float
) -> Hyperparameters:
    """Return the values, as floats, once the fraction `progress` of the budget is spent."""
    return Hyperparameters(
        learning_rate_scale=schedule.get_learning_rate_scale(progress),
        ent_coef=schedule.interpolate_value(config.ent_coef, config.final_ent_coef, progress),
        bc_coef=config.bc_coef * config.get_shaping_scale(progress),
        clip_range=schedule.interpolate_value(config.clip_range, config.final_clip_range, progress),
        vf_coef=config.vf_coef,
        team_reward=schedule.interpolate_value(
            config.team_reward, config.final_team_reward, progress
        ),
    )
