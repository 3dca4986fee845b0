import numpy as np
import pytest
from support.external_envs import ZERO_SUM

from furball.core import Policy, make
from furball.learner import TrainConfig
from furball.learner.sweep.trial import score_policy


class RepeatingPolicy(Policy):
    def compute_actions(self, obs, mask, hidden_state, rng):
        return obs[:, :1].astype(np.int32)


def test_a_zero_sum_game_is_scored_by_each_side_against_random_play():
    policy = RepeatingPolicy(make(ZERO_SUM).layout)

    result = score_policy(TrainConfig(ZERO_SUM), policy, None, episode_count=200)

    assert result["mean_return"] == 0
    assert result["score"] == pytest.approx(0.5, abs=0.1)  # random play misses half of the bits
