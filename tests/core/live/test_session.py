import os
import shutil
from pathlib import Path

import numpy as np
import pytest

from furball.core import load_policy, make
from furball.core.live.session import LiveSession
from furball.core.policy_loader import list_pretrained_policies

POLICY_PATH = Path("run/policy.safetensors")
FLOAT16_TOLERANCE = 1e-3  # replays store probabilities as float16


def test_a_replay_holds_every_snapshot_of_its_env():
    time_limit = 60
    env_index = 1234
    session = LiveSession("air", "ace", "ace", env_count=2000, seed=3, time_limit=time_limit)
    replay = session.record_episode(env_index)

    assert len(replay) == time_limit + 1
    assert replay.is_over
    env = make("air", env_index + 1, seed=3, time_limit=time_limit)
    ace = load_policy("ace")
    step = env.reset()
    for frame_index in range(time_limit + 1):
        snapshot = env.snapshot(env_index, final=frame_index == time_limit)
        for name, expected in snapshot.items():
            np.testing.assert_array_equal(replay[frame_index][name], expected, name)
        step = env.step(ace.act(step.obs, step.mask))


@pytest.fixture(scope="module")
def first_frame():
    """Env 2 of a duel between a network, agent 0, and a scripted pilot, agent 1."""
    return LiveSession("air", "champion", "ace", env_count=3).start_replay(2)[0]


def test_a_frame_holds_a_networks_probabilities(first_frame):
    step = make("air", 3).reset()
    expected = load_policy("champion").probabilities(step.obs, step.mask)[2, 0]
    np.testing.assert_allclose(first_frame["odds"][0], expected, atol=FLOAT16_TOLERANCE)


def test_a_scripted_policys_probabilities_are_its_choices(first_frame):
    np.testing.assert_array_equal(first_frame["odds"][1], first_frame["chosen"][1])


def test_each_agent_has_one_choice_for_each_head(first_frame):
    head_count = len(first_frame["heads"])
    assert first_frame["chosen"].sum(axis=1).tolist() == [head_count, head_count]


@pytest.fixture
def run_session():
    """A session of a run whose policy file holds the cadet."""
    POLICY_PATH.parent.mkdir()
    shutil.copy(list_pretrained_policies("air")["cadet"], POLICY_PATH)
    return LiveSession("air", "run", "ace", env_count=1, time_limit=3)


def replace_policy_file(data):
    POLICY_PATH.write_bytes(data)
    os.utime(POLICY_PATH, (1, 1))  # a different time, however coarse the file system's clock


def test_a_changed_policy_file_is_reloaded_when_an_episode_starts(run_session):
    replace_policy_file(list_pretrained_policies("air")["champion"].read_bytes())
    first_episode = run_session.record_episode(0)
    second_episode = run_session.start_replay(0)

    env = make("air", time_limit=3)
    for policy_name, replay in (("cadet", first_episode), ("champion", second_episode)):
        step = env.reset()
        expected = load_policy(policy_name).probabilities(step.obs, step.mask)[0, 0]
        np.testing.assert_allclose(replay[0]["odds"][0], expected, atol=FLOAT16_TOLERANCE)


def test_a_corrupt_policy_file_does_not_stop_the_session(run_session):
    replace_policy_file(b"half")
    assert run_session.record_episode(0).is_over
