import numpy as np
import pytest
from gymnasium.vector import AutoresetMode
from gymnasium.wrappers import vector as wrappers

from furball.adapters import vector_env
from furball.core import UserError

ENV_COUNT = 19  # more than one block
SPREAD_EPISODE_LENGTH = 25


def choose_actions(envs, obs):
    """Return actions that depend only on each env's own observation."""
    hashes = np.ascontiguousarray(obs).view(np.int32).reshape(len(obs), -1).sum(1, np.int64)
    return (hashes[:, None] // 7 + np.arange(len(envs.single_action_space))) % (
        envs.single_action_space.nvec
    )


def record_transitions(envs, step_count):
    """Return, for each env, its transitions without the steps that only reset it."""
    transitions = [[] for _ in range(envs.num_envs)]
    obs, _ = envs.reset(seed=3)
    is_resetting = np.zeros(envs.num_envs, bool)
    for _ in range(step_count):
        next_obs, reward, terminated, truncated, info = envs.step(choose_actions(envs, obs))
        has_ended = terminated | truncated
        assert not has_ended[is_resetting].any()
        assert not reward[is_resetting].any()
        for index in np.flatnonzero(~is_resetting):
            last_obs = info.get("final_obs", next_obs) if has_ended[index] else next_obs
            winner = info.get("final_info", info)["winner"][index] if has_ended[index] else None
            transitions[index].append(
                (obs[index].tobytes(), last_obs[index].tobytes(), reward[index], winner)
            )
        obs = next_obs
        if envs.metadata["autoreset_mode"] is AutoresetMode.NEXT_STEP:
            is_resetting = has_ended
    return transitions


@pytest.mark.parametrize(
    ("game", "options", "step_count"),
    [
        ("air", {"stage": 7, "time_limit": 150, "opponent": "veteran"}, 320),
        ("prey", {"size": 7}, 450),
        ("spread", {}, 60),
    ],
)
def test_next_step_mode_plays_the_episodes_of_same_step_mode(game, options, step_count):
    def record_mode(mode):
        envs = vector_env(game, ENV_COUNT, threads=1, autoreset_mode=mode, **options)
        return record_transitions(envs, step_count)

    expected_transitions = record_mode(AutoresetMode.SAME_STEP)
    actual_transitions = record_mode(AutoresetMode.NEXT_STEP)

    for actual, expected in zip(actual_transitions, expected_transitions, strict=True):
        assert len(actual) <= step_count - 2
        assert actual == expected[: len(actual)]


def test_env_without_laned_state_gives_the_same_transitions(monkeypatch):
    envs = vector_env("micro", 5, map="3m", autoreset_mode="NEXT_STEP")
    expected_transitions = record_transitions(envs, step_count=70)

    monkeypatch.setattr(type(envs.batched_env), "laned_state", ())

    assert record_transitions(envs, step_count=70) == expected_transitions


def test_state_is_the_final_one_until_the_next_step_resets():
    envs = vector_env("spread", 2, seed=0, autoreset_mode="NextStep")
    envs.reset()
    for _ in range(SPREAD_EPISODE_LENGTH):
        envs.step(envs.action_space.sample())

    np.testing.assert_array_equal(envs.state(), envs.state(final=True))
    envs.step(envs.action_space.sample())
    assert (envs.state() != envs.state(final=True)).any()


@pytest.mark.parametrize("mode", ["SAME_STEP", "NEXT_STEP"])
def test_recorded_episodes_have_their_true_length(mode):
    envs = wrappers.RecordEpisodeStatistics(vector_env("spread", 2, autoreset_mode=mode))
    envs.reset(seed=0)

    for _ in range(3 * (SPREAD_EPISODE_LENGTH + 1)):
        envs.step(envs.action_space.sample())

    assert list(envs.length_queue) == [SPREAD_EPISODE_LENGTH] * 6


@pytest.mark.parametrize("mode", ["SAME_STEP", "NEXT_STEP"])
def test_info_converts_to_a_list(mode):
    envs = wrappers.DictInfoToList(vector_env("spread", 2, autoreset_mode=mode))
    envs.reset(seed=0)

    for _ in range(SPREAD_EPISODE_LENGTH):
        *_, infos = envs.step(envs.action_space.sample())

    assert infos[1]["action_mask"].tolist() == [True] * 15
    assert infos[1].get("final_info", infos[1])["winner"] == -1


def test_observation_wrappers_accept_next_step_mode():
    envs = vector_env("spread", 64, autoreset_mode=AutoresetMode.NEXT_STEP)
    envs = wrappers.NormalizeObservation(wrappers.FlattenObservation(envs))
    envs.reset(seed=0)

    observations = [envs.step(envs.action_space.sample())[0] for _ in range(60)]

    velocities = np.concatenate(observations)[:, :2]
    np.testing.assert_allclose(velocities.std(axis=0), 1, atol=0.3)


def test_disabled_mode_is_rejected():
    with pytest.raises(UserError, match="must be SAME_STEP or NEXT_STEP"):
        vector_env("spread", 2, autoreset_mode=AutoresetMode.DISABLED)
