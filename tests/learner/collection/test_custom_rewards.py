from pathlib import Path

import numpy as np
import pytest
from support.training import create_small_config

from furball.core import UserError
from furball.core.storage.metrics import read_metrics
from furball.learner import train

TIME_LIMIT = 30


@pytest.fixture(scope="module")
def final_metrics(tmp_path_factory):
    config = create_small_config(
        steps=80_000,
        options={"stage": 7, "time_limit": TIME_LIMIT},
        rewards={
            "left": lambda frame: 0.2 * frame["look_left"],
            "constant": lambda frame: np.ones_like(frame["x"]),
        },
        out=tmp_path_factory.mktemp("runs") / "rewards",
    )
    return read_metrics(train(config))[-1]


def test_reward_term_is_logged_as_its_sum_over_an_episode(final_metrics):
    assert final_metrics["reward.constant"] == pytest.approx(TIME_LIMIT, abs=0.1)


def test_policy_learns_from_a_reward_term(final_metrics):
    # Over half of the maximum, which is 0.2 * TIME_LIMIT.
    assert final_metrics["reward.left"] > 3


def test_reward_function_sees_the_step_that_ends_an_episode():
    config = create_small_config(steps=100_000, rewards={"hurt": lambda frame: frame["taken"]})

    metrics = read_metrics(train(config))[-1]

    assert metrics["deaths"] > 0
    assert metrics["reward.hurt"] == pytest.approx(metrics["damage_taken"])


@pytest.mark.parametrize(
    ("rewards", "message"),
    [
        ({"mine": lambda frame: frame["speed"][0]}, "must return numbers of shape"),
        ({"mine": lambda frame: frame["speed"] * np.nan}, "not finite"),
        ({"mine": lambda frame: frame["sped"]}, "did you mean 'speed'"),
        ({"kill": lambda frame: frame["speed"]}, "another name"),
        ({"mine": 3}, "must be a function"),
    ],
)
def test_invalid_reward_is_refused_without_leaving_a_run(rewards, message):
    with pytest.raises(UserError, match=message):
        train(create_small_config(steps=1, rewards=rewards, out="run"))

    assert not Path("run").exists()
