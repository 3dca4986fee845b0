"""Scenarios that each start one Ray cluster, and record observations for the tests to assert on.

`ray_cluster.py` runs this script as process 1 of namespaces whose only network is loopback.
"""

import contextlib
import fcntl
import json
import os
import signal
import socket
import struct
import subprocess
import sys
import tempfile
import threading
import time
from dataclasses import astuple
from pathlib import Path

import numpy as np
import psutil

from furball.core import UserError, evaluate, load_policy
from furball.core.storage.metrics import read_metrics
from furball.learner import TrainConfig, train
from furball.learner.distributed.connection import connect_to_cluster, prepare_private_environment

RUN_DIRECTORY = Path("run")
TRAIN_COMMAND = [sys.executable, "-m", "furball", "train"]
SIOCSIFFLAGS = 0x8914
IFF_UP = 1

_observations = {}


def record_observations(**values):
    _observations.update(values)
    Path("observations.json").write_text(json.dumps(_observations), encoding="utf-8")


def wait_until(condition, timeout_seconds=120):
    """Return the first true result of `condition`."""
    deadline = time.monotonic() + timeout_seconds
    while time.monotonic() < deadline:
        result = condition()
        if result:
            return result
        time.sleep(0.1)
    raise TimeoutError(f"timed out after {timeout_seconds} s; worker events: {read_events()}")


def read_events(event_name=None):
    """Return the complete rows of `workers.jsonl`, or only those of one event."""
    log_path = RUN_DIRECTORY / "workers.jsonl"
    if not log_path.exists():
        return []
    *complete_lines, _ = log_path.read_text(encoding="utf-8").split("\n")
    rows = [json.loads(line) for line in complete_lines]
    return [row for row in rows if event_name in (None, row["event"])]


def list_processes():
    """Return the command line of each live process, by PID."""
    return {
        process.pid: process.info["cmdline"]
        for process in psutil.process_iter(["status", "cmdline"])
        if process.info["status"] != "zombie"
    }


def list_surviving_processes(pids, timeout_seconds=120):
    """Wait for `pids` to exit, and return the command lines of those that do not."""
    with contextlib.suppress(TimeoutError):
        wait_until(lambda: list_processes().keys().isdisjoint(pids), timeout_seconds)
    return [command for pid, command in list_processes().items() if pid in pids]


def wait_for_metrics_row(worker_count):
    """Return the next row of metrics to which `worker_count` workers contributed."""
    old_row_count = len(read_metrics(RUN_DIRECTORY))

    def find_row():
        new_rows = read_metrics(RUN_DIRECTORY)[old_row_count:]
        return next((row for row in new_rows if row["workers"] == worker_count), None)

    return wait_until(find_row)


def count_joined_nodes():
    return len({row["node"] for row in read_events("joined")})


def run_default_cluster(*tracer_command):
    """Train from the command line on a private cluster, under `tracer_command`."""
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    flags = ["spread", "--workers", "2", "--steps", "150000", "--out", RUN_DIRECTORY]
    subprocess.run([*tracer_command, *TRAIN_COMMAND, *flags], check=True)
    record_observations(
        worker_counts=[row["workers"] for row in read_metrics(RUN_DIRECTORY)],
        dropped_events=read_events("dropped"),
        tensorboard_tags={
            name: EventAccumulator(str(RUN_DIRECTORY / name)).Reload().Tags()["scalars"]
            for name in (".", "workers/0", "workers/1")
        },
    )


def run_failures():
    """Train on a cluster of two nodes, while workers, a node and the driver fail."""
    with tempfile.TemporaryDirectory() as home_directory:
        os.environ.update(prepare_private_environment(Path(home_directory)))
        os.environ["RAY_TMPDIR"] = home_directory
        from ray.cluster_utils import Cluster

        head_arguments = {"num_cpus": 1, "include_dashboard": False}
        cluster = Cluster(initialize_head=True, head_node_args=head_arguments)
        try:
            second_node = cluster.add_node(num_cpus=1)
            command = [*TRAIN_COMMAND, "spread", "--out", RUN_DIRECTORY]
            address_flags = ["--ray-address", cluster.address]
            settings = "--workers 2 --worker-timeout 6 --minutes 3 --rollout 6000 --width 32"
            driver = subprocess.Popen([*command, *address_flags, *settings.split()])
            wait_for_metrics_row(worker_count=2)
            record_observations(initial_node_count=count_joined_nodes())
            record_observations(killed_worker=signal_newest_worker(signal.SIGKILL))
            record_observations(stopped_worker=signal_newest_worker(signal.SIGSTOP))
            replace_node(cluster, second_node)
            kill_driver(driver)
            resume_run([*command, "--resume"], address_flags)
        finally:
            cluster.shutdown()


def signal_newest_worker(signal_number):
    pid = read_events("joined")[-1]["pid"]
    os.kill(pid, signal_number)
    drops = wait_until(lambda: [row for row in read_events("dropped") if row.get("pid") == pid])
    wait_until(lambda: read_events()[-1]["event"] == "joined")
    return {
        "drop_causes": [row["cause"] for row in drops],
        "worker_count_afterward": wait_for_metrics_row(worker_count=2)["workers"],
        "surviving_processes": list_surviving_processes({pid}),
    }


