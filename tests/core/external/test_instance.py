import copy

import numpy as np
import pytest
from gymnasium.utils import EzPickle
from support.copying import for_each_copy_function
from support.external_envs import MPE2_SPREAD, SHORT_AIR_DUEL
from support.space_envs import OLD_API, SIGN, SignEnv

from furball.core import UserError, evaluate, make


def test_a_reset_without_seed_or_infos_gives_observations_and_masks():
    step = make(OLD_API).reset()
    assert step.obs.tolist() == [[[0.5], [0.5]]]
    assert step.mask.tolist() == [[[False, True, True]] * 2]


def test_dones_terminate_agents():
    result = evaluate(OLD_API, "random", games=4)
    assert result["steps"] == 2
    assert result["mean_return"] == 1.5


def test_a_seed_method_is_called_for_the_first_episode_only():
    batch = make(OLD_API)
    batch.reset()
    first_key = batch.rng_keys[0]
    batch.reset()
    assert batch.envs[0].seeds == [first_key]


def play_steps(batch, step_count):
    rng = np.random.default_rng(0)
    shape = (batch.num_envs, len(batch.team))
    return [
        copy.deepcopy(batch.step(batch.layout.sample_actions(shape, rng)))
        for _ in range(step_count)
    ]


@pytest.mark.parametrize("game", [SIGN, MPE2_SPREAD, SHORT_AIR_DUEL])
@for_each_copy_function
def test_a_copy_continues_the_episodes(game, copy_object):
    batch = make(game, num_envs=2, threads=1)
    batch.reset()
    play_steps(batch, 3)
    batch_copy = copy_object(batch)
    np.testing.assert_equal(play_steps(batch_copy, 25), play_steps(batch, 25))


class UnseededEzPickleEnv(SignEnv, EzPickle):
    def __init__(self):
        EzPickle.__init__(self)
        SignEnv.__init__(self)

    def reset(self, seed=None, options=None):
        return super().reset(seed=None)


def test_an_episode_that_cannot_be_restored_is_not_copied():
    batch = make(f"{__name__}:UnseededEzPickleEnv")
    batch.reset()
    with pytest.raises(UserError, match="its seed does not determine the episode"):
        copy.deepcopy(batch)
