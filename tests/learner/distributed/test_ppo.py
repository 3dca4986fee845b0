"""The driver's state and gradients, compared with those of its two workers."""

import numpy as np
import pytest
from support.ray_cluster import run_scenario

MINIBATCH_SIZE = 512


@pytest.fixture(scope="module")
def observations(tmp_path_factory):
    return run_scenario(tmp_path_factory, "ppo_internals")


def test_driver_rates_the_policy_from_worker_episodes(observations):
    assert "rating" in observations["metric_names"]


def test_each_worker_reports_metrics(observations):
    assert observations["reporting_workers"] == [0, 1]


def test_workers_receive_each_past_policy_once(observations):
    assert observations["past_policy_counts"] == [3, 3]  # one from each of three iterations


def test_workers_play_the_planned_tasks(observations):
    assert observations["played_task_indices"] == [observations["planned_task_indices"]] * 2


def test_workers_share_the_value_normalizer_of_the_driver(observations):
    assert observations["worker_value_normalizers"] == [observations["driver_value_normalizer"]] * 2


def test_every_sample_is_trained_on_once(observations):
    assert observations["trained_sample_count"] == sum(observations["collected_sample_counts"])


def test_summed_moments_equal_those_of_all_samples(observations):
    np.testing.assert_allclose(
        observations["summed_target_moments"], observations["joint_target_moments"], rtol=1e-6
    )


def test_workers_play_different_episodes(observations):
    assert not observations["has_equal_minibatches"]


def test_gradient_step_counts_the_samples_of_both_workers(observations):
    assert observations["summed_sample_count"] == observations["joint_sample_count"]
    assert observations["summed_sample_count"] > MINIBATCH_SIZE


def test_summed_gradient_equals_that_of_the_joint_minibatch(observations):
    assert min(observations["joint_gradient_magnitudes"]) > 1e-4
    assert max(observations["mean_gradient_errors"]) < 2e-6


def test_stuck_worker_is_dropped_although_it_answers_heartbeats(observations):
    assert observations["is_stuck_worker_dropped"]


def test_iteration_completes_without_a_stuck_worker(observations):
    assert observations["reporting_workers_while_first_is_stuck"] == [1]


def test_closing_the_learner_leaves_no_process_running(observations):
    assert observations["leftover_processes"] == []
