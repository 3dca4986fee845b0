import pytest

from furball.core import UserError
from furball.core.registry import find_game
from furball.core.storage.run_directory import read_config
from furball.learner import TrainConfig, device_selection, memory_estimate, train
from furball.learner.config.resolve import resolve_config
from furball.learner.device_selection import select_device, select_resumed_device

GB = 2**30
CPU_SIZES = (196_608, 8192)
GPU_SIZES = (3_145_728, 65_536)


@pytest.fixture(autouse=True)
def simulate_gpu(monkeypatch):
    """Return a function that sets the free memory of the simulated GPU, which starts at 80 GB."""

    def set_free_bytes(free_bytes):
        for module in (device_selection, memory_estimate):
            monkeypatch.setattr(module, "get_free_device_bytes", lambda device: free_bytes)

    monkeypatch.setattr(device_selection, "find_cuda_problem", lambda: None)
    monkeypatch.setattr(memory_estimate, "resolve_cuda_device", lambda name: name)
    set_free_bytes(80 * GB)
    return set_free_bytes


def select_config(device="auto", **settings):
    config = TrainConfig(device=device, **settings)
    return select_device(resolve_config(config), set(config.get_explicit_settings()))


def get_selection(config):
    return config.run.device, config.ppo.rollout, config.ppo.minibatch


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, ("cuda", *GPU_SIZES)),
        ({"device": "cpu"}, ("cpu", *CPU_SIZES)),
        ({"steps": 1_000_000}, ("cpu", *CPU_SIZES)),
        ({"steps": 1_000_000, "device": "cuda"}, ("cuda", *CPU_SIZES)),
        ({"steps": 400_000_000}, ("cuda", 786_432, 32_768)),
        ({"rollout": 4096}, ("cpu", 4096, 8192)),
        ({"rollout": 500_000}, ("cuda", 500_000, 8192)),
        ({"minibatch": 20_000}, ("cuda", 3_145_728, 20_000)),
        ({"workers": 2}, ("cpu", *CPU_SIZES)),
        ({"rewards": {"mine": lambda frame: 0}}, ("cpu", *CPU_SIZES)),
        ({"rewards": {"mine": lambda frame: 0}, "device": "cuda"}, ("cuda", *CPU_SIZES)),
    ],
)
def test_device_and_batch_sizes_follow_the_settings(settings, expected):
    assert get_selection(select_config(**settings)) == expected


@pytest.mark.parametrize("game", ["prey", "doudizhu"])
def test_off_policy_algorithms_stay_on_the_cpu(game):
    assert select_config(game=game).run.device == "cpu"


def test_default_device_is_the_cpu_even_with_a_gpu():
    config = select_device(resolve_config(TrainConfig()), explicit_names=set())

    assert get_selection(config) == ("cpu", *CPU_SIZES)


def test_auto_is_the_cpu_without_a_gpu(monkeypatch):
    monkeypatch.setattr(device_selection, "find_cuda_problem", lambda: "no GPU")

    assert get_selection(select_config()) == ("cpu", *CPU_SIZES)


def test_default_rollout_shrinks_to_fit_the_free_memory(simulate_gpu):
    simulate_gpu(6 * GB)

    assert get_selection(select_config()) == ("cuda", 786_432, 32_768)


def test_given_rollout_that_cannot_fit_is_refused(simulate_gpu):
    simulate_gpu(6 * GB)
    config = select_config(device="cuda", rollout=8_000_000)

    with pytest.raises(UserError, match=r"6\.0 GB is free; lower --rollout"):
        memory_estimate.check_device_memory(config, find_game("air"))


@pytest.mark.parametrize(
    ("stored_sizes", "stored_device", "device", "expected_sizes"),
    [
        (CPU_SIZES, "cpu", "cuda", GPU_SIZES),
        (GPU_SIZES, "cuda", "cpu", CPU_SIZES),
        (CPU_SIZES, "cuda", "cuda", CPU_SIZES),
        ((100_000, 8192), "cpu", "cuda", (100_000, 8192)),
    ],
)
def test_only_default_sizes_follow_a_new_device(
    stored_sizes, stored_device, device, expected_sizes
):
    rollout, minibatch = stored_sizes
    config = resolve_config(TrainConfig(device=device, rollout=rollout, minibatch=minibatch))

    assert get_selection(select_resumed_device(config, stored_device)) == (device, *expected_sizes)


def test_auto_that_selects_the_stored_device_keeps_the_sizes():
    config = resolve_config(
        TrainConfig(device="auto", steps=10**6, rollout=393_216, minibatch=16_384)
    )

    assert get_selection(select_resumed_device(config, "cpu")) == ("cpu", 393_216, 16_384)


def test_run_stores_the_selected_device():
    run_directory = train(
        TrainConfig("spread", device="auto", steps=100, rollout=300, width=8, threads=1)
    )

    assert read_config(run_directory)["device"] == "cpu"
