"""Runs of release 0.1.0 on envs whose spaces it converted wrongly."""

import pytest
from support.format1 import extract_archive
from support.record_format1 import REFUSED_RUNS

from furball.core import UserError, evaluate
from furball.learner import TrainConfig, train

CAUSE = "dropped Dict keys .* own Box.*train it again"


@pytest.fixture(params=REFUSED_RUNS)
def game(request):
    extract_archive(f"runs/{request.param}")
    return REFUSED_RUNS[request.param][0]


def test_the_policy_is_refused_with_the_cause(game):
    with pytest.raises(UserError, match=CAUSE):
        evaluate(game, "run", games=2)


def test_resuming_is_refused_with_the_cause(game):
    with pytest.raises(UserError, match=CAUSE):
        train(TrainConfig(game, out="run", resume=True, steps=2000))
