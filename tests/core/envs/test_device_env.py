"""Compares the CUDA backend with the CPU's. The device `cpu` runs its scalar code on the host."""

import copy
import pickle

import numpy as np
import pytest
import torch
from support.device_envs import (
    CASES,
    ENV_COUNT,
    SEED,
    create_env,
    create_pair,
    play_both,
    requires_gpu,
)
from support.training import DEVICES

from furball.core import UserError, load_policy, make
from furball.core.policies.kernel_policy import PolicyBuffers

GAMES = ["air", "spread", "tag", "prey", "micro", "drones"]  # each is also a key of CASES
SCRIPTED_CASES = [name for name, case in CASES.items() if case[2] not in ("champion", "random")]


def assert_arrays_match(actual, expected):
    """Each backend fuses other multiply-adds, so floats are equal only up to rounding."""
    assert actual.keys() == expected.keys()
    for name, expected_array in expected.items():
        actual_array = actual[name].cpu().numpy() if torch.is_tensor(actual[name]) else actual[name]
        if np.asarray(expected_array).dtype.kind == "f":
            np.testing.assert_allclose(actual_array, expected_array, 1e-3, 1e-3, err_msg=name)
        else:
            np.testing.assert_array_equal(actual_array, expected_array, err_msg=name)


@pytest.fixture(scope="module", params=DEVICES)
def device(request):
    return request.param


@pytest.mark.parametrize("case_name", CASES)
def test_trajectories_match_in_nearly_every_env(device, case_name):
    """A rounding difference can flip a comparison, after which that env plays another episode."""
    has_diverged = np.zeros(ENV_COUNT, bool)

    for cpu_step, device_step in play_both(*create_pair(device, case_name), step_count=200):
        for name in ("obs", "mask", "reward", "first", "winner"):
            actual = getattr(device_step, name).cpu().numpy()
            is_close = np.isclose(actual, getattr(cpu_step, name), rtol=1e-3, atol=1e-3)
            has_diverged |= ~is_close.reshape(ENV_COUNT, -1).all(axis=1)

    assert has_diverged.mean() < 0.15


@pytest.fixture(scope="module", params=GAMES)
def finished_pair(request, device):
    """Both envs, after each of their envs has finished an episode."""
    game, options, policy_name = CASES[request.param]
    if "time_limit" in options:
        options = options | {"time_limit": 5}
    cpu_env = make(game, ENV_COUNT, SEED, **options)
    device_env = create_env(device, game, **options)
    policy = load_policy(policy_name, game=game).fitted(cpu_env.layout)
    has_finished = np.zeros(ENV_COUNT, bool)
    for cpu_step, _ in play_both(cpu_env, device_env, policy, step_count=1000):
        has_finished |= cpu_step.terminated | cpu_step.truncated
        if has_finished.all():
            break
    return cpu_env, device_env


@pytest.mark.parametrize("final", [False, True])
def test_snapshot_matches(finished_pair, final):
    cpu_env, device_env = finished_pair

    assert_arrays_match(device_env.snapshot(35, final), cpu_env.snapshot(35, final))


@pytest.mark.parametrize("final", [False, True])
def test_entity_state_matches(finished_pair, final):
    cpu_env, device_env = finished_pair

    assert_arrays_match(device_env.state(final)._asdict(), cpu_env.state(final)._asdict())


def test_totals_match(finished_pair):
    cpu_env, device_env = finished_pair

    assert_arrays_match(device_env.totals([0, 36]), cpu_env.totals([0, 36]))


def test_frame_matches(finished_pair):
    cpu_env, device_env = finished_pair

    assert_arrays_match(dict(device_env.frame()), dict(cpu_env.frame()))


@pytest.mark.parametrize("case_name", ["air", "micro"])
def test_state_dict_of_the_cpu_loads_on_the_device(device, case_name):
    cpu_env, device_env, policy = create_pair(device, case_name)
    device_env.reset(seed=99)
    step = cpu_env.reset()
    for _ in range(10):
        step = cpu_env.step(policy.act(step.obs, step.mask, step.first))
    actions = policy.act(step.obs, step.mask, step.first)

    device_env.load_state_dict(cpu_env.state_dict())

    assert_arrays_match(device_env.step(actions)._asdict(), cpu_env.step(actions)._asdict())


@pytest.mark.parametrize("game", ["air", "spread"])
def test_reset_with_a_seed_restarts_that_seeds_episodes(device, game):
    env = create_env(device, game)
    expected = env.reset().obs.clone()
    env.reset()

    assert torch.equal(env.reset(seed=SEED).obs, expected)


@pytest.mark.parametrize("case_name", ["air", "drones"])
def test_shaping_scale_reaches_the_kernel(device, case_name):
    cpu_env, device_env, policy = create_pair(device, case_name)
    device_env.reset()
    for env in (cpu_env, device_env):
        env.set_shaping_scale(0.25)
        env.reset(seed=SEED)

    for cpu_step, device_step in play_both(cpu_env, device_env, policy, step_count=20):
        np.testing.assert_allclose(device_step.reward.cpu(), cpu_step.reward, atol=1e-6)


