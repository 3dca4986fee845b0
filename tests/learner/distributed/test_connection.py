"""The private Ray cluster, which a run starts by default."""

import re
import shutil

import pytest
from support.ray_cluster import run_scenario

from furball.core import UserError
from furball.learner import TrainConfig, train

LOOPBACK_ADDRESSES = {"127.0.0.1", "::1", "::ffff:127.0.0.1"}
TRACER_COMMAND = "strace -f -qq --seccomp-bpf -e trace=bind,connect,sendto,sendmmsg -o trace"


@pytest.fixture(scope="module")
def observations(tmp_path_factory):
    if not shutil.which("strace"):
        pytest.skip("requires strace")
    return run_scenario(tmp_path_factory, "default_cluster", *TRACER_COMMAND.split())


def test_default_run_uses_only_loopback_addresses(observations):
    assert observations["worker_counts"]  # the run finished
    trace = (observations.directory / "trace").read_text(encoding="utf-8", errors="replace")

    addresses = re.findall(r'inet_(?:addr\(|pton\(AF_INET6, )"(.*?)"', trace)

    assert len(addresses) > 10
    assert set(addresses) <= LOOPBACK_ADDRESSES


def test_all_workers_contribute_to_every_row(observations):
    assert set(observations["worker_counts"]) == {2}


def test_healthy_workers_are_not_dropped(observations):
    assert observations["dropped_events"] == []


@pytest.mark.parametrize("events_directory", [".", "workers/0", "workers/1"])
def test_tensorboard_has_merged_as_well_as_per_worker_metrics(observations, events_directory):
    assert {"policy_loss", "mean_return"} <= set(observations["tensorboard_tags"][events_directory])


def test_private_cluster_ends_with_the_run(observations):
    assert observations["leftover_processes"] == []


@pytest.mark.parametrize(
    ("settings", "expected_message"),
    [
        ({"ray_address": "auto"}, "requires --workers"),
        ({"workers": -1}, "workers"),
        ({"game": "drones", "options": {"airsim": "a:1, a:1"}, "workers": 2}, "separate simulator"),
    ],
)
def test_invalid_worker_settings_are_rejected_before_ray_starts(settings, expected_message):
    with pytest.raises(UserError, match=expected_message):
        train(TrainConfig(**settings))


def test_missing_extra_error_names_the_package_to_install(monkeypatch):
    monkeypatch.setattr("furball.core.common.errors.find_spec", lambda name: None)

    with pytest.raises(UserError, match="pip install ray"):
        train(TrainConfig("spread", workers=1))
