"""Failures of workers, of a node and of the driver, in one run on a cluster of two nodes."""

import numpy as np
import pytest
from support.ray_cluster import run_scenario

FAILED_WORKERS = ["killed_worker", "stopped_worker"]


@pytest.fixture(scope="module")
def observations(tmp_path_factory):
    return run_scenario(tmp_path_factory, "failures")


def test_workers_start_on_both_nodes(observations):
    assert observations["initial_node_count"] == 2


@pytest.mark.parametrize(
    ("worker_name", "expected_cause"),
    [("killed_worker", "died"), ("stopped_worker", "no progress")],
)
def test_failed_worker_is_logged_once_with_its_cause(observations, worker_name, expected_cause):
    (cause,) = observations[worker_name]["drop_causes"]

    assert expected_cause in cause


@pytest.mark.parametrize("worker_name", FAILED_WORKERS)
def test_failed_worker_is_replaced(observations, worker_name):
    assert observations[worker_name]["worker_count_afterward"] == 2


@pytest.mark.parametrize("worker_name", FAILED_WORKERS)
def test_failed_worker_process_is_terminated(observations, worker_name):
    assert observations[worker_name]["surviving_processes"] == []


def test_training_continues_after_a_node_is_lost(observations):
    assert observations["worker_count_without_node"] == 1


def test_queued_worker_joins_on_a_new_node(observations):
    assert observations["node_count_after_adding"] == 3  # the first two, and the new one


def test_only_failed_workers_are_dropped(observations):
    assert observations["total_drop_count"] == 3  # killed, stopped, and on the lost node


def test_workers_exit_when_the_driver_is_killed(observations):
    assert observations["workers_surviving_driver"] == []


def test_resuming_requires_the_cluster_address(observations):
    assert observations["exit_status_without_address"] == 2


def test_sigterm_stops_the_driver_cleanly(observations):
    assert observations["exit_status_after_sigterm"] == 0


def test_logged_steps_increase_across_a_resume(observations):
    assert (np.diff(observations["logged_steps"]) > 0).all()


def test_policy_improves_despite_failures(observations):
    assert observations["return_gain"] > 3


def test_failures_leave_no_process_running(observations):
    assert observations["leftover_processes"] == []