def replace_node(cluster, node):
    drop_count = len(read_events("dropped"))
    cluster.remove_node(node, allow_graceful=False)
    wait_until(lambda: len(read_events("dropped")) == drop_count + 1)
    record_observations(worker_count_without_node=wait_for_metrics_row(worker_count=1)["workers"])
    cluster.add_node(num_cpus=1)
    wait_for_metrics_row(worker_count=2)
    record_observations(node_count_after_adding=count_joined_nodes())


def kill_driver(driver):
    wait_until(lambda: list((RUN_DIRECTORY / "checkpoints").glob("*")))
    wait_for_metrics_row(worker_count=2)  # the checkpoint is written just after that policy
    driver.kill()
    driver.wait()
    worker_pids = {row["pid"] for row in read_events("joined")}
    record_observations(workers_surviving_driver=list_surviving_processes(worker_pids))


def resume_run(resume_command, address_flags):
    record_observations(exit_status_without_address=subprocess.call(resume_command))
    join_count = len(read_events("joined"))
    driver = subprocess.Popen([*resume_command, *address_flags])
    wait_until(lambda: len(read_events("joined")) == join_count + 2)
    wait_for_metrics_row(worker_count=2)
    driver.terminate()
    record_observations(exit_status_after_sigterm=driver.wait())
    rows = read_metrics(RUN_DIRECTORY)
    mean_returns = [row["mean_return"] for row in rows if "mean_return" in row]
    record_observations(
        logged_steps=[row["steps"] for row in rows],
        return_gain=mean_returns[-1] - mean_returns[0],
        total_drop_count=len(read_events("dropped")),
    )


def run_ppo_internals():
    """Compare the driver with two workers, in MAPPO against air's league."""
    from furball.learner.config.resolve import resolve_config
    from furball.learner.factory import create_learner

    config = TrainConfig(
        algo="mappo",
        workers=2,
        threads=1,
        width=32,
        rollout=6144,
        minibatch=512,
        start_stage=8,
        snapshots=1000,  # so that each iteration adds a past policy
        precision="float32",
        steps=10**6,
    )
    with create_learner(resolve_config(config)) as learner:
        observe_synchronization(learner)
        observe_gradients(learner, progress=0.03)
        observe_stuck_worker(learner, progress=0.04)


def inspect_workers(learner, function):
    """Return `function(PPOWorker)` from each worker."""
    pool = learner.worker_pool
    return list(pool.gather_results(pool.submit_calls(pool.get_ready_workers(), function)).values())


def observe_synchronization(learner):
    for progress in (0, 0.01, 0.02):
        result = learner.run_iteration(progress)
    record_observations(
        metric_names=list(result.metrics),
        reporting_workers=sorted(result.worker_metrics),
        past_policy_counts=inspect_workers(
            learner, lambda worker: len(worker.league_pool.past_policies)
        ),
        driver_value_normalizer=learner.ppo.value_normalizer.state_dict(),
        worker_value_normalizers=inspect_workers(
            learner, lambda worker: worker.ppo.value_normalizer.state_dict()
        ),
        trained_sample_count=result.sample_count,
        collected_sample_counts=inspect_workers(
            learner, lambda worker: int(worker.batch.is_valid.sum())
        ),
    )


def concatenate_batches(first, second):
    """Concatenate the tensors of two `TrainBatch`es."""
    import torch

    from furball.learner.common.tensors import iterate_leaves, map_tensors

    second_tensors = (leaf for leaf in iterate_leaves(second) if isinstance(leaf, torch.Tensor))
    return map_tensors(lambda tensor: torch.cat([tensor, next(second_tensors)]), first)


def observe_gradients(learner, progress):
    from furball.learner.common.statistics import compute_moments

    plan = learner.coordinator.plan_rollout(progress)
    hyperparameters = learner.coordinator.get_hyperparameters(progress)
    rollouts = learner.collect_rollouts(plan, hyperparameters)
    first_rollout, second_rollout = rollouts.values()
    moments = first_rollout.moments + second_rollout.moments
    all_samples = concatenate_batches(*inspect_workers(learner, lambda worker: worker.batch))
    record_observations(
        planned_task_indices=plan.task_indices,
        played_task_indices=[
            [result.task_index for result in rollout.episodes] for rollout in rollouts.values()
        ],
        summed_target_moments=astuple(moments.value_target),
        joint_target_moments=astuple(
            compute_moments(all_samples.value_target, all_samples.is_valid)
        ),
    )

    workers = list(rollouts)
    learner.gather_gradients(workers, moments)  # after which each worker holds its second minibatch
    first, second = inspect_workers(learner, lambda worker: worker.next_minibatch)
    summed = learner.sum_gradients(learner.gather_gradients(workers, moments))
    joint = learner.ppo.compute_gradients(concatenate_batches(first, second), hyperparameters)
    gradient_pairs = zip(summed.gradients, joint.gradients, strict=True)
    record_observations(
        has_equal_minibatches=first.inputs.obs.equal(second.inputs.obs),
        summed_sample_count=summed.sample_count.item(),
        joint_sample_count=joint.sample_count.item(),
        mean_gradient_errors=[
            ((actual - expected).abs().max() / joint.sample_count).item()
            for actual, expected in gradient_pairs
        ],
        joint_gradient_magnitudes=[gradient.abs().max().item() for gradient in joint.gradients],
    )


