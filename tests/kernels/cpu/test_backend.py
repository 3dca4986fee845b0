import numpy as np
import pytest

from furball.kernels.actions import BITS_PER_HEAD, pack_actions
from furball.kernels.backend import streaming_kernel
from furball.kernels.cpu import backend as cpu_backend
from furball.kernels.cpu.backend import CpuBackend
from furball.kernels.cpu.prefetch import end_phase
from furball.kernels.cpu.threads import clamp_thread_count
from furball.kernels.jit import jit_inline
from furball.kernels.lanes import get_byte_range
from furball.kernels.records import LANES, count_blocks

ENV_COUNT = 5 * LANES + 3  # the last block is partial
HEADS = (3, 5)


@pytest.fixture(params=[1, 2])
def backend(request):
    return CpuBackend(clamp_thread_count(request.param))


def pack_batch(backend, actions):
    packed = backend.allocate_array((count_blocks(ENV_COUNT), 1, LANES), np.int32)
    invalid_flag = np.zeros(1, np.int32)
    arguments = (actions.view(np.int32), HEADS, packed, invalid_flag)
    backend.launch_kernel(pack_actions, len(packed), *arguments)
    return packed.ravel()[:ENV_COUNT], bool(invalid_flag[0])


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_block_kernel_processes_every_env(backend, dtype):
    actions = np.random.default_rng(0).integers(0, HEADS, (ENV_COUNT, 1, 2), dtype)

    packed, has_invalid_choice = pack_batch(backend, actions)

    np.testing.assert_array_equal(packed, actions[:, 0, 0] | actions[:, 0, 1] << BITS_PER_HEAD)
    assert not has_invalid_choice


@pytest.mark.parametrize("choice", [-1, 5, 2**32 + 1])
def test_out_of_range_choice_is_flagged(backend, choice):
    actions = np.zeros((ENV_COUNT, 1, 2), np.int64)
    actions[-1, 0, 1] = choice

    packed, has_invalid_choice = pack_batch(backend, actions)

    assert has_invalid_choice
    assert not packed.any()


@jit_inline
def list_prefetch_ranges(block_index, offsets):
    return (get_byte_range(offsets),)


@streaming_kernel(list_prefetch_ranges)
def write_block_index(block, rows, prefetch, offsets):
    end_phase(prefetch, 0, 0, 1)
    rows[:] = block.index + offsets[0]


@pytest.mark.parametrize("min_staged_agents", [1, 10**9], ids=["staged", "direct"])
def test_streaming_kernel_fills_the_output(backend, monkeypatch, min_staged_agents):
    monkeypatch.setattr(cpu_backend, "MIN_STAGED_AGENTS", min_staged_agents)
    output = backend.allocate_array((ENV_COUNT, 2, 3), np.float32)
    stream = backend.create_output_stream(output)

    backend.launch_kernel(write_block_index, count_blocks(ENV_COUNT), stream, np.array([10]))

    expected = np.arange(ENV_COUNT)[:, None, None] // LANES + 10
    np.testing.assert_array_equal(output, np.broadcast_to(expected, output.shape))
