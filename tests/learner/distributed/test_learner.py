"""Complete runs with workers, which share one Ray cluster."""

import re

import pytest
from support.ray_cluster import run_scenario


@pytest.fixture(scope="module")
def observations(tmp_path_factory):
    return run_scenario(tmp_path_factory, "other_learners")


def test_dmc_with_one_worker_equals_local_dmc(observations):
    assert observations["differing_dmc_arrays"] == []


def test_maddpg_uses_all_workers(observations):
    assert observations["maddpg_worker_count"] == 2


def test_maddpg_learns_from_worker_transitions(observations):
    assert observations["maddpg_catches"] > 2 * observations["random_catches"]


def test_distributed_run_resumes_without_workers(observations):
    last_row = observations["row_after_local_resume"]

    assert last_row["steps"] >= 410_000
    assert "workers" not in last_row


def test_each_worker_steps_its_own_simulator(observations):
    # 64 samples are 16 steps of 2 drones in each of 2 simulators.
    assert observations["simulator_step_counts"] == [16, 16]


def test_repeated_worker_failure_ends_the_run_with_its_cause(observations):
    assert re.search(r"keeps failing.*ZeroDivisionError", observations["failing_worker_error"])


def test_simulators_are_unpaused_after_the_run(observations):
    assert observations["simulator_paused_states"] == [False, False]


def test_private_workers_have_the_home_directory_of_the_driver(observations):
    assert f"home={observations['driver_home']};" in observations["failing_worker_error"]


def test_one_interrupt_ends_the_wait_for_a_worker(observations):
    assert observations["interrupt_names"] == ["KeyboardInterrupt", "IterationInterrupted"]


def test_disconnecting_leaves_no_process_running(observations):
    assert observations["leftover_processes"] == []