def observe_stuck_worker(learner, progress):
    pool = learner.worker_pool
    pool.timeout_seconds = 3
    stuck_worker, _ = pool.get_ready_workers()
    pool.submit_calls([stuck_worker], lambda worker: time.sleep(600))
    result = learner.run_iteration(progress)
    record_observations(
        is_stuck_worker_dropped=stuck_worker.is_dropped,
        reporting_workers_while_first_is_stuck=list(result.worker_metrics),
    )


def run_other_learners():
    """Train DMC, MADDPG, on AirSim, and with a failing reward, all on one cluster."""
    with connect_to_cluster(address=None, cpu_count=2):
        observe_dmc()
        observe_maddpg()
        observe_simulators()
        observe_failing_workers()
        observe_interrupts_without_workers()


def observe_dmc():
    config = TrainConfig(
        "doudizhu", width=32, rollout=1024, minibatch=512, steps=6000, queue=2, threads=1
    )
    local_arrays = load_policy(train(config)).arrays
    remote_arrays = load_policy(train(config.replace_settings(workers=1))).arrays
    record_observations(
        differing_dmc_arrays=[
            name
            for name, array in local_arrays.items()
            if not np.array_equal(array, remote_arrays[name])
        ]
    )


def observe_maddpg():
    config = TrainConfig(
        "tag",
        {"continuous": True},
        algo="maddpg",
        opponent="random",
        prioritized_replay_alpha=0.6,
        workers=2,
        threads=1,
        steps=400_000,
        rollout=256,
        minibatch=256,
    )
    run_directory = train(config)
    record_observations(
        maddpg_worker_count=read_metrics(run_directory)[-1]["workers"],
        maddpg_catches=evaluate("tag", run_directory, continuous=True)["catches"],
        random_catches=evaluate("tag", "random", continuous=True)["catches"],
    )
    train(TrainConfig("tag", out=run_directory, resume=True, workers=0, steps=410_000))
    record_observations(row_after_local_resume=read_metrics(run_directory)[-1])


def observe_simulators():
    from furball.core.drones.airsim import settings
    from support.airsim_server import AirSimServer

    with AirSimServer(settings(2)) as first, AirSimServer(settings(2)) as second:
        options = {"drones": 2, "airsim": f"{first.address}, {second.address}"}
        train(
            TrainConfig(
                "drones", options, init="champion", workers=2, threads=1, horizon=8, steps=64
            )
        )
    record_observations(
        simulator_step_counts=[
            server.call_counts["simContinueForTime"] for server in (first, second)
        ],
        simulator_paused_states=[server.is_paused for server in (first, second)],
    )


def observe_failing_workers():
    def raise_error(frame):
        raise ZeroDivisionError(f"home={Path.home()};")

    rewards = {"failing": raise_error}
    try:
        train(TrainConfig("spread", rewards=rewards, workers=1, threads=1, steps=1))
    except UserError as error:
        record_observations(failing_worker_error=str(error), driver_home=str(Path.home()))


def observe_interrupts_without_workers():
    """Send one SIGINT while the pool waits for a worker that needs more CPUs than there are."""
    from furball.learner.common.interrupts import defer_interrupts
    from furball.learner.config.resolve import resolve_config
    from furball.learner.factory import create_learner

    signal.signal(signal.SIGINT, signal.default_int_handler)  # background jobs start ignoring it
    config = resolve_config(TrainConfig("spread", workers=1, threads=3, steps=1))
    interrupt_names = []
    for context in (contextlib.nullcontext(), defer_interrupts()):  # before and during a run
        threading.Timer(1, os.kill, (os.getpid(), signal.SIGINT)).start()
        try:
            with context, create_learner(config):
                pass
        except KeyboardInterrupt as error:
            interrupt_names.append(type(error).__name__)
    record_observations(interrupt_names=interrupt_names)


SCENARIOS = {
    "default_cluster": run_default_cluster,
    "failures": run_failures,
    "ppo_internals": run_ppo_internals,
    "other_learners": run_other_learners,
}


def main(scenario_name, *arguments):
    assert os.getpid() == 1, "this script must run in its own PID namespace"
    interface_names = [name for _, name in socket.if_nameindex()]
    assert interface_names == ["lo"], "this script must run in its own network namespace"
    with socket.socket() as control_socket:
        fcntl.ioctl(control_socket, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
    SCENARIOS[scenario_name](*arguments)
    with contextlib.suppress(TimeoutError):
        wait_until(lambda: len(list_processes()) == 1, timeout_seconds=30)
    leftover_processes = [command for pid, command in list_processes().items() if pid != 1]
    record_observations(leftover_processes=leftover_processes)


if __name__ == "__main__":
    main(*sys.argv[1:])
