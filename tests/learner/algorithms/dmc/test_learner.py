import numpy as np
import pytest
from support.off_policy import create_dmc_config, create_dmc_factory
from support.training import DEVICES

from furball.core import UserError, evaluate, load_policy
from furball.core.evaluation.diagnosis import diagnose_run
from furball.core.evaluation.turn_based import compute_fitness
from furball.core.storage.metrics import read_metrics
from furball.learner import TrainConfig, train
from furball.learner.algorithms.dmc.executor import ThreadExecutor

TRAINED_MIN_WIN_RATE = 0.42  # against the planner


class RecordingExecutor(ThreadExecutor):
    def __init__(self, actor):
        super().__init__(actor, thread_count=1)
        self.requests = []

    def submit_request(self, request):
        self.requests.append(request)
        return super().submit_request(request)


def test_requests_run_ahead_of_the_updates_by_the_queue_length():
    factory = create_dmc_factory(queue=3)
    executor = RecordingExecutor(factory.create_actor())
    learner = factory.create_learner(executor, factory.create_dmc())
    weights_by_iteration = []

    for _ in range(5):
        weights_by_iteration.append(learner.export_policy().arrays)
        learner.run_iteration(0)

    # The first iteration fills the queue, and each later one adds a rollout.
    expected_weights = [weights_by_iteration[index] for index in (0, 0, 0, 1, 2, 3, 4)]
    np.testing.assert_equal([request.weights for request in executor.requests], expected_weights)


@pytest.mark.parametrize("device", DEVICES)
def test_resumed_run_equals_an_uninterrupted_one_at_any_thread_count(device):
    config = create_dmc_config(schedule="constant", queue=2, device=device)
    uninterrupted_run = train(config.replace_settings(steps=9000, threads=1))
    resumed_run = train(config.replace_settings(steps=4000, threads=2))

    train(TrainConfig("doudizhu", out=resumed_run, resume=True, steps=9000))

    resumed_arrays = load_policy(resumed_run).arrays
    tolerance = 0 if device == "cpu" else 1e-3
    for name, expected_array in load_policy(uninterrupted_run).arrays.items():
        np.testing.assert_allclose(resumed_arrays[name], expected_array, atol=tolerance)


@pytest.fixture(scope="module", params=DEVICES)
def trained_run(request, tmp_path_factory):
    config = TrainConfig(
        "doudizhu",
        steps=400_000,
        width=64,
        rollout=8192,
        minibatch=1024,
        device=request.param,
        out=tmp_path_factory.mktemp("dmc") / "run",
    )
    return train(config)


def test_self_play_raises_the_win_rate(trained_run):
    win_rates = [row["win_rate"] for row in read_metrics(trained_run) if "win_rate" in row]

    assert win_rates[0] < 0.35
    assert evaluate("doudizhu", trained_run)["wp"] > TRAINED_MIN_WIN_RATE


def test_improving_run_is_diagnosed_as_learning(trained_run):
    assert diagnose_run(trained_run)[0]["verdict"] == "learning"


def test_fitness_averages_over_baselines_as_well_as_past_policies(trained_run):
    result = compute_fitness("doudizhu", str(trained_run), 200, seed=0, thread_count=None)

    opponent_labels = list(result["pool"])
    assert opponent_labels[:2] == ["random", "planner"]
    assert [label.startswith("@") for label in opponent_labels[2:]] == [True] * 3
    assert result["fitness"] == pytest.approx(np.mean(list(result["pool"].values())))


def test_init_keeps_the_weights_under_a_new_objective(trained_run):
    config = TrainConfig(
        "doudizhu",
        init=str(trained_run),
        objective="adp",
        steps=1,
        rollout=64,
        learning_rate=1e-9,
        muon_learning_rate=1e-9,
    )

    run_directory = train(config)

    assert load_policy(run_directory).objective == "adp"
    assert evaluate("doudizhu", run_directory)["wp"] > TRAINED_MIN_WIN_RATE


@pytest.mark.parametrize(
    ("game", "settings", "expected_message"),
    [
        ("doudizhu", {"algo": "ppo"}, "trained only by dmc"),
        ("spread", {"algo": "dmc"}, "trains only doudizhu"),
        ("doudizhu", {"ent_coef": 0.1}, "does not use ent_coef"),
        ("air", {"objective": "adp"}, "does not use objective"),
        ("doudizhu", {"init": "planner"}, "scripted"),
        ("doudizhu", {"init": "champion", "width": 7, "steps": 1}, "--init decides width"),
        ("doudizhu", {"opponent": "self"}, "always trains by self-play"),
        ("doudizhu", {"opponent": "ace"}, "unknown policy"),
    ],
)
def test_incompatible_settings_are_rejected(game, settings, expected_message):
    with pytest.raises(UserError, match=expected_message):
        train(TrainConfig(game, **settings))
