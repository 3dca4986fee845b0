import numpy as np
import pytest
from support.off_policy import DDPG_VARIANTS, create_ddpg_config

from furball.core import evaluate, load_policy
from furball.core.storage.metrics import read_metrics
from furball.learner import TrainConfig, train
from furball.learner.algorithms.ddpg.learner import DDPGLearner


@pytest.mark.parametrize("overrides", DDPG_VARIANTS, ids=str)
def test_resumed_run_is_bit_identical(overrides, monkeypatch):
    uninterrupted_run = train(create_ddpg_config(out="uninterrupted", **overrides))
    run_iteration = DDPGLearner.run_iteration

    def interrupt_halfway(learner, progress):
        if progress > 0.5:
            raise KeyboardInterrupt
        return run_iteration(learner, progress)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(DDPGLearner, "run_iteration", interrupt_halfway)
        train(create_ddpg_config(out="resumed", **overrides))

    resumed_run = train(create_ddpg_config(out="resumed", resume=True, **overrides))

    np.testing.assert_equal(load_policy(resumed_run).arrays, load_policy(uninterrupted_run).arrays)


def test_maddpg_learns_to_capture_prey_in_pairs():
    run_directory = train(TrainConfig("prey", steps=3_000_000, threads=1))

    result = evaluate("prey", run_directory)

    assert result["captured"] > 0.9
    assert result["mean_return"] > 1


def test_ddpg_learns_continuous_actions():
    config = TrainConfig(
        "tag",
        {"continuous": True},
        algo="ddpg",
        opponent="random",
        threads=1,
        steps=400_000,
        rollout=256,
        minibatch=256,
    )

    trained_catches = evaluate("tag", train(config), continuous=True)["catches"]

    assert trained_catches > 3 * evaluate("tag", "random", continuous=True)["catches"]


def test_maddpg_trains_an_external_env_with_unlike_agents():
    game = "mpe2.simple_speaker_listener_v4:parallel_env"

    run_directory = train(create_ddpg_config(game=game, steps=600, rollout=8))

    assert "mean_q" in read_metrics(run_directory)[-1]
    assert load_policy(run_directory).roles == (0, 1)
