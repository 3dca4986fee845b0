import random
from typing import ClassVar

import numpy as np
import pytest
from pettingzoo.utils import BaseParallelWrapper
from support.space_envs import SignEnv

from furball.core import UserError, make

SHARED_ENV = SignEnv()


def get_shared_env():
    return SHARED_ENV


def wrap_shared_env():
    return BaseParallelWrapper(SHARED_ENV)


class ClassStateEnv(SignEnv):
    """Observes the sum of its actions, which it keeps in a class attribute."""

    position: ClassVar[list[float]] = [0.0]

    def reset(self, seed=None, options=None):
        self.position[0] = 0.0
        return super().reset(seed)

    def step(self, actions):
        self.position[0] += actions["a"]
        self.offset = self.position[0]
        return super().step(actions)


class GlobalRngEnv(SignEnv):
    """Seeds a global generator, and draws a number of samples that depends on its action."""

    def reset(self, seed=None, options=None):
        random.seed(seed)
        return super().reset(seed)

    def step(self, actions):
        self.offset = sum(random.random() for _ in range(1 + actions["a"]))
        return super().step(actions)


class UnseededEnv(SignEnv):
    def reset(self, seed=None, options=None):
        return super().reset(seed=None)


@pytest.mark.parametrize("factory_name", ["get_shared_env", "wrap_shared_env"])
def test_a_shared_instance_is_refused(factory_name):
    with pytest.raises(UserError, match="share the same SignEnv instance"):
        make(f"{__name__}:{factory_name}", num_envs=2)


def test_state_in_a_class_attribute_is_refused():
    with pytest.raises(UserError, match="actions in one change the results of another"):
        make(f"{__name__}:ClassStateEnv", num_envs=2)


@pytest.mark.parametrize("factory_name", ["GlobalRngEnv", "UnseededEnv"])
def test_randomness_is_not_mistaken_for_shared_state(factory_name):
    assert make(f"{__name__}:{factory_name}", num_envs=2).num_envs == 2


def test_the_check_preserves_the_global_generators():
    expected = (random.getstate(), np.random.get_state())  # noqa: NPY002
    make(f"{__name__}:GlobalRngEnv", num_envs=2)
    np.testing.assert_equal((random.getstate(), np.random.get_state()), expected)  # noqa: NPY002
