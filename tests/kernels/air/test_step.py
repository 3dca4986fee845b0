"""Determinism, invariants, memory safety and compilation of the whole step."""

import pytest
from support.air_rollouts import (
    SCENARIO_OPTIONS,
    check_rollout_invariants,
    compute_rollout_checksum,
)
from support.child_python import CHECKED_BUILD, run_python

from furball.core import make
from furball.kernels.air.step import step_envs
from furball.kernels.cpu import backend


@pytest.fixture(scope="module")
def reference_checksum():
    return compute_rollout_checksum(env_count=3, thread_count=1)


@pytest.mark.parametrize(("env_count", "thread_count"), [(17, 1), (100, 2)])
def test_episodes_do_not_depend_on_batch_size(reference_checksum, env_count, thread_count):
    assert compute_rollout_checksum(env_count, thread_count) == reference_checksum


def test_episodes_depend_on_seed(reference_checksum):
    assert compute_rollout_checksum(env_count=3, seed=1) != reference_checksum


def test_episodes_do_not_depend_on_thread_count():
    expected = compute_rollout_checksum(100, thread_count=1, checked_env_count=100)

    assert compute_rollout_checksum(100, thread_count=2, checked_env_count=100) == expected


def test_spawned_process_plays_same_episodes(reference_checksum):
    code = (
        "import multiprocessing\n"
        "from support.air_rollouts import compute_rollout_checksum\n"
        "with multiprocessing.get_context('spawn').Pool(1) as pool:\n"
        "    print(pool.apply(compute_rollout_checksum, (40,)))"
    )

    assert int(run_python(code).stdout) == reference_checksum


@pytest.mark.parametrize("options", SCENARIO_OPTIONS, ids=str)
def test_invariants_hold_at_every_step(options):
    check_rollout_invariants(options)


def test_kernels_pass_bounds_checking():
    code = (
        "from support.air_rollouts import SCENARIO_OPTIONS, check_rollout_invariants\n"
        "for options in SCENARIO_OPTIONS:\n"
        "    check_rollout_invariants(options, thread_count=1)\n"
        "print('ok')"
    )

    assert run_python(code, **CHECKED_BUILD).stdout == "ok\n"


@pytest.mark.parametrize("env_count", [16, 70], ids=["one_block", "partial_last_block"])
def test_staging_observations_does_not_change_results(env_count, monkeypatch):
    expected = compute_rollout_checksum(env_count, checked_env_count=env_count)

    monkeypatch.setattr(backend, "MIN_STAGED_AGENTS", 1)

    for thread_count in (1, 2):
        actual = compute_rollout_checksum(env_count, thread_count, checked_env_count=env_count)
        assert actual == expected


def test_serial_launch_reuses_cached_compilation_of_parallel_launch(tmp_path):
    code = (
        "import numpy as np\n"
        "from furball.kernels.actions import pack_actions\n"
        "from furball.kernels.cpu.backend import CpuBackend\n"
        "actions = np.zeros((32, 1, 2), 'i4')\n"
        "packed = np.zeros((2, 1, 16), 'i4')\n"
        "flag = np.zeros(1, 'i4')\n"
        "CpuBackend({thread_count}).launch_kernel(pack_actions, 2, actions, (3, 3), packed, flag)"
    )
    variables = {"NUMBA_CACHE_DIR": str(tmp_path), "NUMBA_NUM_THREADS": "2"}

    parallel_process = run_python(code.format(thread_count=2), **variables)
    serial_process = run_python(code.format(thread_count=1), **variables)

    assert "Compiling kernels" in parallel_process.stderr
    assert "Compiling kernels" not in serial_process.stderr


def test_all_scenarios_share_one_compiled_signature():
    for options in SCENARIO_OPTIONS:
        make("air", 3, reward={"kill": 2}, **options).reset()

    assert len(backend._create_thread_loop(step_envs).dispatcher.signatures) == 1
