"""The properties that hold for each game built on `LanedEnv`."""

import copy
from typing import NamedTuple

import numpy as np
import pytest
from support.traces import set_step_counts

from furball.core import Step, UserError, load_policy, make

GAME_CASES = [
    ("spread", {}),
    ("spread", {"continuous": True, "agents": 5}),
    ("tag", {}),
    ("prey", {"size": 7, "shaping": 1}),
    ("micro", {"map": "3m"}),
    ("micro", {"map": "3s_vs_5z"}),
    ("drones", {"drones": 3, "time_limit": 40}),
]
COMPARED_ENV_COUNT = 3
STEP_COUNT = 130  # longer than any episode


@pytest.fixture(scope="module", params=GAME_CASES, ids=str)
def create_env(request):
    game, options = request.param
    return lambda env_count, **keywords: make(game, env_count, **keywords, **options)


def run_steps(env):
    """Return everything that the first envs output, under actions that ignore the batch size."""
    rng = np.random.default_rng(0)
    agent_count = len(env.team)
    outputs = []
    for _ in range(STEP_COUNT):
        actions = env.layout.sample_actions((COMPARED_ENV_COUNT, agent_count), rng)
        step = env.step(np.resize(actions, (env.num_envs, *actions.shape[1:])))
        # Elsewhere, `final_obs` holds stale values.
        step = step._replace(final_obs=step.final_obs * step.first[:, None, None])
        outputs += [array[:COMPARED_ENV_COUNT].flatten() for array in step]
    return np.concatenate(outputs)


def run_from_reset(env):
    initial_obs = env.reset().obs[:COMPARED_ENV_COUNT].flatten()
    return np.concatenate([initial_obs, run_steps(env)])


@pytest.fixture(scope="module")
def reference_outputs(create_env):
    return run_from_reset(create_env(COMPARED_ENV_COUNT))


@pytest.mark.parametrize(("env_count", "thread_count"), [(17, 1), (400, 1), (400, 2)])
def test_episodes_do_not_depend_on_the_batch(
    create_env, reference_outputs, env_count, thread_count
):
    outputs = run_from_reset(create_env(env_count, threads=thread_count))

    np.testing.assert_array_equal(outputs, reference_outputs)


def test_episodes_depend_on_the_seed(create_env, reference_outputs):
    assert (run_from_reset(create_env(COMPARED_ENV_COUNT, seed=1)) != reference_outputs).any()


def test_loaded_state_continues_identically(create_env):
    original_env = create_env(21)
    run_from_reset(original_env)
    state = original_env.state_dict()
    expected = run_steps(original_env)  # this must not modify `state`
    restored_env = create_env(21)
    restored_env.reset()

    restored_env.load_state_dict(state)

    np.testing.assert_array_equal(run_steps(restored_env), expected)


def test_deep_copy_continues_identically(create_env):
    original_env = create_env(COMPARED_ENV_COUNT)
    original_env.reset()

    copied_env = copy.deepcopy(original_env)

    np.testing.assert_array_equal(run_steps(copied_env), run_steps(original_env))


def test_episode_keys_are_the_top_bits_of_a_64_bit_product():
    env = make("spread", 21, seed=7)
    env_keys = np.random.PCG64(7).random_raw(21)

    for episode_count in range(1, 20):
        env.reset()

        expected = env_keys * np.uint64(2 * episode_count + 1) >> np.uint64(33)
        np.testing.assert_array_equal(env.state_dict()["rng_key"], expected)


def test_totals_are_zero_until_an_envs_first_episode_ends():
    env = make("spread", 2, time_limit=5)
    env.reset()
    set_step_counts(env, (4, 0))

    env.step(np.zeros((2, 3, 1), int))

    assert env.totals([0, 1])["agents"].tolist() == [[3, 0], [0, 0]]


def test_state_dict_is_env_major(create_env):
    env = create_env(21)  # one full block and one partial block
    env.reset()

    state = env.state_dict()

    assert {len(values) for values in state.values()} == {21}
    for name in env.entities.dtype.names:
        np.testing.assert_array_equal(state[f"entities.{name}"], env.read_state()[name])