@pytest.mark.parametrize("case_name", SCRIPTED_CASES)
def test_scripted_policy_chooses_the_same_actions(device, case_name):
    cpu_env, device_env, policy = create_pair(device, case_name)
    *_, (step, _) = play_both(cpu_env, device_env, policy, step_count=100)
    row_count = step.alive.size
    obs = step.obs.reshape(row_count, -1)
    mask = step.mask.reshape(row_count, -1)
    hidden_state = np.zeros((row_count, policy.hidden_size), np.float32)
    noise = np.random.default_rng(0).random((row_count, policy.noise_size), np.float32)
    expected = policy.compute_actions(obs, mask, hidden_state.copy(), np.random.default_rng(0))
    arrays = PolicyBuffers(obs, mask, hidden_state, noise, np.zeros_like(expected))
    buffers = PolicyBuffers(*(torch.tensor(array, device=device) for array in arrays))

    policy.launch_kernel(device_env.backend, buffers)

    is_equal = np.isclose(buffers.actions.cpu(), expected, atol=1e-4)
    assert is_equal.mean() >= 0.99


@pytest.mark.parametrize(
    ("actions", "message"),
    [
        (torch.full((ENV_COUNT, 2, 6), 8), r"actions\[0, 0, 0\] is 8"),
        (torch.full((ENV_COUNT, 2, 6), 2**32), "is 4294967296"),
        (np.full((ENV_COUNT, 2, 6), -1), "is -1"),
        (torch.zeros((ENV_COUNT, 2, 6)), "must be integers"),
        (torch.zeros((ENV_COUNT, 6), dtype=torch.int32), "must have shape"),
    ],
)
def test_invalid_actions_are_refused(device, actions, message):
    env = create_env(device)
    env.reset()

    with pytest.raises(UserError, match=message):
        env.step(actions)


def test_unchecked_out_of_range_actions_affect_no_other_env(device):
    env = create_env(device)
    reference_env = create_env(device)
    actions = torch.zeros((ENV_COUNT, 2, 6), dtype=torch.int32, device=device)
    invalid_actions = actions.clone()
    invalid_actions[5] = 2**31 - 1
    env.reset()
    reference_env.reset()

    for _ in range(20):
        step = env.step_unchecked(invalid_actions)
        expected = reference_env.step_unchecked(actions)

    assert torch.equal(step.obs, expected.obs)  # air plays an invalid choice as the no-op


@pytest.mark.parametrize("case_name", [name for name in CASES if not name.startswith("air")])
def test_unchecked_extreme_actions_affect_only_their_envs(device, case_name):
    game, options, _ = CASES[case_name]
    env = create_env(device, game, **options)
    reference_env = create_env(device, game, **options)
    shape = (ENV_COUNT, len(env.team), len(env.heads))
    actions = torch.tensor(np.zeros(shape, env.layout.action_dtype), device=device)
    extreme_values = (np.nan, np.inf, -1e38) if env.layout.is_continuous else (2**31 - 1, -1, 99)
    extreme_actions = actions.clone()
    extreme_actions[:3] = actions.new_tensor(extreme_values)[:, None, None]
    env.reset()
    reference_env.reset()

    for _ in range(110):  # longer than any episode
        step = env.step_unchecked(extreme_actions)
        expected = reference_env.step_unchecked(actions)

    assert torch.equal(step.obs[3:], expected.obs[3:])


@requires_gpu
def test_cuda_graph_replays_the_step():
    env = create_env("cuda")
    reference_env = create_env("cuda")
    actions = torch.ones((ENV_COUNT, 2, 6), dtype=torch.int32, device="cuda")
    for warm_env in (env, reference_env):
        warm_env.reset()
        warm_env.step(actions)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        step = env.step(actions)

    for _ in range(30):
        graph.replay()
        expected = reference_env.step(actions)

    assert torch.equal(step.obs, expected.obs)


@requires_gpu
def test_step_runs_on_the_current_stream():
    env = create_env("cuda")
    reference_env = create_env("cuda")
    actions = torch.zeros((ENV_COUNT, 2, 6), dtype=torch.int32, device="cuda")
    env.reset()
    reference_env.reset()
    expected = reference_env.step(actions + 1).obs
    torch.cuda.synchronize()

    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(10**8)  # a kernel on any other stream would read the old actions
        step = env.step_unchecked(actions + 1)
    torch.cuda.synchronize()

    assert torch.equal(step.obs, expected)


@requires_gpu
def test_too_little_device_memory_is_explained(monkeypatch):
    torch.cuda.empty_cache()
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda device: (2**20, 2**30))

    with pytest.raises(UserError, match="GB free; use under"):
        make("air", 2**18, device="cuda")


def test_game_without_cuda_kernels_is_refused():
    with pytest.raises(UserError, match="runs only on the CPU"):
        make("doudizhu", device="cuda")


@pytest.mark.parametrize("copy_env", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
@pytest.mark.parametrize("case_name", CASES)
def test_copy_continues_exactly(device, case_name, copy_env):
    cpu_env, env, policy = create_pair(device, case_name)
    *_, (step, _) = play_both(cpu_env, env, policy, step_count=10)
    actions = policy.act(step.obs, step.mask, step.first)

    copied_env = copy_env(env)

    for _ in range(30):
        assert torch.equal(copied_env.step(actions).obs, env.step(actions).obs)