def test_state_of_another_batch_size_is_refused(create_env):
    with pytest.raises(UserError, match="checkpoint"):
        create_env(3).load_state_dict(create_env(2).state_dict())


class FinishedEpisode(NamedTuple):
    returns: np.ndarray  # [agent], summed from the steps
    winner: int
    totals: dict[str, np.ndarray]
    final_snapshot: dict[str, np.ndarray]
    next_snapshot: dict[str, np.ndarray]
    frame_returns: np.ndarray  # [agent]


class Rollout(NamedTuple):
    team: np.ndarray
    steps: list[Step]
    present: list[np.ndarray]  # `env.state().present` after each step
    episodes: list[FinishedEpisode]


@pytest.fixture(scope="module")
def rollout(create_env):
    """What an env reported during random play that finishes at least two episodes in each env."""
    env = create_env(20)
    policy = load_policy(f"{env.layout.game}/random").fitted(env.layout)
    step = env.reset()
    returns = np.zeros_like(step.reward)
    rollout = Rollout(env.team, steps=[], present=[], episodes=[])
    for _ in range(210):
        step = env.step(policy.act(step.obs, step.mask))
        returns += step.reward
        rollout.steps.append(Step(*(array.copy() for array in step)))
        rollout.present.append(env.state().present.copy())
        for env_index in np.flatnonzero(step.first):
            episode = FinishedEpisode(
                returns=returns[env_index].copy(),
                winner=step.winner[env_index],
                totals=env.totals([env_index]),
                final_snapshot=env.snapshot(env_index, final=True),
                next_snapshot=env.snapshot(env_index),
                frame_returns=env.frame()["earned"][env_index],
            )
            rollout.episodes.append(episode)
            returns[env_index] = 0
    assert len(rollout.episodes) >= 40
    return rollout


def test_first_marks_exactly_the_finished_episodes(rollout):
    for step in rollout.steps:
        np.testing.assert_array_equal(step.first, step.terminated | step.truncated)


def test_every_agent_has_a_legal_action(rollout):
    assert all(step.mask.any(axis=2).all() for step in rollout.steps)


def test_agents_are_present_in_the_state_while_alive(rollout):
    for step, present in zip(rollout.steps, rollout.present, strict=True):
        np.testing.assert_array_equal(present[:, : len(rollout.team)], step.alive)


def test_reward_terms_sum_to_the_team_return(rollout):
    for episode in rollout.episodes:
        term_names = [name for name in episode.totals if name.startswith("reward.")]
        term_sum = sum(episode.totals[name][0, 0] for name in term_names)

        assert term_sum == pytest.approx(episode.returns[rollout.team == 0].sum(), abs=1e-3)


def test_final_snapshot_has_the_winner(rollout):
    for episode in rollout.episodes:
        assert episode.final_snapshot["winner"] == episode.winner


def test_final_snapshot_belongs_to_the_previous_episode(rollout):
    for episode in rollout.episodes:
        assert episode.final_snapshot["episode"] == episode.next_snapshot["episode"] - 1


def test_frame_precedes_the_reset(rollout):
    for episode in rollout.episodes:
        np.testing.assert_array_equal(episode.frame_returns, episode.final_snapshot["earned"])


def test_invalid_actions_are_refused_without_side_effects(create_env):
    env = create_env(2)
    step = env.reset()
    initial_obs = step.obs.copy()
    initial_state = env.state_dict()
    shape = (2, len(env.team), len(env.heads))
    invalid_values = [np.nan, np.inf] if env.layout.is_continuous else [-1, 99, 2**32, 0.5]
    invalid_actions = [np.full(shape, value) for value in invalid_values]
    invalid_actions += [np.zeros(shape[1:], int), "left"]

    for actions in invalid_actions:
        with pytest.raises(UserError, match="actions"):
            env.step(actions)

    np.testing.assert_equal(env.state_dict(), initial_state)
    np.testing.assert_array_equal(step.obs, initial_obs)
